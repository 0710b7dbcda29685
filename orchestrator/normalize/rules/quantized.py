"""QuantizeLinear and DequantizeLinear, with scales per axis since opset 13 and per block since 21."""

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import Cannot, attribute, operands

_SCALAR = np.zeros(0, int)


def lower(op: Builder, node: ir.Node) -> Outputs | None:
    x, scale, zero = operands(node, 3)
    if attribute(node, "block_size") and op.opset < 21:
        raise Cannot(f"opset {op.opset} has no scales per block")
    if op.opset >= 21:
        return None
    quantizes = node.op_type == "QuantizeLinear"
    if attribute(node, "precision") or op.dtype(x if quantizes else node.outputs[0]) != op.dtype(scale):
        raise Cannot(f"at opset {op.opset} it computes in the type of its scale")
    if quantizes and zero is None and attribute(node, "output_dtype"):
        zero = op.constant(np.zeros(op.sizes(scale)), op.dtype(node.outputs[0]))
    if op.opset >= 13:
        return getattr(op, node.op_type)(x, scale, zero, axis=attribute(node, "axis"))  # type: ignore[no-any-return]
    if op.facts[scale].size != 1:
        raise Cannot(f"opset {op.opset} has no scales per axis")
    scale, zero = (
        value if value is None or not op.rank(value) else op.Reshape(value, _SCALAR)
        for value in (scale, zero)
    )
    return getattr(op, node.op_type)(x, scale, zero)  # type: ignore[no-any-return]


def dequantize(op: Builder, node: ir.Node) -> Outputs:
    x, scale, zero = operands(node, 3)
    steps = op.cast(x, ir.DataType.FLOAT)
    if zero is not None:
        steps = op.Sub(steps, aligned(op, node, zero))
    return op.cast(op.Mul(steps, aligned(op, node, scale)), op.dtype(node.outputs[0]))


def quantize(op: Builder, node: ir.Node) -> Outputs:
    x, scale, zero = operands(node, 3)
    dtype = op.dtype(node.outputs[0])
    if not dtype.is_integer():
        raise Cannot(f"it rounds to {dtype.name}")
    steps = op.Round(op.Div(op.cast(x, ir.DataType.FLOAT), aligned(op, node, scale)))
    if zero is not None:
        steps = op.Add(steps, aligned(op, node, zero))
    return op.cast(op.Clip(steps, min=dtype.min, max=dtype.max), dtype)


def aligned(op: Builder, node: ir.Node, parameter: ir.Value) -> ir.Value:
    """A scale or zero point as floats that broadcast against the data."""
    (x,), axis = operands(node, 1), attribute(node, "axis", 1)
    parameter = op.cast(parameter, ir.DataType.FLOAT)
    if op.facts[parameter].size == 1:
        return op.Reshape(parameter, _SCALAR)
    if block := attribute(node, "block_size"):
        return op.Gather(parameter, op.Div(op.Range(0, op.dim(x, axis), 1), block), axis=axis)
    return op.Reshape(parameter, [-1] + [1] * (op.rank(x) - axis % op.rank(x) - 1))
