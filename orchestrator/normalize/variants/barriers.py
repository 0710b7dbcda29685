"""Forms that keep a converter from fusing a node with its neighbours."""

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import is_op, subgraphs


def again(op: Builder, node: ir.Node, *inputs: ir.Value | None, **changed: object) -> list[ir.Value]:
    """The same operator on other operands. An attribute that is changed to None is left out."""
    settings = {name: found.value for name, found in node.attributes.items()} | changed
    return list(op.several(node.op_type, len(node.outputs), *inputs, **settings))


def after(op: Builder, node: ir.Node) -> Outputs | None:
    if not (_is_plain(node) and _is_live_float(op, node.outputs[0])):
        return None
    first, *rest = again(op, node, *node.inputs)
    return [_barrier(op, first), *rest]


def before(op: Builder, node: ir.Node) -> Outputs | None:
    if not (_is_plain(node) and any(_is_live_float(op, value) for value in node.inputs)):
        return None
    return again(op, node, *(value and _guarded(op, value) for value in node.inputs))


def swapped_operands(op: Builder, node: ir.Node) -> Outputs | None:
    return again(op, node, *node.inputs[::-1]) if is_op(node, "Add", "Mul", "Max", "Min") else None


def _guarded(op: Builder, value: ir.Value) -> ir.Value:
    return _barrier(op, value) if _is_live_float(op, value) else value


def _barrier(op: Builder, value: ir.Value) -> ir.Value:
    """Exact for every number, and unlike Identity or a product with one, left alone by optimisers."""
    return op.Neg(op.Neg(value)) if "Neg" not in op.editor.lacks_ops else op.Sub(0.0, op.Sub(0.0, value))


def _is_plain(node: ir.Node) -> bool:
    return node.domain == "" and not any(subgraphs(node))


def _is_live_float(op: Builder, value: ir.Value | None) -> bool:
    return value is not None and not op.facts[value].constant and op.dtype(value).is_floating_point()
