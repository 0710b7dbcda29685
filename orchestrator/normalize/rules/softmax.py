"""Softmax and its kin. Before opset 13 they work on all dimensions from `axis` on; since then, on one."""

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import attribute, is_op, operands, version_of

FAMILY = ("Softmax", "LogSoftmax", "Hardmax")


def last_axis_only(op: Builder, node: ir.Node) -> Outputs | None:
    """The one form that both meanings agree on: the last axis, given as a positive number."""
    if not is_op(node, *FAMILY):
        return None
    (x,) = operands(node, 1)
    if op.facts[x].shape is None and attribute(node, "axis") == -1:
        return None
    if attribute(node, "axis") == op.rank(x) - 1:
        return None
    return (on_flattened if _flattens(op, node) else on_last_axis)(op, node)


def on_last_axis(op: Builder, node: ir.Node) -> Outputs:
    """The newer meaning, at any opset."""
    (x,), axis = operands(node, 1), attribute(node, "axis", -1)
    if axis == -1 and op.facts[x].shape is None:
        return op.like(node, x, axis=-1)
    order = list(range(op.rank(x)))
    order[axis], order[-1] = order[-1], order[axis]
    return op.transpose(op.like(node, op.transpose(x, order), axis=len(order) - 1), order)


def on_flattened(op: Builder, node: ir.Node) -> Outputs:
    """The older meaning, at any opset."""
    (x,), axis = operands(node, 1), attribute(node, "axis", 1)
    shape = op.facts[x].shape
    if axis == -1 or (shape is not None and axis == len(shape) - 1):
        return op.like(node, x, axis=axis if shape is None else len(shape) - 1)
    return op.reshape_like(op.like(node, op.Flatten(x, axis=op.positive(x, axis)), axis=1), x)


def spelt_out(op: Builder, node: ir.Node) -> Outputs:
    (x,) = operands(node, 1)
    axes = (
        op.axes_from(x, attribute(node, "axis", 1)) if _flattens(op, node) else [attribute(node, "axis", -1)]
    )
    shifted = op.Sub(x, op.ReduceMax(x, axes=axes))
    powers = op.Exp(shifted)
    total = op.ReduceSum(powers, axes=axes)
    return op.Div(powers, total) if node.op_type == "Softmax" else op.Sub(shifted, op.Log(total))


def hardmax(op: Builder, node: ir.Node) -> Outputs:
    (x,), flattens = operands(node, 1), _flattens(op, node)
    axis = op.positive(x, attribute(node, "axis", 1 if flattens else -1))
    rows, axis = (op.Flatten(x, axis=axis), 1) if flattens else (x, axis)
    every = op.Reshape(op.Range(0, op.dim(rows, axis), 1), [-1] + [1] * (op.rank(rows) - axis - 1))
    hot = op.cast(op.Equal(op.ArgMax(rows, axis=axis), every), op.dtype(x))
    return op.reshape_like(hot, x) if flattens else hot


def _flattens(op: Builder, node: ir.Node) -> bool:
    return version_of(node, op.model) < 13
