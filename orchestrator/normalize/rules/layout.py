"""Operators that select or rearrange elements, in terms of others."""

import math

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import END, Builder, Outputs, Rule
from orchestrator.normalize.nodes import Cannot, attribute, is_op, operands

_LONGEST_SCAN = 2048  # a running sum as a product takes the square of this in memory


def reshape(op: Builder, node: ir.Node) -> Outputs:
    """Any operator that only changes the shape."""
    return op.reshape_to(operands(node)[0], op.shape(node.outputs[0]))


def split(op: Builder, node: ir.Node) -> Outputs:
    (x, sizes), axis, count = operands(node, 2), attribute(node, "axis", 0), len(node.outputs)
    if "split" in node.attributes:
        sizes = op.constant(attribute(node, "split"))
    even = op.Div(op.Add(op.dim(x, axis), count - 1), count)
    start, parts = op.vector(0), []
    for index in range(count):
        end = op.Add(start, even if sizes is None else op.Gather(sizes, index))
        parts.append(op.Slice(x, starts=start, ends=end, axes=[axis]))
        start = end
    return parts


def without_empties(op: Builder, node: ir.Node) -> Outputs | None:
    """Converters that predate tensors with no elements fail on a Concat or Split that has one."""
    if not is_op(node, "Concat", "Split"):
        return None
    parts = operands(node) if node.op_type == "Concat" else node.outputs
    kept = [part for part in parts if 0 not in (op.facts[part].shape or ())]
    if len(kept) in (0, len(parts)):
        return None
    if node.op_type == "Split":
        return split(op, node)
    return op.like(node, *kept) if kept[1:] else kept


def crop(op: Builder, node: ir.Node) -> Outputs:
    left, top, right, bottom = attribute(node, "border", [0] * 4)
    size = attribute(node, "scale")
    ends = [top + size[0], left + size[1]] if size else [-bottom or END, -right or END]
    return op.Slice(*node.inputs, starts=[top, left], ends=ends, axes=[2, 3])


def trilu(op: Builder, node: ir.Node) -> Outputs:
    x, k = operands(node, 2)
    rows, columns = (op.Range(0, op.dim(x, axis), 1) for axis in (-2, -1))
    diagonal = op.Sub(columns, op.Unsqueeze(rows, axes=[1]))
    outside = (op.Less if attribute(node, "upper", 1) else op.Greater)(diagonal, k or 0)
    return op.Where(outside, 0, x)


def cumulative_sum(op: Builder, node: ir.Node) -> Outputs:
    x, axis = operands(node, 2)
    (index,) = op.ints(axis)
    if (length := op.size(x, index)) > _LONGEST_SCAN:
        raise Cannot(f"its axis of {length} elements is too long for a matrix product")
    adds = np.triu(np.ones((length, length)), attribute(node, "exclusive", 0))
    summable = x if op.dtype(x).is_floating_point() else op.cast(x, ir.DataType.FLOAT)
    return op.cast(op.along(summable, index, adds.T if attribute(node, "reverse") else adds), op.dtype(x))


def expand(op: Builder, node: ir.Node) -> Outputs:
    x, shape = operands(node, 2)
    if op.facts[x].size is not None and op.facts[x].size == op.facts[node.outputs[0]].size:
        return op.reshape_to(x, op.shape(node.outputs[0]))
    dtype = ir.DataType.FLOAT if op.dtype(x) == ir.DataType.BOOL else op.dtype(x)
    ones = op.ConstantOfShape(shape, value=np.ones(1, dtype.numpy()))
    return op.cast(op.Mul(op.cast(x, dtype), ones), op.dtype(x))


def tile(op: Builder, node: ir.Node) -> Outputs:
    x, repeats = operands(node, 2)
    for axis, count in enumerate(op.ints(repeats)):
        if count != 1:
            x = (
                op.Concat(*[x] * count, axis=axis)
                if count
                else op.Slice(x, starts=[0], ends=[0], axes=[axis])
            )
    return x  # type: ignore[no-any-return]


def depth_to_space(op: Builder, node: ir.Node) -> Outputs:
    (x,), block = operands(node, 1), attribute(node, "blocksize")
    channels, height, width = (op.dim(x, axis) for axis in (1, 2, 3))
    depth = op.Div(channels, block * block)
    by_channel = attribute(node, "mode") == "CRD"
    parts = (depth, block, block) if by_channel else (block, block, depth)
    blocks = op.Reshape(x, op.vector(-1, *parts, height, width))
    moved = op.Transpose(blocks, perm=[0, 1, 4, 2, 5, 3] if by_channel else [0, 3, 4, 1, 5, 2])
    return op.Reshape(moved, op.vector(-1, depth, op.Mul(height, block), op.Mul(width, block)))


