"""The common case of an operator stays, and the rare ones, which converters get wrong, are spelt out."""

import functools
import math

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import attribute, attributes, is_op, operands
from orchestrator.normalize.rules import einsum, elementwise, norms, recurrent
from orchestrator.normalize.vendor_forms.ranks import view
from orchestrator.normalize.vendor_forms.reading import REDUCTIONS, RESHAPES, reduced_axes, setting

_LEAST_EXPONENT = -87


def powers_as_products(op: Builder, node: ir.Node) -> Outputs | None:
    """A power that goes through a logarithm is lost on a negative base."""
    if not is_op(node, "Pow"):
        return None
    exponent = op.array(operands(node)[1])
    return elementwise.power(op, node) if (exponent % 1 == 0).all() and (exponent != 2).all() else None


def two_operands(op: Builder, node: ir.Node) -> Outputs | None:
    if not is_op(node, "Max", "Min", "Sum") or len(node.inputs) == 2:
        return None
    return functools.reduce(getattr(op, node.op_type.replace("Sum", "Add")), operands(node))  # type: ignore[no-any-return]


def tanh_gelu(op: Builder, node: ir.Node) -> Outputs | None:
    """For converters that overlook `approximate`."""
    is_tanh = is_op(node, "Gelu") and attribute(node, "approximate") == "tanh"
    return elementwise.gelu(op, node) if is_tanh else None


def small_probabilities(op: Builder, node: ir.Node) -> Outputs | None:
    """A final Sigmoid by way of Exp. By way of tanh, in fp16, nothing is left of values below 1e-3."""
    if not is_op(node, "Sigmoid") or not _is_final(node):
        return None
    [x] = operands(node)
    # Neither exponent is above zero, so nothing overflows.
    return op.Div(op.Exp(op.Neg(op.Relu(op.Neg(x)))), op.Add(op.Exp(op.Neg(op.Abs(x))), 1))


def _is_final(node: ir.Node) -> bool:
    tail = (*RESHAPES, *REDUCTIONS, "Transpose", "Concat")
    return all(is_op(reader, *tail) and _is_final(reader) for reader in node.successors())


def bounded_exp(op: Builder, node: ir.Node) -> Outputs | None:
    """QNN's Exp gives huge numbers below -88, where float32 has all but run out."""
    if not is_op(node, "Exp") or op.dtype(x := operands(node)[0]) == ir.DataType.DOUBLE:
        return None
    source = x.producer()
    if source and is_op(source, "Max") and any(_is_floor(value) for value in operands(source)):
        return None
    return op.Exp(op.Max(x, _LEAST_EXPONENT))


def _is_floor(value: ir.Value) -> bool:
    tensor = ir.convenience.get_const_tensor(value)
    return tensor is not None and bool(np.all(tensor.numpy() >= _LEAST_EXPONENT))


def concat_as_sum(op: Builder, node: ir.Node) -> Outputs | None:
    """One tensor among constants is padded and added to them. pnnx cannot join a constant of one element."""
    if not is_op(node, "Concat") or not op.dtype(node.outputs[0]).is_floating_point():
        return None
    parts = operands(node)
    computed = [part for part in parts if not op.facts[part].constant]
    if len(computed) != 1 or len(parts) < 2:
        return None
    [x], rank = computed, op.rank(computed[0])
    axis, place, pads = attribute(node, "axis") % rank, parts.index(x), [0] * 2 * rank
    pads[axis] = sum(op.size(part, axis) for part in parts[:place])
    pads[rank + axis] = sum(op.size(part, axis) for part in parts[place + 1 :])
    rest = [np.zeros(op.sizes(x)) if part is x else op.array(part) for part in parts]
    return op.Add(op.Pad(x, pads=pads), np.concatenate(rest, axis))


def channel_prelu(op: Builder, node: ir.Node) -> Outputs | None:
    """Converters apply the slopes along the second axis, whatever their shape says."""
    if not is_op(node, "PRelu") or op.opset < 7:
        return None
    x, slope = operands(node, 2)
    sizes = [1] * (op.rank(x) - op.rank(slope)) + op.sizes(slope)
    return None if math.prod(sizes[:1] + sizes[2:]) == 1 else elementwise.leaky(op, node)


def image_prelu(op: Builder, node: ir.Node) -> Outputs | None:
    """For converters that find the channels only in an image."""
    return elementwise.leaky(op, node) if is_op(node, "PRelu") and op.rank(operands(node)[0]) != 4 else None


