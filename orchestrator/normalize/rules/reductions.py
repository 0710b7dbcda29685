"""Reductions in terms of ReduceSum, and TopK in terms of reductions."""

import functools
from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.nodes import Cannot, attribute, operands

_MOST_PICKED = 300


def as_sum(op: Builder, node: ir.Node) -> Outputs:
    (x,), axes, keeps = operands(node, 1), reduced_axes(op, node), attribute(node, "keepdims", 1)

    def total(value: ir.Value) -> ir.Value:
        return op.ReduceSum(value, axes=axes, keepdims=keeps) if axes else value

    match node.op_type:
        case "ReduceL1":
            return total(op.Abs(x))
        case "ReduceL2":
            return op.Sqrt(total(op.Mul(x, x)))
        case "ReduceSumSquare":
            return total(op.Mul(x, x))
        case "ReduceLogSum":
            return op.Log(total(x))
        case "ReduceMean":
            count = functools.reduce(op.Mul, [op.dim(x, axis) for axis in axes], op.constant(1))
            return op.Div(total(x), op.cast(count, op.dtype(x)))
    if not axes:
        return x  # type: ignore[no-any-return]
    # Shifting by the largest keeps Exp from overflowing. Were that infinite, the shift would give NaN.
    largest = op.Clip(op.ReduceMax(x, axes=axes), min=op.dtype(x).min, max=op.dtype(x).max)
    result = op.Add(op.Log(op.ReduceSum(op.Exp(op.Sub(x, largest)), axes=axes)), largest)
    return result if keeps else op.Squeeze(result, axes=axes)


def top_k(op: Builder, node: ir.Node) -> Outputs:
    """The best of what is left, k times over. Of equals, the first wins."""
    data, given = operands(node, 2)
    (count,) = op.ints(given) if given else [attribute(node, "k")]
    if not 0 < count <= _MOST_PICKED:
        raise Cannot(f"it picks {count} elements, and only 1 to {_MOST_PICKED} are picked one by one")
    x = data if op.dtype(data).is_floating_point() else op.cast(data, ir.DataType.FLOAT)
    axis, dtype = attribute(node, "axis", -1) % op.rank(x), op.dtype(x)
    best_of, worst = (op.ReduceMax, -np.inf) if attribute(node, "largest", 1) else (op.ReduceMin, np.inf)
    every = np.arange(op.size(x, axis)).reshape([-1 if i == axis else 1 for i in range(op.rank(x))])
    left, values, places = op.constant(np.ones(every.shape), dtype), [], []
    for _ in range(count):
        values.append(best_of(x, axes=[axis]))
        places.append(op.ArgMax(op.Mul(op.cast(op.Equal(x, values[-1]), dtype), left), axis=axis))
        taken = op.Equal(places[-1], every)
        x, left = op.Where(taken, worst, x), op.Sub(left, op.cast(taken, dtype))
    return [op.cast(op.Concat(*values, axis=axis), op.dtype(data)), op.Concat(*places, axis=axis)]


def reduced_axes(op: Builder, node: ir.Node) -> list[Any]:
    x, given = operands(node, 2)
    axes = attribute(node, "axes", ()) if given is None else op.ints(given)
    if axes or attribute(node, "noop_with_empty_axes"):
        return [op.positive(x, axis) for axis in axes]
    return op.axes_from(x, 0)


DECOMPOSITIONS: dict[str, Rule] = {
    **{f"Reduce{kind}": as_sum for kind in ("L1", "L2", "LogSum", "LogSumExp", "Mean", "SumSquare")},
    "TopK": top_k,
}
