"""Convolutions and pools for a converter that knows two dimensions and even padding."""

import functools
import itertools
from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.evaluate import Array
from orchestrator.normalize.nodes import Cannot, attribute, attributes, is_op, is_used, operands
from orchestrator.normalize.rules import pooling

_WINDOWED = ("Conv", "ConvTranspose", "MaxPool", "AveragePool")
_LOWEST = -3.4e38  # short enough to survive being printed


def in_two_dimensions(op: Builder, node: ir.Node) -> Outputs | None:
    """A window along one dimension becomes one with a height of 1."""
    if is_op(node, "GlobalAveragePool", "GlobalMaxPool") and op.rank(operands(node)[0]) != 4:
        return pooling.as_reduction(op, node)
    if not is_op(node, *_WINDOWED) or op.rank(operands(node)[0]) != 3:
        return None
    x, *others = operands(node)
    settings = attributes(node)
    for name, neutral in (("kernel_shape", 1), ("strides", 1), ("dilations", 1), ("output_padding", 0)):
        if name in settings:
            settings[name] = [neutral, *settings[name]]
    before, after = _padding(op, node)
    settings |= {"pads": [0, *before, 0, *after], "auto_pad": None, "output_shape": None}
    weights = [op.Unsqueeze(others[0], axes=[2]), *others[1:]] if others else []
    return op.Squeeze(op.like(node, op.Unsqueeze(x, axes=[2]), *weights, **settings), axes=[2])


def plain(op: Builder, node: ir.Node) -> Outputs | None:
    """Padding that is the same on both sides, or SAME_UPPER's. Any other becomes a node of its own."""
    if not is_op(node, *_WINDOWED):
        return None
    if any(map(is_used, node.outputs[1:])):
        raise Cannot("the places of its maxima are used")
    if not all(op.facts[value].constant for value in filter(None, node.inputs[1:])):
        raise Cannot("its weights are computed at run time")
    if node.op_type == "ConvTranspose":
        return _transposed(op, node)
    return _convolution(op, node) if node.op_type == "Conv" else _pool(op, node)


def image_pad(op: Builder, node: ir.Node) -> Outputs | None:
    """A Pad that only grows an image. Others pick their elements, or join constants to them."""
    if not is_op(node, "Pad"):
        return None
    (x, pads, value), mode = operands(node, 3), attribute(node, "mode", "constant")
    amounts = np.reshape(op.ints(pads), (2, -1))
    kept_axes = 1 if mode == "constant" else 2
    if op.rank(x) == 4 and amounts.min() >= 0 and not amounts[:, :kept_axes].any():
        return None
    for axis, (before, after) in enumerate(amounts.T.tolist()):
        if min(before, after) < 0:
            x = op.Slice(x, starts=[-min(before, 0)], ends=[op.size(x, axis) + min(after, 0)], axes=[axis])
        sizes, widths = op.sizes(x), (max(before, 0), max(after, 0))
        if any(widths) and mode != "constant":
            x = op.Gather(x, np.pad(np.arange(sizes[axis]), widths, mode), axis=axis)
        elif any(widths):
            filler = 0 if value is None else op.array(value)
            head, tail = (
                [np.full([*sizes[:axis], width, *sizes[axis + 1 :]], filler)] * bool(width)
                for width in widths
            )
            x = op.Concat(*head, x, *tail, axis=axis)
    return x  # type: ignore[no-any-return]


def _convolution(op: Builder, node: ir.Node) -> Outputs | None:
    x, weights, bias = operands(node, 3)
    before, after = _padding(op, node)
    if not np.array_equal(before, after) and not np.array_equal((before, after), _same_upper(op, node)):
        x, before, after = _padded(op, x, before, after, 0), before * 0, after * 0
    # A constant that is added next gets folded into the bias in place, so that must exist and be unshared.
    adds = any(
        is_op(reader, "Add") and op.facts[operands(reader)[1]].constant for reader in node.successors()
    )
    if adds and (bias is None or len(bias.uses()) > 1):
        bias = op.constant(np.zeros(op.size(weights, 0)) if bias is None else op.array(bias), op.dtype(x))
    weights, settings = _evenly_dilated(op, node, weights)
    return _if_changed(op, node, [x, weights, bias], [*before, *after], **settings)