def plain_products(op: Builder, node: ir.Node) -> Outputs | None:
    """No Gemm that scales or that transposes its first operand, and no MatMul by a vector."""
    a, b = operands(node, 2)
    if is_op(node, "Gemm") and (
        attribute(node, "transA") or attribute(node, "alpha", 1) != 1 or attribute(node, "beta", 1) != 1
    ):
        return einsum.gemm(op, node)
    if is_op(node, "MatMul") and op.rank(b) == 1 < op.rank(a):
        return op.Squeeze(op.MatMul(a, op.Unsqueeze(b, axes=[1])), axes=[op.rank(a) - 1])
    return None


def plain_norms(op: Builder, node: ir.Node) -> Outputs | None:
    """InstanceNormalization on images, and LayerNormalization on the last axis with a bias."""
    x, scale, bias = operands(node, 3)
    if is_op(node, "InstanceNormalization") and op.rank(x) != 4:
        batch, channels, *rest = op.sizes(x)
        image = view(op, x, [batch, channels, 1, math.prod(rest)])
        return view(op, op.like(node, image, scale, bias), op.sizes(x))
    if is_op(node, "LayerNormalization") and attribute(node, "axis", -1) not in (-1, op.rank(x) - 1):
        return norms.layer_norm(op, node)
    if is_op(node, "LayerNormalization") and bias is None:
        return op.like(node, x, scale, np.zeros(op.sizes(scale)))
    return None


def extremes_by_axis(op: Builder, node: ir.Node) -> Outputs | None:
    if not is_op(node, "ReduceMax", "ReduceMin") or len(axes := reduced_axes(op, node)) < 2:
        return None
    x: ir.Value = operands(node)[0]
    for axis in reversed(axes):
        x = op.like(node, x, axes=[axis])
    return x


def sums_as_means(op: Builder, node: ir.Node) -> Outputs | None:
    """ReduceSum took its axes as an input five opsets before ReduceMean, and pnnx loses a single one."""
    if not is_op(node, "ReduceSum") or not 13 <= op.opset < 18 or len(axes := reduced_axes(op, node)) > 1:
        return None
    (x,) = operands(node, 1)
    if not op.dtype(x).is_floating_point():
        return None
    mean = op.ReduceMean(x, axes=axes, keepdims=attribute(node, "keepdims", 1))
    return op.Mul(mean, op.size(x, axes[0]))


def split_sizes(op: Builder, node: ir.Node) -> Outputs | None:
    """Left to work the sizes out, converters crash, or make the last part the long one."""
    if not is_op(node, "Split") or setting(op, node, "split", 1):
        return None
    axis = attribute(node, "axis", 0)
    sizes = [op.size(part, axis) for part in node.outputs]
    return op.several("Split", len(sizes), operands(node)[0], axis=axis, split=sizes)


def where_in_full(op: Builder, node: ir.Node) -> Outputs | None:
    """A Where that need not broadcast anything but single numbers."""
    if not is_op(node, "Where"):
        return None
    sizes = op.sizes(node.outputs[0])
    inputs = [
        value if op.facts[value].size in (1, math.prod(sizes)) else op.Expand(value, sizes)
        for value in operands(node)
    ]
    return None if inputs == operands(node) else op.Where(*inputs)


def reset_after_product(op: Builder, node: ir.Node) -> Outputs | None:
    """Converters run every GRU as PyTorch's, with `linear_before_reset`. The other kind is unrolled."""
    return (
        recurrent.unroll(op, node)
        if is_op(node, "GRU") and not attribute(node, "linear_before_reset")
        else None
    )


def single_sequences(op: Builder, node: ir.Node) -> Outputs | None:
    """A recurrence over several sequences at once is unrolled."""
    if is_op(node, "RNN", "GRU", "LSTM") and op.size(operands(node)[0], 1) > 1:
        return recurrent.unroll(op, node)
    return None


def stated_states(op: Builder, node: ir.Node) -> Outputs | None:
    """MNN crashes on some recurrences that leave their first state to be zero."""
    if not is_op(node, "LSTM") or attribute(node, "layout") or None not in operands(node, 7)[5:]:
        return None
    x, w, r, bias, lengths, h, c, peepholes = operands(node, 8)
    directions, rows, width = op.sizes(r)
    zeros = op.constant(np.zeros((directions, op.size(x, 1), width)), op.dtype(x))
    bias = bias or op.constant(np.zeros((directions, 2 * rows)), op.dtype(x))
    inputs = (x, w, r, bias, lengths, h or zeros, c or zeros, peepholes)
    return op.several("LSTM", 3, *inputs, **attributes(node))[: len(node.outputs)]


def computed_outputs(op: Builder, node: ir.Node) -> Outputs | None:
    """An output that only repeats an input or another output gets a node that no converter removes."""
    if not is_op(node, "Identity") or not node.outputs[0].is_graph_output():
        return None
    (x,) = operands(node, 1)
    return op.Max(x, x) if x.is_graph_input() or x.is_graph_output() else None
