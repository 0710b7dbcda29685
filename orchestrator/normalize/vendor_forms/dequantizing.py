"""A quantized model in floats that round as its integers did, for converters that lack or misread its operators."""

from collections.abc import Callable
from typing import Any

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.hygiene import drop_unused_opsets
from orchestrator.normalize.nodes import Cannot, attribute, attributes, is_op, operands, tally
from orchestrator.normalize.rules.quantized import aligned
from orchestrator.normalize.vendor_forms.logic import as_floats, as_type
from orchestrator.normalize.vendor_forms.reading import RESHAPES

_BYTES = (ir.DataType.INT8, ir.DataType.UINT8)
_TINY = 1e-30
# Quantizers leave these to work on the integers.
_MOVES = (
    *RESHAPES,
    "Transpose",
    "Slice",
    "Split",
    "Gather",
    "MaxPool",
    "Resize",
    "DepthToSpace",
    "Relu",
    "Pad",
)


def dequantize(editor: Editor) -> str | None:
    if OPERATORS.isdisjoint(node.op_type for node in editor.nodes()):
        return None
    done = editor.apply(_in_floats, "compute the quantized model in floats")
    drop_unused_opsets(editor)
    editor.refresh()
    return f"rewrote {tally(done)} in floats, weights included" if done else None


def _in_floats(op: Builder, node: ir.Node) -> Outputs | None:
    if node.op_type in _RULES and node.domain in ("", "com.microsoft"):
        return _RULES[node.op_type](op, node)
    if not is_op(node, "Cast", "Concat", *_MOVES):
        return None
    x = operands(node)[0]
    if node.op_type == "Cast":
        is_idle = attribute(node, "to") == ir.DataType.FLOAT and any(
            is_op(it, "Cast") for it in node.predecessors()
        )
        return as_floats(op, x) if is_idle and op.dtype(x) == ir.DataType.INT32 else None
    if op.facts[x].dtype not in _BYTES or attribute(node, "mode") in ("linear", "cubic"):
        return None
    inputs = [as_floats(op, it) if it and op.dtype(it) in _BYTES else it for it in node.inputs]
    first, *others = op.several(node.op_type, len(node.outputs), *inputs, **attributes(node))
    return [
        as_type(op, it, op.dtype(x)) if op.dtype(it).is_floating_point() else it for it in (first, *others)
    ]


def _shaped(op: Builder, parameter: ir.Value, trailing: int = 0) -> ir.Value:
    """A scale or zero point, for an axis with this many behind it."""
    shape = [] if op.facts[parameter].size == 1 else [-1] + [1] * trailing
    floats = as_floats(op, parameter)
    return (
        floats
        if not shape and not op.rank(floats)
        else op.Reshape(floats, op.constant(shape, ir.DataType.INT64))
    )


def _centred(op: Builder, x: ir.Value, zero: ir.Value | None, trailing: int = 0) -> ir.Value:
    if zero is None or (op.facts[zero].constant and not op.array(zero).any()):
        return as_floats(op, x)
    return op.Sub(as_floats(op, x), _shaped(op, zero, trailing))


def _real(op: Builder, x: ir.Value, scale: ir.Value, zero: ir.Value | None) -> ir.Value:
    return op.Mul(_centred(op, x, zero), _shaped(op, scale))


def _rounded(op: Builder, steps: ir.Value, zero: ir.Value | None, dtype: ir.DataType) -> ir.Value:
    whole = op.Round(steps) if zero is None else op.Add(op.Round(steps), zero)
    return as_type(op, op.Clip(whole, min=dtype.min, max=dtype.max), dtype)


def _result(op: Builder, node: ir.Node, steps: ir.Value, zero: ir.Value | None) -> ir.Value:
    return _rounded(op, steps, zero and _shaped(op, zero), op.dtype(zero or node.outputs[0]))


def _quantize(op: Builder, node: ir.Node) -> Outputs:
    x, scale, zero = operands(node, 3)
    if not (dtype := op.dtype(node.outputs[0])).is_integer():
        raise Cannot(f"it rounds to {dtype.name}")
    steps = op.Div(op.cast(x, ir.DataType.FLOAT), aligned(op, node, scale))
    return _rounded(op, steps, zero and aligned(op, node, as_floats(op, zero)), dtype)


def _dequantize(op: Builder, node: ir.Node) -> Outputs:
    x, scale, zero = operands(node, 3)
    steps = (
        as_floats(op, x) if zero is None else op.Sub(as_floats(op, x), aligned(op, node, as_floats(op, zero)))
    )
    return op.cast(op.Mul(steps, aligned(op, node, scale)), op.dtype(node.outputs[0]))


