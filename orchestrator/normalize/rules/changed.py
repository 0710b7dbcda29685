"""Operators that gained or lost something between opsets."""

from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import END, Builder, Outputs
from orchestrator.normalize.facts import stored
from orchestrator.normalize.nodes import Cannot, attribute, attributes, operands, version_of

REDUCTIONS = tuple(
    f"Reduce{kind}"
    for kind in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
)
BROADCASTING = ("Add", "And", "Div", "Equal", "Gemm", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor")


def constant(op: Builder, node: ir.Node) -> Outputs | None:
    tensor = stored(node.outputs[0])
    return None if tensor is None or "value" in node.attributes else op.weight(tensor)


def last_index(op: Builder, node: ir.Node) -> Outputs | None:
    if not attribute(node, "select_last_index"):
        return None
    (x,), axis = operands(node, 1), attribute(node, "axis", 0)
    backwards = op.Slice(x, starts=[-1], ends=[-END], axes=[axis], steps=[-1])
    index = op.like(node, backwards, select_last_index=None)
    return op.Sub(op.Sub(op.dim(x, axis), 1), index)


def reduce_nothing(op: Builder, node: ir.Node) -> Outputs | None:
    x, axes = operands(node, 2)
    if not attribute(node, "noop_with_empty_axes"):
        return None
    if axes is not None and op.array(axes).size:
        return op.like(node, x, axes=axes, noop_with_empty_axes=None)
    return op.like(node, op.Unsqueeze(x, axes=[0]), axes=[0], keepdims=0, noop_with_empty_axes=None)


def shape_slice(op: Builder, node: ir.Node) -> Outputs | None:
    if attributes(node) in ({}, {"start": 0}):
        return None
    return op.dims(operands(node)[0], attribute(node, "start", 0), attribute(node, "end", END))


def allow_zero(op: Builder, node: ir.Node) -> Outputs | None:
    """Without `allowzero` a zero copies a dimension. That differs only for a tensor with no elements."""
    x, shape = operands(node, 2)
    if not attribute(node, "allowzero"):
        return None
    if op.facts[shape].constant and 0 in op.ints(shape):
        return op.constant(np.zeros(op.ints(shape)), op.dtype(x))
    if op.facts[x].size == 0 or 0 in (op.facts[x].shape or ()):
        raise Cannot("it reshapes an empty tensor to a shape that is computed at run time")
    return op.Reshape(x, shape)


def uneven_split(op: Builder, node: ir.Node) -> Outputs | None:
    if "num_outputs" not in node.attributes:
        return None
    (x,), axis, count = operands(node, 1), attribute(node, "axis", 0), len(node.outputs)
    length = op.dim(x, axis)
    part = op.Div(op.Add(length, count - 1), count)
    sizes = op.vector(*[part] * (count - 1), op.Sub(length, op.Mul(part, count - 1)))
    return op.several("Split", count, x, axis=axis, split=sizes)


def counted_split(op: Builder, node: ir.Node) -> Outputs | None:
    x, sizes = operands(node, 2)
    if sizes is not None or "split" in node.attributes:
        return None
    count = len(node.outputs)
    return op.several("Split", count, x, axis=attribute(node, "axis", 0), num_outputs=count)


def pad(op: Builder, node: ir.Node) -> Outputs | None:
    x, pads, value, axes = operands(node, 4)
    wraps = attribute(node, "mode") == "wrap"
    if axes is None and not wraps:
        return None
    rank = op.rank(x)
    if axes is not None:
        listed = [axis % rank for axis in op.ints(axes)]
        # Each axis reads its amounts from `pads`, or else the zero that is put after them.
        sources = [
            listed.index(axis) + side * len(listed) if axis in listed else 2 * len(listed)
            for side in (0, 1)
            for axis in range(rank)
        ]
        pads = op.Gather(op.vector(pads, 0), sources)
    if not wraps:
        return op.like(node, x, pads, value)
    amounts = op.ints(pads)
    if min(amounts) < 0:
        raise Cannot("it both wraps and crops")
    for axis, (before, after) in enumerate(zip(amounts[:rank], amounts[rank:], strict=True)):
        if before or after:
            size = op.dim(x, axis)
            x = op.Gather(x, op.Mod(op.Range(-before, op.Add(size, after), 1), size), axis=axis)
    return x  # type: ignore[no-any-return]


def mixed_pow(op: Builder, node: ir.Node) -> Outputs | None:
    base, exponent = operands(node, 2)
    dtype = op.facts[base].dtype
    if dtype is None or (dtype.is_floating_point() and op.facts[exponent].dtype in (dtype, None)):
        return None
    common = dtype if dtype.is_floating_point() else ir.DataType.DOUBLE
    if not dtype.is_floating_point() and op.facts[exponent].constant and op.array(exponent).tolist() == 2:
        return op.Mul(base, base)
    return op.cast(op.Pow(op.cast(base, common), op.cast(exponent, common)), dtype)


def scatter_reduction(op: Builder, node: ir.Node) -> Outputs | None:
    """Gather, combine, scatter: right only if no place is written twice."""
    reduction = attribute(node, "reduction", "none")
    if op.opset >= {"none": 11, "add": 16, "mul": 16, "max": 18, "min": 18}.get(reduction, 29):
        return None
    data, indices, updates = operands(node, 3)
    axis = attribute(node, "axis", 0)
    if reduction == "mean" or not op.facts[indices].constant:
        raise Cannot(f"opset {op.opset} cannot scatter with reduction={reduction}")
    places = op.array(indices)
    if node.op_type == "ScatterND":
        rows = places.reshape(-1, places.shape[-1]) % op.sizes(data)[: places.shape[-1]]
        repeats = len(np.unique(rows, axis=0)) < len(rows)
        present = op.GatherND(data, indices)
    else:
        repeats = not np.diff(np.sort(places % op.size(data, axis), axis), axis=axis).all()
        present = op.GatherElements(data, indices, axis=axis)
    if repeats:
        raise Cannot(f"opset {op.opset} cannot scatter with reduction={reduction} to one place twice")
    combined = getattr(op, reduction.capitalize())(present, updates)
    return op.like(node, data, indices, combined, reduction=None)


def half_pixel_rois(op: Builder, node: ir.Node) -> Outputs | None:
    if attribute(node, "coordinate_transformation_mode", "half_pixel") == "output_half_pixel":
        return op.like(node, *node.inputs, coordinate_transformation_mode=None)
    raise Cannot("before opset 16 it has no half_pixel mode, and widens boxes smaller than a pixel")


def whole_pixel_rois(op: Builder, node: ir.Node) -> Outputs:
    return op.like(node, *node.inputs, coordinate_transformation_mode="output_half_pixel")


def dft_axis(op: Builder, node: ir.Node) -> Outputs:
    """The axis moved to an input at opset 20, and its default from 1 to -2."""
    x, length, axis = operands(node, 3)
    if axis is None:
        axis = attribute(node, "axis", 1 if version_of(node, op.model) < 20 else op.rank(x) - 2)
    return op.like(node, x, length, axis=axis)


def top_k(op: Builder, node: ir.Node) -> Outputs:
    return op.several("TopK", 2, *node.inputs, [attribute(node, "k")], axis=attribute(node, "axis", -1))


def old_broadcast(op: Builder, node: ir.Node) -> Outputs:
    """Before opset 7, the second operand lined up with the first at `axis`."""
    inputs: list[Any] = list(node.inputs)
    if attribute(node, "broadcast") and (axis := attribute(node, "axis")) is not None:
        rank, own = op.rank(inputs[0]), op.rank(inputs[1])
        if axes := list(range(own, rank - axis % rank)):
            inputs[1] = op.Unsqueeze(inputs[1], axes=axes)
    return op.like(node, *inputs, broadcast=None, axis=None, consumed_inputs=None)
