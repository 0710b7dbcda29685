"""Putting a body in its node's place: a function's, or a branch of an If."""

from collections.abc import Mapping, Sequence

import onnx
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.evaluate import alone
from orchestrator.normalize.nodes import (
    NO_EQUIVALENT,
    Cannot,
    is_op,
    operands,
    schema_of,
    subgraphs,
    values,
    version_of,
)


def expand(op: Builder, node: ir.Node) -> Outputs:
    """The rule that replaces a call with the body that the model, or ONNX, defines for it."""
    if local := op.model.functions.get(node.op_identifier()):
        proto = ir.serde.serialize_function(local)
        defaults = list(proto.attribute_proto)
    else:
        proto, defaults = _standard_body(op, node)
    defined = {*proto.input, *(name for inner in proto.node for name in inner.output)}
    wanted = [name if name in defined else "" for name in proto.output]  # optional ones may be left out
    proto.output[:] = filter(None, wanted)
    function = ir.serde.deserialize_function(proto)  # a copy that is ours to take apart
    attributes = {found.name: ir.serde.deserialize_attribute(found) for found in defaults} | dict(
        node.attributes
    )
    for domain, version in function.opset_imports.items():
        op.model.opset_imports.setdefault(domain, version)
    for inner in function.all_nodes():
        inner.version = function.opset_imports.get(inner.domain, version_of(node, op.model))
        _bind(inner, attributes)
    results = iter(_call(op, function.graph, operands(node, len(function.inputs))))
    return [next(results) if name else None for name in wanted]


def inline_branch(op: Builder, node: ir.Node) -> Outputs | None:
    """The rule that replaces an If with the branch that it always takes."""
    branch = op.facts.taken_branch(node)
    return None if branch is None else splice(op, branch)


def splice_copy(op: Builder, graph: ir.Graph, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """As `splice`, but the graph stays whole, and so can be used again."""
    copy = graph.clone(allow_outer_scope_values=True)
    for inner in copy.all_nodes():
        inner.version = version_of(inner, op.model)
    return _call(op, copy, arguments)


def _call(op: Builder, graph: ir.Graph, arguments: Sequence[ir.Value | None]) -> list[ir.Value]:
    """Splice a graph that was copied for one use: its parameters become the arguments, and its names go."""
    passed = dict(zip(graph.inputs, arguments, strict=True))
    for parameter, given in passed.items():
        _redirect(parameter, given)
    weights = list(graph.initializers.values())
    graph.initializers.clear()
    for value in weights:
        value.name = op.editor.fresh(str(value.name))
    for inner in graph.all_nodes():
        inner.name = None
    for inner in graph:
        for value in inner.outputs:
            value.name, value.shape = None if value.name else "", None
        for body in subgraphs(inner):
            for value in list(values(body)):
                value.name = value.name and op.editor.fresh(value.name)
    graph.inputs.clear()
    return [passed.get(value) or value for value in splice(op, graph)]


def splice(op: Builder, graph: ir.Graph) -> list[ir.Value]:
    """Move a graph's nodes to the builder, and return its results."""
    results = list(graph.outputs)
    graph.outputs.clear()
    for value in list(values(graph)):
        if value.name and op.editor.names[value.name] > 1:  # sibling branches may share a name
            op.editor.names[value.name] -= 1
            value.name = op.editor.fresh(value.name)
    graph.initializers.clear()
    moved: dict[ir.Value, ir.Value] = {}
    for node in list(graph):
        graph.remove(node)
        if is_op(node, "If") and (branch := op.facts.taken_branch(node)):
            op.nodes.append(node)
            outputs = splice(op, branch)
        else:
            outputs = list(op.add(node))
        for old, new in zip(node.outputs, outputs, strict=False):
            if new is not old and new is not None:
                if new.name is None:
                    new.name = old.name or None
                moved[old] = new
                _redirect(old, new)
    return [moved.get(value, value) for value in results]


def _redirect(old: ir.Value, new: ir.Value | None) -> None:
    for reader, index in old.uses():
        reader.replace_input_with(index, new)


def _bind(node: ir.Node, attributes: Mapping[str, ir.Attr]) -> None:
    for name, found in list(node.attributes.items()):
        if found.ref_attr_name is not None:
            del node.attributes[name]
            if given := attributes.get(found.ref_attr_name):
                node.attributes[name] = ir.Attr(name, given.type, given.value)


def _standard_body(op: Builder, node: ir.Node) -> tuple[onnx.FunctionProto, list[onnx.AttributeProto]]:
    schema = schema_of(node, op.model)
    if schema is None or not (schema.has_function or schema.has_context_dependent_function):  # type: ignore[attr-defined]
        raise Cannot(NO_EQUIVALENT)
    defaults = [found.default_value for found in schema.attributes.values() if found.default_value.type]
    if schema.has_function:  # type: ignore[attr-defined]
        body = schema.get_function_with_opset_version(min(schema.function_opset_versions))  # type: ignore[attr-defined]
    else:
        call = alone(node)
        call.attribute.extend(found for found in defaults if found.name not in node.attributes)
        types = [(kind or onnx.TypeProto()).SerializeToString() for kind in op.facts.types(node)]
        version = min(schema.context_dependent_function_opset_versions)  # type: ignore[attr-defined]
        build = schema.get_context_dependent_function_with_opset_version  # type: ignore[attr-defined]
        try:
            body = build(version, call.SerializeToString(), types)
        except (RuntimeError, ValueError, onnx.shape_inference.InferenceError):
            body = b""
    if not body:
        raise Cannot("ONNX defines no body for it with these operands")
    return onnx.FunctionProto.FromString(body), defaults