def space_to_depth(op: Builder, node: ir.Node) -> Outputs:
    (x,), block = operands(node, 1), attribute(node, "blocksize")
    channels, (height, width) = op.dim(x, 1), (op.Div(op.dim(x, axis), block) for axis in (2, 3))
    blocks = op.Reshape(x, op.vector(-1, channels, height, block, width, block))
    order = [0, 1, 3, 5, 2, 4] if attribute(node, "mode") == "CRD" else [0, 3, 5, 1, 2, 4]
    return op.Reshape(
        op.Transpose(blocks, perm=order), op.vector(-1, op.Mul(channels, block**2), height, width)
    )


def gather_elements(op: Builder, node: ir.Node) -> Outputs:
    data, indices = operands(node, 2)
    sizes, axis = op.sizes(data), attribute(node, "axis", 0) % op.rank(data)
    grid = list(np.indices(op.sizes(indices), sparse=True))
    grid[axis] = np.zeros((), int)
    offsets = op.Mul(_from_start(op, indices, sizes[axis]), math.prod(sizes[axis + 1 :]))
    return op.Gather(op.Reshape(data, [-1]), op.Add(offsets, np.ravel_multi_index(grid, sizes)))


def gather_nd(op: Builder, node: ir.Node) -> Outputs:
    data, indices = operands(node, 2)
    batch, depth = attribute(node, "batch_dims", 0), op.size(indices, -1)
    # Row numbers in the data seen as a list: first of each batch entry, then one coordinate at a time.
    entries = op.Range(0, op.ReduceProd(op.vector(1, op.dims(data, 0, batch)), keepdims=0), 1)
    rows = op.Reshape(entries, op.vector(op.dims(data, 0, batch), *[1] * (op.rank(indices) - batch - 1)))
    for position in range(depth):
        size = op.dim(data, batch + position)
        coordinate = op.Gather(op.cast(indices, ir.DataType.INT64), position, axis=op.rank(indices) - 1)
        rows = op.Add(op.Mul(rows, size), _from_start(op, coordinate, size))
    return op.Gather(op.Reshape(data, op.vector(-1, op.dims(data, batch + depth))), rows)


def scatter_nd(op: Builder, node: ir.Node) -> Outputs:
    """With constant places, each row of the result is a known row of the data or of the updates."""
    data, indices, updates = operands(node, 3)
    if attribute(node, "reduction", "none") != "none":
        raise Cannot("it combines its updates with the data")
    places, sizes = op.array(indices), op.sizes(data)
    depth = places.shape[-1]
    written = np.ravel_multi_index(tuple(places.reshape(-1, depth).T), sizes[:depth], mode="wrap")
    sources = np.arange(math.prod(sizes[:depth]))
    sources[written] = len(sources) + np.arange(written.size)
    rows = [op.Reshape(value, [-1, math.prod(sizes[depth:])]) for value in (data, updates)]
    return op.Reshape(op.Gather(op.Concat(*rows, axis=0), sources), sizes)


def tensor_scatter(op: Builder, node: ir.Node) -> Outputs:
    cache, update, starts = operands(node, 3)
    rank = op.rank(cache)
    axis = attribute(node, "axis", -2) % rank
    places = op.Reshape(op.Range(0, op.dim(update, axis), 1), [-1] + [1] * (rank - axis - 1))
    if starts is not None:
        places = op.Add(places, op.Reshape(starts, [-1] + [1] * (rank - 1)))
    if attribute(node, "mode") == "circular":
        places = op.Mod(places, op.dim(cache, axis))
    return op.ScatterElements(cache, op.Expand(places, op.Shape(update)), update, axis=axis)


def _from_start(op: Builder, indices: ir.Value, size: ir.Value | int) -> ir.Value:
    return op.Add(indices, op.Mul(op.cast(op.Less(indices, 0), op.dtype(indices)), size))


DECOMPOSITIONS: dict[str, Rule] = {
    **dict.fromkeys(("Flatten", "Squeeze", "Unsqueeze"), reshape),
    "Crop": crop,
    "CumSum": cumulative_sum,
    "DepthToSpace": depth_to_space,
    "Expand": expand,
    "GatherElements": gather_elements,
    "GatherND": gather_nd,
    "Scatter": lambda op, node: op.ScatterElements(*node.inputs, axis=attribute(node, "axis", 0)),
    "ScatterND": scatter_nd,
    "SpaceToDepth": space_to_depth,
    "Split": split,
    "TensorScatter": tensor_scatter,
    "Tile": tile,
    "Trilu": trilu,
}
