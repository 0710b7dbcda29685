"""The same node, written as PyTorch's exporter writes it. Converters that match patterns know no other way."""

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import attribute, attributes, is_op, operands
from orchestrator.normalize.rules import layout
from orchestrator.normalize.vendor_forms.reading import REDUCTIONS

# Defaults, by operator.
_STATED: dict[str, dict[str, object]] = {
    "Pad": {"mode": "constant"},
    "Resize": {"mode": "nearest", "coordinate_transformation_mode": "half_pixel"},
    **{kind: {"keepdims": 1} for kind in REDUCTIONS},
}
_UNSTATED = {
    "AveragePool": {"dilations": 1},
    "Gather": {"axis": 0},
    **{kind: {"noop_with_empty_axes": 0} for kind in REDUCTIONS},
}


def usual_attributes(op: Builder, node: ir.Node) -> Outputs | None:
    if not is_op(node, "Transpose", *_STATED, *_UNSTATED) or op.opset < 11:
        return None
    settings = _STATED.get(node.op_type, {}) | attributes(node)
    for name, default in _UNSTATED.get(node.op_type, {}).items():
        if name in settings and (np.array(settings[name]) == default).all():
            del settings[name]
    if node.op_type == "Transpose":
        settings.setdefault("perm", list(reversed(range(op.rank(operands(node)[0])))))
    return None if settings == attributes(node) else op.several(node.op_type, 1, *node.inputs, **settings)


def finite_bounds(op: Builder, node: ir.Node) -> Outputs | None:
    """Max(x, -inf), which JAX writes in every softmax, is x. Some converters cannot parse an infinity."""
    if not is_op(node, "Max", "Min") or len(node.inputs) != 2:
        return None
    x, bound = sorted(operands(node), key=lambda value: op.facts[value].constant)
    idle = (op.array(bound) == (-np.inf if node.op_type == "Max" else np.inf)).all()
    return x if idle and op.shape(x) == op.shape(node.outputs[0]) else None


def plain_scalars(op: Builder, node: ir.Node) -> Outputs | None:
    """A single number has no axes. MNN misreads one that has, beside a tensor whose channels it has packed."""
    if not is_op(node, "Add", "Sub", "Mul", "Div", "Pow", "Max", "Min") or len(node.inputs) != 2:
        return None
    x, number = sorted(operands(node), key=lambda value: op.facts[value].constant)
    if op.opset < 7 or op.facts[number].size != 1 or not 0 < op.rank(number) <= op.rank(x):
        return None
    scalar = op.constant(op.array(number).reshape(()))
    return op.like(node, *(scalar if value is number else value for value in node.inputs))


def wide_fills(op: Builder, node: ir.Node) -> Outputs | None:
    """MNN reads four bytes of a ConstantOfShape's value, so a narrower one changes from run to run."""
    if not is_op(node, "ConstantOfShape") or (dtype := op.dtype(node.outputs[0])).bitwidth >= 32:
        return None
    wide = attribute(node, "value").numpy().astype(np.float32 if dtype.is_floating_point() else np.int32)
    return op.cast(op.ConstantOfShape(*node.inputs, value=wide), dtype)


def stated_shapes(op: Builder, node: ir.Node) -> Outputs | None:
    """A runtime with no scalars miscounts the axes that are added to one, or to a batch of them."""
    if is_op(node, "Unsqueeze") and op.rank(operands(node)[0]) < 2:
        return layout.reshape(op, node)
    return None