def _evenly_dilated(op: Builder, node: ir.Node, weights: ir.Value) -> tuple[ir.Value, dict[str, Array]]:
    """One dilation serves all axes, so what differs between them becomes zeros in the kernel."""
    dilations, span = _per_axis(op, node, "dilations"), _span(op, node)
    if len(set(dilations)) == 1:
        return weights, {}
    common = np.gcd.reduce(dilations[span > 1]) or 1
    kernel, array = (span - 1) // common + 1, op.array(weights)
    spread = np.zeros((*array.shape[:2], *kernel), array.dtype)
    spread[tuple(slice(None, None, step or 1) for step in (1, 1, *dilations // common))] = array
    return op.constant(spread), {"kernel_shape": kernel, "dilations": np.full(len(kernel), common)}


def _transposed(op: Builder, node: ir.Node) -> Outputs | None:
    x, weights, bias = operands(node, 3)
    before, after = _padding(op, node)
    after = after - attribute(node, "output_padding", 0)
    if np.array_equal(before, after):
        return _if_changed(op, node, [x, weights, bias], [*before, *after])
    # One more row of zeros in the input gives room for any output_padding. The rest is cut off.
    x = _padded(op, x, before * 0, after < 0, 0) if any(after < 0) else x
    whole = _restated(op, node, [x, weights, bias], [0, 0] * len(before))
    ends = before + op.sizes(node.outputs[0])[2:]
    return op.Slice(whole, starts=before.tolist(), ends=ends.tolist(), axes=list(range(2, 2 + len(ends))))


def _pool(op: Builder, node: ir.Node) -> Outputs | None:
    (x,), (before, after) = operands(node, 1), _padding(op, node)
    reach = np.maximum(_needed(op, node) - before, after)  # beyond `after` if it rounds up
    uneven, is_max = not np.array_equal(before, after), node.op_type == "MaxPool"
    none = [0, 0] * len(before)
    if is_max and set(attribute(node, "dilations", [1])) != {1}:
        return _dilated_maxima(op, node, _padded(op, x, before, reach, _LOWEST))
    if is_max and uneven:
        return _restated(op, node, [_padded(op, x, before, reach, _LOWEST)], none, ceil_mode=0)
    if not is_max and attribute(node, "count_include_pad") and any(before + after):
        return _restated(op, node, [_padded(op, x, before, after, 0)], none, count_include_pad=0)
    if uneven:
        ones = op.constant(np.ones((1, 1, *op.sizes(x)[2:])), op.dtype(x))
        sums, counts = (_restated(op, node, [_padded(op, it, before, after, 0)], none) for it in (x, ones))
        return op.Div(sums, counts)
    source = x.producer()
    if is_max and source and is_op(source, "Pad") and not _pads_with_lowest(op, source):
        x = op.reshape_like(x, x)  # or the Pad's zeros are taken for the pool's own padding, which never wins
    return _if_changed(op, node, [x], [*before, *after])


def _pads_with_lowest(op: Builder, pad: ir.Node) -> bool:
    value = operands(pad, 3)[2]
    return value is not None and op.facts[value].constant and bool((op.array(value) <= _LOWEST).all())


def _dilated_maxima(op: Builder, node: ir.Node, padded: ir.Value) -> ir.Value:
    """The largest of one slice for each place in the window."""
    sizes, steps = np.array(op.sizes(node.outputs[0])[2:]), _per_axis(op, node, "strides")
    axes, slices = list(range(2, 2 + len(sizes))), []
    for place in itertools.product(*map(range, attribute(node, "kernel_shape"))):
        starts = _per_axis(op, node, "dilations") * place
        ends = starts + (sizes - 1) * steps + 1
        slices.append(op.Slice(padded, starts=starts, ends=ends, axes=axes, steps=steps))
    return functools.reduce(op.Max, slices)


def _restated(op: Builder, node: ir.Node, inputs: list[Any], pads: list[int], **more: Any) -> ir.Value:
    """The node on these inputs, with just this padding."""
    return op.like(node, *inputs, pads=pads, auto_pad=None, output_shape=None, output_padding=None, **more)


def _if_changed(
    op: Builder, node: ir.Node, inputs: list[Any], pads: list[int], **more: Any
) -> Outputs | None:
    said = attributes(node)
    implicit = said.get("auto_pad", "NOTSET") != "NOTSET" or "output_shape" in said
    same = inputs == operands(node, len(inputs)) and not any(said.get("output_padding", ()))
    return _restated(op, node, inputs, pads, **more) if implicit or more or not same else None


def _padded(op: Builder, x: ir.Value, before: Array, after: Array, value: float) -> ir.Value:
    return op.Pad(x, pads=[0, 0, *map(int, before), 0, 0, *map(int, after)], constant_value=value)


def _padding(op: Builder, node: ir.Node) -> tuple[Array, Array]:
    """Before and after, along each axis, however the node states it."""
    mode = attribute(node, "auto_pad", "NOTSET")
    if not mode.startswith("SAME") and "output_shape" not in node.attributes:
        before, after = np.reshape(attribute(node, "pads", [0, 0] * len(_span(op, node))), (2, -1))
        return before, after
    total = _needed(op, node)
    total = total + attribute(node, "output_padding", 0) if is_op(node, "ConvTranspose") else total.clip(0)
    return (total // 2, total - total // 2) if mode == "SAME_UPPER" else (total - total // 2, total // 2)


def _same_upper(op: Builder, node: ir.Node) -> tuple[Array, Array]:
    sizes, steps = np.array(op.sizes(operands(node)[0])[2:]), _per_axis(op, node, "strides")
    total = ((sizes - 1) // steps * steps + _span(op, node) - sizes).clip(0)
    return total // 2, total - total // 2


def _needed(op: Builder, node: ir.Node) -> Array:
    """The padding, on both sides together, that the node's last window needs."""
    sizes, windows = (np.array(op.sizes(value)[2:]) for value in (operands(node)[0], node.outputs[0]))
    if node.op_type == "ConvTranspose":
        sizes, windows = windows, sizes
    return np.asarray((windows - 1) * _per_axis(op, node, "strides") + _span(op, node) - sizes)


def _span(op: Builder, node: ir.Node) -> Array:
    kernel = np.array(attribute(node, "kernel_shape") or op.sizes(operands(node)[1])[2:])
    return np.asarray((kernel - 1) * _per_axis(op, node, "dilations") + 1)


def _per_axis(op: Builder, node: ir.Node, name: str) -> Array:
    return np.array(attribute(node, name, [1] * (op.rank(operands(node)[0]) - 2)))
