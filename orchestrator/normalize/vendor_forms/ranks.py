"""Nodes on tensors of many dimensions, as nodes on views of them with at most four.

Each result is reshaped back. The next node looks through that Reshape, so the wide tensors fall away.
"""

import itertools
import math
from collections.abc import Sequence

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import Cannot, attribute, attributes, is_op, operands
from orchestrator.normalize.rules import softmax
from orchestrator.normalize.vendor_forms.reading import (
    ELEMENTWISE,
    REDUCTIONS,
    RESHAPES,
    reduced_axes,
    sliced_ranges,
    take,
)

_MOST = 4


def low_ranks(op: Builder, node: ir.Node) -> Outputs | None:
    return _on_views(op, node) if _widest(op, node) > _MOST else None


def off_the_first_axis(op: Builder, node: ir.Node) -> Outputs | None:
    """Some converters take the first axis for the batch, and neither cut nor join along it."""
    if is_op(node, "Slice"):
        return _on_views(op, node) if 0 in sliced_ranges(op, node) else None
    if is_op(node, "Concat", "Split") and attribute(node, "axis", 0) % op.rank(operands(node)[0]) == 0:
        return _on_views(op, node)
    return None


def unit_batch(op: Builder, node: ir.Node) -> Outputs | None:
    """Every computed tensor starts with an axis of one, so that pnnx need not guess which is the batch."""
    computed = [value for value in (*node.inputs, *node.outputs) if value and not op.facts[value].constant]
    moves_it = is_op(node, "Transpose") and attribute(node, "perm", [1])[0] != 0
    is_fine = all(op.rank(value) > 1 and op.size(value, 0) == 1 for value in computed)
    if is_op(node, "Gemm") and not is_fine:
        a, b, bias = operands(node, 3)
        if attribute(node, "transA") or {attribute(node, "alpha", 1), attribute(node, "beta", 1)} != {1}:
            return None
        y = _product(op, a, op.transpose(b, [1, 0]) if attribute(node, "transB") else b, [])
        return view(op, y if bias is None else op.Add(y, bias), op.sizes(node.outputs[0]))
    return None if is_fine and not moves_it else _on_views(op, node)


def view(op: Builder, value: ir.Value, sizes: Sequence[int]) -> ir.Value:
    """A Reshape that starts before any others that lead to the value."""
    while op.sizes(value) != list(sizes):
        if (producer := value.producer()) is None or not is_op(producer, *RESHAPES):
            return op.Reshape(value, op.constant(sizes, ir.DataType.INT64))
        value = operands(producer)[0]
    return value


def around(op: Builder, value: ir.Value, axis: int) -> ir.Value:
    """The view in which the axis is the third of four. A batch of one stays in front."""
    sizes = op.sizes(value)
    return view(op, value, [1, math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :])])


def _widest(op: Builder, node: ir.Node) -> int:
    return max(len(op.facts[value].shape or ()) for value in (*node.inputs, *node.outputs) if value)


def _on_views(op: Builder, node: ir.Node) -> Outputs | None:
    if node.domain != "" or not node.inputs:
        return None
    x, second = operands(node, 2)
    results: Sequence[ir.Value]
    match node.op_type:
        case kind if kind in RESHAPES:
            if (producer := x.producer()) is None or not is_op(producer, *RESHAPES):
                return None
            results = [x]
        case kind if kind in ELEMENTWISE:
            results = [_elementwise(op, node)]
        case kind if kind in REDUCTIONS:
            results = [_reduced(op, node)]
        case "Transpose":
            results = [_transposed(op, x, attribute(node, "perm") or range(op.rank(x))[::-1])]
        case "Expand":
            results = [_expanded(op, x, op.sizes(node.outputs[0]))]
        case "MatMul":
            results = [_product(op, x, second, op.sizes(node.outputs[0])[:-2])]
        case "Slice":
            results = [_sliced(op, x, sliced_ranges(op, node))]
        case "Concat":
            axis = attribute(node, "axis") % op.rank(x)
            results = [op.Concat(*(around(op, part, axis) for part in operands(node)), axis=2)]
        case "Split":
            axis = attribute(node, "axis", 0) % op.rank(x)
            lengths = [op.size(part, axis) for part in node.outputs]
            results = op.several("Split", len(lengths), around(op, x, axis), axis=2, split=lengths)
        case "Gather":
            axis = attribute(node, "axis", 0) % op.rank(x)
            results = [
                op.Gather(around(op, x, axis), view(op, second, [math.prod(op.sizes(second))]), axis=2)
            ]
        case _ if _is_along_last_axis(op, node):
            *others, last = op.sizes(x)
            results = [op.like(node, view(op, x, [1, math.prod(others), last]), *node.inputs[1:], axis=2)]
        case _:
            return None
    return [view(op, result, op.sizes(old)) for result, old in zip(results, node.outputs, strict=True)]


