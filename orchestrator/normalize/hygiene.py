"""Repairs to how a graph is written down. None of them touches what it computes."""

import re

import numpy as np
import onnx_ir as ir

from orchestrator.errors import ModelError, RepairRefused
from orchestrator.graph import files
from orchestrator.normalize.bodies import expand
from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.nodes import attributes, counted, is_op, operands, schema_of, subgraphs, values

_PROTOBUF_LIMIT = (1 << 31) - (1 << 24)  # leaves room for the graph
_WINDOWED = ("Conv", "ConvTranspose", "ConvInteger", "MaxPool", "AveragePool", "LpPool")


def sort_nodes(editor: Editor) -> str | None:
    if _is_sorted(editor.model.graph, set()):
        return None
    try:
        editor.model.graph.sort()
    except ValueError:
        raise ModelError("The model's graph has a cycle, so nothing can run it. Export it again.") from None
    return "put every node after those that it reads"


def _is_sorted(graph: ir.Graph, seen: set[ir.Node]) -> bool:
    for node in graph:
        if not (
            seen.issuperset(node.predecessors()) and all(_is_sorted(body, seen) for body in subgraphs(node))
        ):
            return False
        seen.add(node)
    return True


def unlist_weights(editor: Editor) -> str | None:
    model, inputs = editor.model, editor.model.graph.inputs
    count = sum(value.is_initializer() for value in inputs)
    if not count:
        return None
    inputs[:] = [value for value in inputs if not value.is_initializer()]
    model.ir_version = max(model.ir_version, 4)
    return f"took {counted(count, 'weight')} off the list of inputs"


def inline_functions(editor: Editor) -> str | None:
    functions = editor.model.functions
    if not functions:
        return None
    calls = 0
    for _ in range(len(functions) + 1):  # once for each level of nesting
        done = editor.apply(
            lambda op, node: expand(op, node) if node.op_identifier() in functions else None,
            "inline the model's functions",
        )
        if not done:
            break
        calls += len(done)
    else:
        raise ModelError("A function of the model calls itself, which ONNX forbids. Export it again.")
    domains = {domain for domain, _, _ in functions} - {node.domain for node in editor.nodes()} - {""}
    functions.clear()
    for domain in domains:
        editor.model.opset_imports.pop(domain, None)
    return f"replaced {counted(calls, 'call')} with the function's body"


def drop_unused_opsets(editor: Editor) -> str | None:
    model = editor.model
    used = {node.domain for body in files.bodies(model) for node in body.all_nodes()}
    unused = sorted(model.opset_imports.keys() - used - {""})
    for domain in unused:
        del model.opset_imports[domain]
    return f"dropped the import of {', '.join(unused)}" if unused else None


def plain_names(editor: Editor) -> str | None:
    """Names that are unique, and valid identifiers in C."""
    graph = editor.model.graph
    ports = dict.fromkeys([*graph.inputs, *graph.outputs])
    tensors = [*ports, *(value for value in values(graph) if value.name and value not in ports)]
    count = 0
    for group in (tensors, list(editor.nodes())):
        seen = set()
        for item in group:
            name = item.name or ""
            plain = re.sub(r"^(?=\d|$)", "t", re.sub(r"\W", "_", name, flags=re.ASCII))
            if plain != name or name in seen:
                item.name = editor.fresh(plain)
                count += 1
                if item in ports:
                    editor.renamed[name] = item.name
            seen.add(item.name)
    return f"changed {counted(count, 'name')}" if count else None


def explicit_defaults(editor: Editor) -> str | None:
    count = 0
    for node in editor.nodes():
        if schema := schema_of(node, editor.model):
            protos = [found.default_value for _, found in sorted(schema.attributes.items())]
            defaults = [ir.serde.deserialize_attribute(proto) for proto in protos if proto.type]
            defaults += [ir.AttrInt64s(name, sizes) for name, sizes in _implied(editor, node).items()]
            missing = [found for found in defaults if found.name not in node.attributes.keys() - {""}]
            node.attributes.update(
                {found.name: found for found in missing if found.name in schema.attributes}
            )
            count += sum(found.name in schema.attributes for found in missing)
    return f"wrote out {counted(count, 'attribute')}" if count else None


def _implied(editor: Editor, node: ir.Node) -> dict[str, list[int]]:
    """The defaults that depend on the operands, which a schema gives only in words."""
    if not is_op(node, "Transpose", *_WINDOWED) or node.inputs[-1] is None:
        return {}
    operand = node.inputs[1 if node.op_type.startswith("Conv") else 0]
    shape = None if operand is None else editor.facts[operand].shape
    if node.op_type == "Transpose":
        return {} if not shape else {"perm": list(reversed(range(len(shape))))}
    kernel = node.attributes.get_ints("kernel_shape") or (shape or ())[2:]
    sizes = [size for size in kernel if isinstance(size, int)]
    if not sizes or len(sizes) != len(kernel):
        return {}
    implied = {"kernel_shape": sizes, "strides": [1] * len(sizes), "dilations": [1] * len(sizes)}
    if node.attributes.get_string("auto_pad", "NOTSET") == "NOTSET" and "output_shape" not in node.attributes:
        implied["pads"] = [0, 0] * len(sizes)
    return implied


def fill_empty_inputs(op: Builder, node: ir.Node) -> Outputs | None:
    """An input left out is written as an empty name, which some converters look up like any other."""
    inputs = operands(node)
    if None not in inputs or any(subgraphs(node)) or node.domain != "":
        return None
    while inputs[-1] is None:
        inputs.pop()
    filled = [_stand_in(op, node, index) if value is None else value for index, value in enumerate(inputs)]
    if sum(value is None for value in filled) == node.inputs.count(None):
        return None
    return op.several(node.op_type, len(node.outputs), *filled, **attributes(node))


def _stand_in(op: Builder, node: ir.Node, index: int) -> object:
    """What means the same as leaving the input out, or None if nothing does."""
    x, second, third = operands(node, 3)
    match node.op_type, index:
        case "Resize", _:
            return np.zeros(0, np.float32)
        case "Clip", 1:
            return op.dtype(x).min
        case "Pad", 2:
            return 0
        case "Slice", 3:
            return list(range(op.size(second, 0)))
        case "RNN" | "GRU" | "LSTM", 3:
            return np.zeros((op.size(third, 0), 2 * op.size(third, 1)))
    return None


def embed_weights(editor: Editor) -> str | None:
    model = editor.model
    names = files.weight_files(model)
    if not names:
        return None
    if (size := files.size_of_weights(model)) > _PROTOBUF_LIMIT:
        raise RepairRefused(
            f"Cannot embed {size / 1e9:.1f} GB of weights: an ONNX file holds 2 GiB at most. "
            "Choose a toolchain that reads external weights."
        )
    files.embed(model)
    return f"moved the weights from {counted(len(names), 'file')} into the model"
