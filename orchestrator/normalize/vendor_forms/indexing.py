"""Picking and placing elements with plain slices, concatenations and matrix products."""

import itertools
import math

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import LARGEST_FOLDED, Builder, Outputs
from orchestrator.normalize.nodes import Cannot, attribute, is_op, operands
from orchestrator.normalize.rules import layout
from orchestrator.normalize.vendor_forms.plain_windows import image_pad
from orchestrator.normalize.vendor_forms.ranks import around, view
from orchestrator.normalize.vendor_forms.reading import joined, setting, sliced_ranges, take

_MOST_SLICES = 32


def scatter_as_concat(op: Builder, node: ir.Node) -> Outputs | None:
    """`x[a:b, c:d] = y`, which exporters write as a list of every place in the box."""
    if not is_op(node, "ScatterND") or attribute(node, "reduction", "none") != "none":
        return None
    data, indices, updates = operands(node, 3)
    sizes, depth = op.sizes(data), op.size(indices, -1)
    places = op.array(indices).reshape(-1, depth) % sizes[:depth]
    corner, lengths = places.min(0), np.ptp(places, axis=0) + 1
    if len(places) != lengths.prod() or (np.indices(lengths).reshape(depth, -1).T + corner != places).any():
        return layout.scatter_nd(op, node)

    def put(into: ir.Value, axis: int) -> ir.Value:
        if axis == depth:
            return view(op, updates, [*lengths.tolist(), *sizes[depth:]])
        start, end = int(corner[axis]), int(corner[axis] + lengths[axis])
        before = [take(op, into, axis, range(start))] if start else []
        after = [take(op, into, axis, range(end, sizes[axis]))] if end < sizes[axis] else []
        return joined(op, [*before, put(take(op, into, axis, range(start, end)), axis + 1), *after], axis)

    return put(data, 0)


def gather_as_slices(op: Builder, node: ir.Node) -> Outputs | None:
    if not is_op(node, "Gather"):
        return None
    x, indices = operands(node, 2)
    axis = attribute(node, "axis", 0) % op.rank(x)
    places = [place % op.size(x, axis) for place in op.ints(indices)]
    return view(op, _picked(op, x, axis, places), op.sizes(node.outputs[0]))


def unit_steps(op: Builder, node: ir.Node) -> Outputs | None:
    """A Slice that skips elements or runs backwards."""
    if not is_op(node, "Slice") or set(setting(op, node, "steps", 4) or [1]) == {1}:
        return None
    x: ir.Value = operands(node)[0]
    for axis, kept in sliced_ranges(op, node).items():
        x = _picked(op, x, axis, list(kept))
    return x


def forward_steps(op: Builder, node: ir.Node) -> Outputs | None:
    backwards = is_op(node, "Slice") and min(setting(op, node, "steps", 4) or [1]) < 0
    return unit_steps(op, node) if backwards else None


def plain_pads(op: Builder, node: ir.Node) -> Outputs | None:
    """A Pad that crops, that widens the first axis, or that has more than four."""
    if not is_op(node, "Pad") or op.opset < 11 or operands(node, 4)[3] is not None:
        return None
    pads = np.reshape(op.ints(operands(node)[1]), (2, -1))
    is_plain = pads.min() >= 0 and not pads[:, 0].any() and pads.shape[1] <= 4
    return None if is_plain else image_pad(op, node)


def _picked(op: Builder, x: ir.Value, axis: int, places: list[int]) -> ir.Value:
    if not places:
        raise Cannot("its result is empty")
    steps = set(np.diff(places).tolist())
    if len(places) > 2 and len(steps) == 1 and (step := steps.pop()) > 1:
        return _strided(op, x, axis, range(places[0], places[-1] + 1, step))
    runs = [
        [place for _, place in run]
        for _, run in itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    ]
    if len(runs) <= _MOST_SLICES:
        return joined(op, [take(op, x, axis, range(run[0], run[-1] + 1)) for run in runs], axis)
    if op.size(x, axis) * len(places) > LARGEST_FOLDED or not op.dtype(x).is_floating_point():
        raise Cannot("it picks from too many places")
    return op.along(x, axis, (np.arange(op.size(x, axis))[:, None] == places).astype(np.float32))


def _strided(op: Builder, x: ir.Value, axis: int, kept: range) -> ir.Value:
    """The first element of each stride. The last stride may be cut short, and is then taken by itself."""
    sizes = op.sizes(x)
    whole = min(len(kept), (sizes[axis] - kept.start) // kept.step)
    strides = around(op, take(op, x, axis, range(kept.start, kept.start + whole * kept.step)), axis)
    rest = math.prod(sizes[axis + 1 :])
    firsts = take(op, view(op, strides, [1, op.size(strides, 1), whole, kept.step * rest]), 3, range(rest))
    parts = [view(op, firsts, [*sizes[:axis], whole, *sizes[axis + 1 :]])]
    return joined(op, parts + [take(op, x, axis, kept[-1:])] * (whole < len(kept)), axis)