def _is_along_last_axis(op: Builder, node: ir.Node) -> bool:
    if not is_op(node, *softmax.FAMILY, "LayerNormalization") or len(node.outputs) > 1:
        return False
    return attribute(node, "axis", -1 if op.opset >= 13 else 1) in (-1, op.rank(operands(node)[0]) - 1)


def _aligned(op: Builder, value: ir.Value, rank: int) -> list[int]:
    return [1] * (rank - op.rank(value)) + op.sizes(value)


def _elementwise(op: Builder, node: ir.Node) -> ir.Value:
    """Neighbouring axes merge if every operand has both or broadcasts both."""
    sizes = op.sizes(node.outputs[0])
    tensors = [value for value in node.inputs if value and (op.rank(value) or not op.facts[value].constant)]
    columns = zip(*(_aligned(op, value, len(sizes)) for value in tensors), strict=True)
    runs = itertools.groupby(
        (column for column in columns if max(column) > 1), lambda column: [size > 1 for size in column]
    )
    merged = [[math.prod(run) for run in zip(*group, strict=True)] for _, group in runs]
    if len(merged) > _MOST:
        views = [view(op, _expanded(op, value, sizes), [1, math.prod(sizes)]) for value in tensors]
    else:
        front = [1] * (len(merged) < _MOST) if merged else [1, 1]
        views = [view(op, value, front + [axis[i] for axis in merged]) for i, value in enumerate(tensors)]
    viewed = dict(zip(tensors, views, strict=True))
    return op.like(node, *(value and viewed.get(value, value) for value in node.inputs))


def _expanded(op: Builder, x: ir.Value, sizes: list[int]) -> ir.Value:
    now = _aligned(op, x, len(sizes))
    for axis, size in enumerate(sizes):
        if now[axis] != size:
            thin = around(op, view(op, x, now), axis)
            x, now[axis] = op.Expand(thin, [1, op.size(thin, 1), size, op.size(thin, 3)]), size
    return x


def _transposed(op: Builder, x: ir.Value, order: Sequence[int]) -> ir.Value:
    """Axes that stay side by side move as one. If that leaves too many, they are moved one at a time."""
    sizes = op.sizes(x)
    moving = [axis for axis, size in enumerate(sizes) if size > 1]
    wanted: list[list[int]] = []
    for axis in filter(moving.__contains__, order):
        if wanted and moving.index(wanted[-1][-1]) + 1 == moving.index(axis):
            wanted[-1].append(axis)
        else:
            wanted.append([axis])

    def length(groups: list[list[int]]) -> int:
        return math.prod(sizes[axis] for group in groups for axis in group)

    now = sorted(wanted)
    if now == wanted:
        return x
    if len(now) <= _MOST:
        front = len(now) < _MOST
        grouped = view(op, x, [1] * front + [length([group]) for group in now])
        return op.transpose(grouped, [0] * front + [now.index(group) + front for group in wanted])
    for place, group in enumerate(wanted):
        if (found := now.index(group)) != place:
            parts = (now[:place], now[place:found], [group], now[found + 1 :])
            x = op.transpose(view(op, x, [length(part) for part in parts]), [0, 2, 1, 3])
            now.insert(place, now.pop(found))
    return x


def _product(op: Builder, a: ir.Value, b: ir.Value, batch: list[int]) -> ir.Value:
    if min(op.rank(a), op.rank(b)) < 2:
        raise Cannot("one of its operands is a vector")

    def stacked(value: ir.Value) -> ir.Value:
        *own, rows, columns = op.sizes(value)
        if math.prod(own) == 1:
            return view(op, value, [rows, columns] if op.facts[value].constant else [1, rows, columns])
        return view(op, _expanded(op, value, [*batch, rows, columns]), [1, math.prod(batch), rows, columns])

    return op.MatMul(stacked(a), stacked(b))


def _sliced(op: Builder, x: ir.Value, ranges: dict[int, range]) -> ir.Value:
    sizes = op.sizes(x)
    for axis, kept in ranges.items():
        x, sizes[axis] = take(op, around(op, view(op, x, sizes), axis), 2, kept), len(kept)
    return x


def _reduced(op: Builder, node: ir.Node) -> ir.Value:
    (x,), axes = operands(node, 1), reduced_axes(op, node)
    sizes = op.sizes(x)
    moved = _transposed(op, x, [*(axis for axis in range(len(sizes)) if axis not in axes), *axes])
    count = math.prod(sizes[axis] for axis in axes)
    settings = attributes(node) | {"axes": [2], "keepdims": 1}
    return op.several(node.op_type, 1, view(op, moved, [1, math.prod(sizes) // count, count]), **settings)[0]
