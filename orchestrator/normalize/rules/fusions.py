"""Valid patterns that OpenVINO 2021 breaks as it optimizes them, in forms that it takes."""

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import attribute, is_op, operands
from orchestrator.normalize.rules.reductions import reduced_axes


def variance_by_axis(op: Builder, node: ir.Node) -> Outputs | None:
    """A layer normalization over several axes."""
    source = node.inputs[0].producer() if is_op(node, "ReduceMean") and node.inputs[0] else None
    if source is None or not is_op(source, "Pow") or len(axes := reduced_axes(op, node)) < 2:
        return None
    (x,) = operands(node, 1)
    for axis in sorted(axes, reverse=True):
        x = op.ReduceMean(x, axes=[axis], keepdims=attribute(node, "keepdims", 1))
    return x  # type: ignore[no-any-return]


def gemm_with_bias(op: Builder, node: ir.Node) -> Outputs | None:
    a, b, bias = operands(node, 3)
    if not is_op(node, "Gemm") or bias is not None:
        return None
    return op.like(node, a, b, np.zeros(op.size(b, 0 if attribute(node, "transB") else 1)))


def unfused_swish(op: Builder, node: ir.Node) -> Outputs | None:
    """x * Sigmoid(x * beta), whose fused form is computed from beta alone. Adding zero hides it."""
    product = operands(node)[0].producer() if is_op(node, "Sigmoid") else None
    if product is None or not is_op(product, "Mul"):
        return None
    if not any(is_op(gate, "Mul") and set(gate.inputs) & set(product.inputs) for gate in node.successors()):
        return None
    return op.Sigmoid(op.Add(*node.inputs, 0))


def full_rank_where(op: Builder, node: ir.Node) -> Outputs | None:
    """A scalar that several Where nodes share gains dimensions once for each of them."""
    shape = op.facts[node.outputs[0]].shape if is_op(node, "Where") else None
    if not shape:
        return None
    short = [x for x in operands(node) if op.facts[x].constant and op.rank(x) < len(shape)]
    if not short:
        return None
    return op.Where(
        *(op.Unsqueeze(x, axes=range(len(shape) - op.rank(x))) if x in short else x for x in operands(node))
    )
