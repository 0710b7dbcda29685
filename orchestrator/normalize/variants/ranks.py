"""Forms of a node on another axis, or at another rank."""

import math

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import attribute, is_op, operands
from orchestrator.normalize.variants.barriers import again

_BINARY = (
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Pow",
    "Max",
    "Min",
    "Sum",
    "PRelu",
    "Where",
    "Equal",
    "Greater",
    "Less",
)
_UNARY = (
    *("Abs", "Cast", "Ceil", "Clip", "Cos", "Elu", "Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish"),
    *("LeakyRelu", "Log", "Neg", "Reciprocal", "Relu", "Selu", "Sigmoid", "Sin", "Softplus", "Sqrt", "Tanh"),
)
_SOFTMAXES = ("Softmax", "LogSoftmax")
_WINDOWED = ("Conv", "ConvTranspose", "MaxPool", "AveragePool")
_PER_CHANNEL = ("BatchNormalization", "InstanceNormalization", "GlobalAveragePool", "GlobalMaxPool")
_LARGEST_BROADCAST = 1 << 22  # elements


def axis_last(op: Builder, node: ir.Node) -> Outputs | None:
    """The axes that the node works along are moved to the end, and back afterwards."""
    if (axes := _working_axes(op, node)) is None:
        return None
    x, rank = operands(node)[0], op.rank(operands(node)[0])
    order = [*(axis for axis in range(rank) if axis not in axes), *axes]
    if order == sorted(order):
        return None
    last = list(range(rank - len(axes), rank))
    if is_op(node, "Concat"):
        [y] = again(op, node, *(op.transpose(part, order) for part in operands(node)), axis=last[0])
    elif node.op_type.startswith("Reduce"):
        [y] = again(op, node, op.transpose(x, order), axes=last)
    else:
        [y] = again(op, node, op.transpose(x, order), axis=last[0])
    return op.transpose(y, np.argsort(order).tolist()) if attribute(node, "keepdims", 1) else y


