"""GridSample as gathers."""

import functools
import itertools

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import Cannot, attribute, operands

_CUBIC = -0.75
# A position along one axis, and its weight.
_Tap = tuple[ir.Value, ir.Value]


def rename_mode(op: Builder, node: ir.Node) -> Outputs:
    """Opset 20 dropped the "bi" from the modes, as it allowed any number of dimensions."""
    if op.opset < 20 and op.rank(*operands(node, 1)) != 4:
        raise Cannot(f"opset {op.opset} samples only images")
    mode = _mode(node)
    return op.like(node, *node.inputs, mode=f"bi{mode}" if op.opset < 20 and mode != "nearest" else mode)


def grid_sample(op: Builder, node: ir.Node) -> Outputs:
    x, grid = operands(node, 2)
    count = op.rank(x) - 2
    points = op.Reshape(op.cast(grid, op.dtype(x)), [0, 1, -1, count])
    sizes = [op.dim(x, 2 + axis) for axis in range(count)]
    taps = [
        _taps(op, node, op.Gather(points, count - 1 - axis, axis=3), op.cast(size, op.dtype(x)))
        for axis, size in enumerate(sizes)
    ]
    flat, terms = op.Reshape(x, [0, 0, -1]), []
    for corner in itertools.product(*taps):
        index, *rest = (op.cast(position, ir.DataType.INT64) for position, _ in corner)
        for position, size in zip(rest, sizes[1:], strict=True):
            index = op.Add(op.Mul(index, size), position)
        picked = op.GatherElements(flat, op.Expand(index, op.vector(1, op.dim(x, 1), 1)), axis=2)
        terms.append(op.Mul(picked, functools.reduce(op.Mul, [weight for _, weight in corner])))
    return op.Reshape(functools.reduce(op.Add, terms), op.vector(0, 0, op.dims(grid, 1, -1)))


def _taps(op: Builder, node: ir.Node, coordinate: ir.Value, size: ir.Value) -> list[_Tap]:
    last, padding = op.Sub(size, 1), attribute(node, "padding_mode", "zeros")
    start, span = (0.0, last) if attribute(node, "align_corners") else (-0.5, size)
    position = op.Add(op.Mul(op.Add(coordinate, 1), op.Mul(span, 0.5)), start)

    def inside(place: ir.Value, weight: ir.Value | int) -> _Tap:
        if padding == "reflection":
            period, offset = op.Mul(op.Max(span, 1), 2), op.Sub(place, start)
            turns = op.Floor(op.Add(op.Div(offset, period), 0.5))
            place = op.Add(op.Abs(op.Sub(offset, op.Mul(turns, period))), start)
        clamped = op.Min(op.Max(place, 0), last)
        if padding == "zeros":
            return clamped, op.Mul(op.cast(op.Equal(clamped, place), op.dtype(size)), weight)
        return clamped, weight if isinstance(weight, ir.Value) else op.constant(weight, op.dtype(size))

    if _mode(node) == "nearest":
        return [inside(op.Round(position), 1)]
    below = op.Floor(position)
    rest = op.Sub(position, below)
    if _mode(node) == "linear":
        return [inside(below, op.Sub(1, rest)), inside(op.Add(below, 1), rest)]
    return [
        inside(op.Add(below, step), _cubic(op, op.Abs(op.Sub(rest, step)), step in (0, 1)))
        for step in range(-1, 3)
    ]


def _cubic(op: Builder, distance: ir.Value, near: bool) -> ir.Value:
    a = _CUBIC
    first, *rest = (a + 2, -(a + 3), 0, 1) if near else (a, -5 * a, 8 * a, -4 * a)
    total: ir.Value = op.constant(first, op.dtype(distance))
    for coefficient in rest:
        total = op.Add(op.Mul(total, distance), coefficient)
    return total


def _mode(node: ir.Node) -> str:
    return str(attribute(node, "mode", "linear")).removeprefix("bi")
