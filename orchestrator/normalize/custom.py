"""Cutting a graph at its custom operators, so that onnxruntime can run all that lies around them."""

from collections import Counter

import onnx_ir as ir

from orchestrator.errors import ModelError
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.evaluate import session_for
from orchestrator.normalize.facts import stored
from orchestrator.normalize.folding import inline_known_branches
from orchestrator.normalize.hygiene import inline_functions, sort_nodes
from orchestrator.normalize.inference import Fact
from orchestrator.normalize.nodes import Cannot, detach, is_used, label, schema_of, subgraphs


def custom_nodes(editor: Editor) -> list[ir.Node]:
    """The nodes that neither ONNX, the model's own functions nor onnxruntime define."""
    return [node for node in editor.nodes() if _is_custom(editor, node)]


def cut(model: ir.Model) -> list[str]:
    """Remove the custom nodes: what they read becomes an output, and what they wrote an input.

    The new ports are named by the node's type and turn, so a model and its repaired form get the same ones.
    A custom node in a body takes the whole If or Loop with it. Returns the labels of the nodes removed.
    """
    editor, graph = Editor(model), model.graph
    for prepare in (sort_nodes, inline_functions, inline_known_branches, Editor.sweep):
        prepare(editor)
    custom, turns, removed = set(custom_nodes(editor)), Counter[str](), []
    for node in list(graph):
        if custom.isdisjoint([node, *(inner for body in subgraphs(node) for inner in body.all_nodes())]):
            continue
        stem = f"{node.op_type}#{turns[node.op_type]}"
        turns[node.op_type] += 1
        for index, value in enumerate(node.inputs):
            if value is not None and stored(value) is None and (fact := editor.facts[value]).dtype:
                result = ir.Value(name=f"{stem} input {index}", type=fact.type)
                node.prepend(ir.node("Identity", [value], outputs=[result], name=result.name))
                graph.outputs.append(result)
        for index, value in enumerate(node.outputs):
            if is_used(value):
                fact = _likely(editor, node, value)
                source = ir.Value(
                    name=f"{stem} output {index}", type=fact.type, shape=ir.Shape(fact.shape or ())
                )
                graph.inputs.append(source)
                graph.outputs[:] = [output for output in graph.outputs if output is not value]
                value.replace_all_uses_with(source)
        removed.append(label(node))
        detach(node)
    return removed


def _likely(editor: Editor, node: ir.Node, value: ir.Value) -> Fact:
    """What the file says of a custom result. Failing that, any will do with which the rest can run."""
    fact = editor.facts[value]
    first = next((editor.facts[given] for given in node.inputs if given is not None), Fact())
    fact = Fact(fact.type or first.type, first.shape if fact.shape is None else fact.shape)
    if fact.dtype is None or fact.shape is None:
        raise ModelError(f"the file gives no type and shape for '{value.name}', the result of {label(node)}")
    return fact


def _is_custom(editor: Editor, node: ir.Node) -> bool:
    if schema_of(node, editor.model) or node.op_identifier() in editor.model.functions:
        return False
    try:
        session_for(node, editor.facts.types(node), editor.facts.opsets(node))
    except Cannot:
        return True
    return False