def as_matrix(op: Builder, node: ir.Node) -> Outputs | None:
    """The node works on a matrix, with one row for each slice that it treats alone."""
    x, y = operands(node)[0], node.outputs[0]
    if is_op(node, "MatMul") and op.rank(x) > 2 and op.rank(operands(node)[1]) == 2:
        rows = op.Reshape(x, [math.prod(op.sizes(x)[:-1]), op.size(x, -1)])
        return op.Reshape(op.MatMul(rows, node.inputs[1]), op.sizes(y))
    if is_op(node, "Concat") or (axes := _working_axes(op, node)) is None or op.rank(x) == 2:
        return None
    order = [*(axis for axis in range(op.rank(x)) if axis not in axes), *axes]
    sizes = [op.size(x, axis) for axis in order]
    width = math.prod(sizes[-len(axes) :])
    rows = op.Reshape(op.transpose(x, order), [math.prod(sizes) // width, width])
    if is_op(node, *_SOFTMAXES):
        return op.transpose(op.Reshape(again(op, node, rows, axis=1)[0], sizes), np.argsort(order).tolist())
    along = {"axes": [1]} if node.op_type.startswith("Reduce") else {"axis": 1}
    return op.Reshape(again(op, node, rows, **along)[0], np.array(op.sizes(y), np.int64))


def as_image(op: Builder, node: ir.Node) -> Outputs | None:
    """The node works at rank 4, which every converter is made for."""
    x, y = operands(node)[0], node.outputs[0]
    if not is_op(node, *_WINDOWED, *_PER_CHANNEL, *_UNARY, *_BINARY, "MatMul") or len(node.outputs) > 1:
        return None
    if is_op(node, *_WINDOWED, *_PER_CHANNEL):
        if op.rank(x) != 3:
            return None
        lifted = [op.Unsqueeze(v, axes=[2]) if v is not None and op.rank(v) == 3 else v for v in node.inputs]
        return op.Squeeze(again(op, node, *lifted, **_with_height(node))[0], axes=[2])
    if op.rank(y) >= 4 or (is_op(node, "MatMul") and min(map(op.rank, operands(node))) < 2):
        return None
    count = 1 if is_op(node, *_UNARY) else len(node.inputs)
    [result] = again(
        op, node, *(_at_rank(op, value, 4) for value in operands(node)[:count]), *node.inputs[count:]
    )
    return op.Squeeze(result, axes=list(range(4 - op.rank(y))))


def flat(op: Builder, node: ir.Node) -> Outputs | None:
    """An elementwise node works on one row, where no layout can be mistaken."""
    if not is_op(node, *_UNARY, *_BINARY) or is_op(node, "PRelu") or op.rank(node.outputs[0]) <= 2:
        return None
    sizes = op.sizes(node.outputs[0])
    count = 1 if is_op(node, *_UNARY) else len(node.inputs)
    rows = [
        _at_rank(op, op.Reshape(value, [1]), 2)
        if op.facts[value].size == 1
        else op.Reshape(_spread(op, value, sizes), [1, math.prod(sizes)])
        for value in operands(node)[:count]
    ]
    return op.Reshape(again(op, node, *rows, *node.inputs[count:])[0], sizes)


def equal_ranks(op: Builder, node: ir.Node) -> Outputs | None:
    if not is_op(node, *_BINARY) or len({op.rank(value) for value in operands(node)}) == 1:
        return None
    return again(op, node, *(_at_rank(op, value, op.rank(node.outputs[0])) for value in operands(node)))


def written_out_broadcast(op: Builder, node: ir.Node) -> Outputs | None:
    if not is_op(node, *_BINARY) or len({op.shape(value) for value in operands(node)}) == 1:
        return None
    return again(op, node, *(_spread(op, value, op.sizes(node.outputs[0])) for value in operands(node)))


def _working_axes(op: Builder, node: ir.Node) -> list[int] | None:
    if is_op(node, *_SOFTMAXES):
        rank = op.rank(operands(node)[0])
        if op.opset < 13:  # it then works on all axes from `axis` on
            return list(range(attribute(node, "axis", 1) % rank, rank))
        axes = [attribute(node, "axis", -1)]
    elif is_op(node, "Concat", "ArgMax", "ArgMin"):
        axes = [attribute(node, "axis", 0)]
    elif node.domain == "" and node.op_type.startswith("Reduce"):
        given = operands(node, 2)[1]
        axes = attribute(node, "axes", []) if given is None else op.ints(given)
    else:
        return None
    return sorted(axis % op.rank(operands(node)[0]) for axis in axes) or None


def _with_height(node: ir.Node) -> dict[str, list[int]]:
    """The attributes of a one-dimensional window, for the same window on an image of height one."""
    neutral = {"kernel_shape": 1, "strides": 1, "dilations": 1, "output_shape": 1, "output_padding": 0}
    changed = {
        name: [one, *attribute(node, name)] for name, one in neutral.items() if name in node.attributes
    }
    if pads := attribute(node, "pads"):
        changed["pads"] = [0, pads[0], 0, pads[1]]
    return changed


def _at_rank(op: Builder, value: ir.Value, rank: int) -> ir.Value:
    missing = list(range(rank - op.rank(value)))
    if missing and op.facts[value].constant:
        return op.constant(np.expand_dims(op.array(value), missing))
    return op.Unsqueeze(value, axes=missing) if missing else value


def _spread(op: Builder, value: ir.Value, sizes: list[int]) -> ir.Value:
    if op.sizes(value) == sizes:
        return value
    if op.facts[value].constant and math.prod(sizes) <= _LARGEST_BROADCAST:
        return op.constant(np.broadcast_to(op.array(value), sizes))
    value = _at_rank(op, value, len(sizes))
    repeats = [size // own for size, own in zip(sizes, op.sizes(value), strict=True)]
    return op.Tile(value, repeats) if max(repeats) > 1 else value
