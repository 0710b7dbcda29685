"""Pooling: dilations, and the last window of `ceil_mode`."""

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import Cannot, attribute, attributes, find_schema, operands, version_of


def lower(op: Builder, node: ir.Node) -> Outputs | None:
    settings = attributes(node)
    schema = find_schema(node.op_type, op.opset)
    if schema and "dilations" not in schema.attributes and set(settings.get("dilations", ())) == {1}:
        del settings["dilations"]
    if (
        settings.get("ceil_mode")
        and version_of(node, op.model) >= 22 > op.opset
        and _drops_a_window(op, node)
    ):
        # Since opset 22 a last window that would start in the padding is left out, as rounding down does.
        if any(_overhang(op, node) > 0):
            raise Cannot("it rounds up along one axis and drops the last window of another")
        del settings["ceil_mode"]
    if settings == attributes(node):
        return None
    return op.several(node.op_type, len(node.outputs), *node.inputs, **settings)


def as_convolution(op: Builder, node: ir.Node) -> Outputs:
    """Sum each window with a depthwise kernel of ones."""
    (x,), kernel = operands(node, 1), attribute(node, "kernel_shape")
    rank, channels = len(kernel), op.size(x, 1)
    if attribute(node, "auto_pad", "NOTSET") not in ("NOTSET", "VALID"):
        raise Cannot("its padding is automatic")
    pads = np.array(attribute(node, "pads", [0, 0] * rank))
    extra = np.r_[
        [0] * rank, np.maximum(_overhang(op, node), 0) if attribute(node, "ceil_mode") else [0] * rank
    ]

    def window_sums(value: ir.Value, groups: int, padding: object) -> ir.Value:
        steps = {name: attribute(node, name, [1] * rank) for name in ("strides", "dilations")}
        return op.Conv(
            value, np.ones((groups, 1, *kernel)), kernel_shape=kernel, group=groups, pads=padding, **steps
        )

    if node.op_type == "LpPool":
        p = attribute(node, "p", 2)
        return op.Pow(window_sums(op.Pow(op.Abs(x), p), channels, pads + extra), 1 / p)
    counted = pads * attribute(node, "count_include_pad", 0)
    area = op.vector(1, 1, op.Add(op.dims(x, 2), counted[:rank] + counted[rank:]))
    ones = op.ConstantOfShape(area, value=np.ones(1, op.dtype(x).numpy()))
    return op.Div(window_sums(x, channels, pads + extra), window_sums(ones, 1, pads + extra - counted))


def as_reduction(op: Builder, node: ir.Node) -> Outputs:
    (x,) = operands(node, 1)
    return (op.ReduceMax if node.op_type == "GlobalMaxPool" else op.ReduceMean)(x, axes=op.axes_from(x, 2))


def _drops_a_window(op: Builder, node: ir.Node) -> bool:
    sizes = op.facts[node.outputs[0]].shape
    if sizes is None or not all(isinstance(size, int) for size in sizes[2:]):
        return False
    return bool(any(_overhang(op, node) < 0))


def _overhang(op: Builder, node: ir.Node) -> np.ndarray:
    """How far the last window reaches past the padded input, along each axis."""
    (x,), kernel = operands(node, 1), np.array(attribute(node, "kernel_shape"))
    rank = len(kernel)
    sizes, windows = (
        np.array([op.size(value, 2 + i) for i in range(rank)]) for value in (x, node.outputs[0])
    )
    span = (kernel - 1) * attribute(node, "dilations", 1) + 1
    padding = np.reshape(attribute(node, "pads", [0, 0] * rank), (2, rank)).sum(0)
    return np.asarray((windows - 1) * attribute(node, "strides", 1) + span - sizes - padding)
