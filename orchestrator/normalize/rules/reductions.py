"""Reductions in terms of ReduceSum."""

import functools
from typing import Any

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.nodes import attribute, operands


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


def reduced_axes(op: Builder, node: ir.Node) -> list[Any]:
    x, given = operands(node, 2)
    axes = attribute(node, "axes", ()) if given is None else op.ints(given)
    if axes or attribute(node, "noop_with_empty_axes"):
        return [op.positive(x, axis) for axis in axes]
    return op.axes_from(x, 0)


DECOMPOSITIONS: dict[str, Rule] = {
    f"Reduce{kind}": as_sum for kind in ("L1", "L2", "LogSum", "LogSumExp", "Mean", "SumSquare")
}