def _quantize_dynamically(op: Builder, node: ir.Node) -> Outputs:
    (x,), byte = operands(node, 1), ir.DataType.UINT8
    row = op.Reshape(x, [1, -1])
    low, high = (
        op.Min(op.ReduceMin(row, axes=[1], keepdims=0), 0),
        op.Max(op.ReduceMax(row, axes=[1], keepdims=0), 0),
    )
    scale = op.Max(op.Div(op.Sub(high, low), 255), _TINY)
    zero = _rounded(op, op.Div(op.Neg(low), scale), None, byte)
    y = _rounded(op, op.Div(x, scale), as_floats(op, zero), byte)
    return [y, _shaped(op, scale), as_type(op, _shaped(op, zero), byte)]


def _convolved(
    op: Builder, node: ir.Node, x: Any, w: Any, x_zero: Any, w_zero: Any, bias: Any = None
) -> ir.Value:
    """Of whole numbers, so the sums are exact up to 2**24."""
    kernel = _centred(op, w, w_zero, op.rank(w) - 1)
    settings = attributes(node) | {"kernel_shape": op.sizes(w)[2:]}
    return op.Conv(_centred(op, x, x_zero), kernel, bias and as_floats(op, bias), **settings)


def _multiplied(op: Builder, a: Any, b: Any, a_zero: Any, b_zero: Any) -> ir.Value:
    if any(zero and op.rank(zero) > 1 and op.facts[zero].size != 1 for zero in (a_zero, b_zero)):
        raise Cannot("its zero points differ within the batch")
    return op.MatMul(_centred(op, a, a_zero, 1), _centred(op, b, b_zero))


def _convolution(op: Builder, node: ir.Node) -> Outputs:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, bias = operands(node, 9)
    factor = _shaped(op, op.Div(op.Mul(x_scale, w_scale), scale), op.rank(w) - 2)
    return _result(op, node, op.Mul(_convolved(op, node, x, w, x_zero, w_zero, bias), factor), zero)


def _product(op: Builder, node: ir.Node) -> Outputs:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = operands(node, 8)
    factor = op.Div(op.Mul(_shaped(op, a_scale, 1), _shaped(op, b_scale)), _shaped(op, scale))
    return _result(op, node, op.Mul(_multiplied(op, a, b, a_zero, b_zero), factor), zero)


def _gemm(op: Builder, node: ir.Node) -> Outputs:
    a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero = operands(node, 9)
    a, b = (
        op.Transpose(as_floats(op, it), perm=[1, 0]) if attribute(node, flag) else it
        for it, flag in ((a, "transA"), (b, "transB"))
    )
    sums = _multiplied(op, a, b, a_zero, b_zero)
    sums = sums if bias is None else op.Add(sums, as_floats(op, bias))
    factor = op.Mul(op.Mul(a_scale, b_scale), attribute(node, "alpha", 1))
    return (
        op.Mul(sums, factor)
        if scale is None
        else _result(op, node, op.Mul(sums, op.Div(factor, scale)), zero)
    )


def _wrapped(op: Builder, node: ir.Node) -> Outputs:
    """onnxruntime's QLinearAdd and the like: a usual operator, with a scale and a zero point after each tensor."""
    kind, settings = node.op_type.removeprefix("QLinear"), attributes(node)
    if settings.pop("channels_last", 0):
        raise Cannot("its channels come last")
    given = operands(node, {"Add": 8, "Mul": 8, "Concat": None}.get(kind, 5))
    (scale, zero), triples = (given[:2], given[2:]) if kind == "Concat" else (given[-2:], given[:-2])
    reals = [_real(op, *triples[start : start + 3]) for start in range(0, len(triples), 3)]
    version = settings.pop("opset", op.opset)  # which meaning a Softmax has
    made = op.make(kind, 1, *reals, **settings)
    if kind == "Softmax":
        made.version = version
        scale = op.Div(1, op.Floor(op.Div(1, scale)))  # as onnxruntime takes it
    return _result(op, node, op.Div(op.add(made)[0], _shaped(op, scale)), zero)


_WRAPPED = ("Add", "Mul", "Concat", "Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool")
_RULES: dict[str, Callable[[Builder, ir.Node], Outputs]] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": _quantize_dynamically,
    "QLinearConv": _convolution,
    "QLinearMatMul": _product,
    "QGemm": _gemm,
    "ConvInteger": lambda op, node: as_type(op, _convolved(op, node, *operands(node, 4)), ir.DataType.INT32),
    "MatMulInteger": lambda op, node: as_type(op, _multiplied(op, *operands(node, 4)), ir.DataType.INT32),
    **{f"QLinear{kind}": _wrapped for kind in _WRAPPED},
}
OPERATORS = frozenset(_RULES)
