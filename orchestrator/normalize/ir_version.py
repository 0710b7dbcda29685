"""The IR version: the edition of the file format, which old readers check before anything else."""

from collections.abc import Iterator
from typing import Any

import onnx
import onnx_ir as ir

from orchestrator.errors import RepairRefused
from orchestrator.graph import files
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.hygiene import unlist_weights
from orchestrator.normalize.nodes import counted, label, values

# Element types are numbered in the order of their arrival: the first of each IR version, newest first.
_FIRST_TYPES = ((27, 14), (25, 13), (24, 12), (23, 11), (21, 10), (17, 9), (16, 4))


def lower_ir(editor: Editor, highest: int | None) -> str | None:
    model = editor.model
    was = model.ir_version
    if highest is None or was <= highest:
        return None
    if not 3 <= highest <= onnx.IR_VERSION:
        raise RepairRefused(f"Cannot lower the model to IR {highest}: the oldest with opsets is IR 3.")
    if blockers := [f"\n  {what} needs IR {needed}" for what, needed in _needs(editor) if needed > highest]:
        raise RepairRefused(
            f"Cannot lower IR {was} to {highest}:{''.join(blockers)}\n"
            "Export the model without these, or choose a newer toolchain."
        )
    model.ir_version = highest
    if highest < 4:
        listed = model.graph.initializers.values()
        model.graph.inputs.extend([value for value in listed if not value.is_graph_input()])
    if highest < 10:
        holders: list[Any] = [*editor.nodes(), *values(model.graph), *model.graphs(), *files.tensors(model)]
        for holder in holders:
            holder.metadata_props.clear()
    return f"lowered IR {was} to {highest}"


def admit_new_weights(editor: Editor) -> str | None:
    """IR 3 wants every weight listed as an input, which bodies cannot do and converters misread."""
    model = editor.model
    weights = [value for graph in model.graphs() for value in graph.initializers.values()]
    if model.ir_version >= 4 or all(value.is_graph_input() for value in weights):
        return None
    unlist_weights(editor)
    model.ir_version = 4
    return f"raised IR 3 to 4, so that {counted(len(weights), 'weight')} need not be inputs"


def _needs(editor: Editor) -> Iterator[tuple[str, int]]:
    model = editor.model
    for value in values(model.graph):
        node = value.producer()
        what = f"the tensor '{value.name}'" if node is None else label(node)
        kind = value.type if value.const_value is None else ir.TensorType(value.const_value.dtype)
        if node is not None and _sets_type(node):
            kind = editor.facts[value].type
        if isinstance(kind, ir.TensorType):
            since = next((version for first, version in _FIRST_TYPES if kind.dtype >= first), 3)
            yield f"{what}, of type {kind.dtype.name},", since
        elif kind is not None:
            yield f"{what}, which is no plain tensor,", 8 if isinstance(kind, ir.OptionalType) else 3
    for graph in model.graph.subgraphs():
        if graph.initializers:
            yield f"the body '{graph.name}', which has weights of its own,", 4
    for node in editor.nodes():
        if node.device_configurations:
            yield f"{label(node)}, which is spread over devices,", 11


def _sets_type(node: ir.Node) -> bool:
    named = any(name in node.attributes for name in ("to", "dtype", "output_dtype", "value"))
    return named or node.op_type == "Optional"
