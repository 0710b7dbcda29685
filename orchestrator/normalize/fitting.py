"""Choosing, for one node, among the ways to reach the opset and the operators that a toolchain has."""

import contextlib
from collections.abc import Iterator

import onnx_ir as ir
from onnx.defs import OpSchema

from orchestrator.normalize.bodies import expand
from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.facts import stored
from orchestrator.normalize.nodes import (
    NEWEST_OPSET,
    NO_EQUIVALENT,
    Cannot,
    attribute,
    find_schema,
    is_op,
    subgraphs,
    version_of,
)
from orchestrator.normalize.opsets import has_kernel, input_types, rejected_type, restate, widen
from orchestrator.normalize.rules import DECOMPOSITIONS, LOWERING, RAISING
from orchestrator.normalize.rules.layout import without_empties


def fold(op: Builder, node: ir.Node) -> Outputs | None:
    """The rule that replaces a constant node with its results."""
    if not all(op.facts[value].constant for value in node.outputs if value.name != ""):
        return None
    if is_op(node, "Identity"):
        return node.inputs
    if (tensor := stored(node.outputs[0])) is not None:
        return op.weight(tensor)
    return [None if value.name == "" else op.constant(op.array(value)) for value in node.outputs]


def decompose(op: Builder, node: ir.Node) -> Outputs:
    """The rule that spells a node in other operators: by our own rule, or else by ONNX's function body."""
    op.facts.deduce_floats(node)
    with _once(op, node):
        rule = DECOMPOSITIONS.get(node.op_type) if node.domain == "" else None
        if rule is not None and (outputs := rule(op, node)) is not None:
            return outputs
        return expand(op, node)


def fit(op: Builder, node: ir.Node) -> Outputs | None:
    """The rule that leaves only nodes of the builder's opset that the toolchain has."""
    if node.name is None and (outputs := _needless(op, node)) is not None:
        return outputs
    if node.op_type in op.editor.lacks_ops:
        why = f"the toolchain lacks {node.op_type}"
    elif node.domain != "" or not (find_schema(node.op_type, NEWEST_OPSET) or node.op_type in DECOMPOSITIONS):
        return None  # a custom operator, which some tools put in the default domain
    else:
        try:
            return _convert(op, node)
        except Cannot as reason:
            why = str(reason)
    try:
        return fold(op, node) or decompose(op, node)
    except Cannot as reason:
        raise Cannot(why if str(reason) in why else f"{why}, and {reason}") from None


def _needless(op: Builder, node: ir.Node) -> Outputs | None:
    """Function bodies are written for every case, and so hold nodes that do nothing in this one."""
    if node.graph is not None:
        return None
    same_type = is_op(node, "Cast") and input_types(op, node) == [attribute(node, "to")]
    return node.inputs if same_type or is_op(node, "Identity") else without_empties(op, node)


def _convert(op: Builder, node: ir.Node) -> Outputs | None:
    version = version_of(node, op.model)
    source, target = find_schema(node.op_type, version), find_schema(node.op_type, op.opset)
    if version == op.opset and (target is None or node.name is not None):
        return None  # as the file had it
    if source is None or target is None or (target.deprecated and version != op.opset):
        raise Cannot(f"opset {op.opset} has no {node.op_type}")
    if source.since_version != target.since_version:
        low, high = sorted((version, op.opset))
        change, rule = (LOWERING if op.opset < version else RAISING).get(node.op_type, ((), None))
        if rule and any(low < since <= high for since in change) and (outputs := rule(op, node)) is not None:
            return outputs
        if (restated := restate(op, node, source, target)) is not node:
            return op.add(restated)
    elif node.name is not None:
        return None
    outputs = _with_fitting_types(op, node, target)
    if outputs is None:
        node.version = op.opset
    return outputs


def _with_fitting_types(op: Builder, node: ir.Node, schema: OpSchema) -> Outputs | None:
    rejected = rejected_type(op, node, schema)
    if not any(subgraphs(node)) and (rejected or not has_kernel(node, input_types(op, node), op.opset)):
        with contextlib.suppress(Cannot):
            return widen(op, node, schema, doubles=False)
        with contextlib.suppress(Cannot):
            return fold(op, node) or decompose(op, node)
        with contextlib.suppress(Cannot):
            return widen(op, node, schema, doubles=True)
    if rejected:
        raise Cannot(f"{node.op_type} takes no {rejected} at opset {op.opset}")
    return None


@contextlib.contextmanager
def _once(op: Builder, node: ir.Node) -> Iterator[None]:
    """Two operators may each be spelt with the other."""
    if node.op_type in op.decomposing:
        raise Cannot(NO_EQUIVALENT)
    op.decomposing.add(node.op_type)
    try:
        yield
    finally:
        op.decomposing.remove(node.op_type)
