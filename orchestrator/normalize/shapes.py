"""Pinning and freezing inputs, and writing down the shapes that follow."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from orchestrator.errors import UsageError, suggest
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.evaluate import Array
from orchestrator.normalize.inference import Fact, declared
from orchestrator.normalize.nodes import counted, schema_of


def pin(editor: Editor, shapes: Mapping[str, tuple[int, ...]]) -> str | None:
    pinned = []
    for name, sizes in shapes.items():
        value = _input(editor.model, name)
        was = declared(value).shape
        if was is not None and len(was) != len(sizes):
            raise UsageError(f"The input '{name}' has {len(was)} dimensions, but its shape has {len(sizes)}.")
        if was == tuple(sizes):
            continue
        if any(isinstance(old, int) and old != new for old, new in zip(was or (), sizes, strict=False)):
            _forget_sizes(editor)
        value.shape = ir.Shape(sizes)
        pinned.append(f"{name} to {list(sizes)}")
    if not pinned:
        return None
    editor.refresh()
    return f"pinned {', '.join(pinned)}"


def freeze(editor: Editor, frozen: Mapping[str, Array]) -> str | None:
    graph = editor.model.graph
    for name, given in frozen.items():
        value = _input(editor.model, name)
        given = np.asarray(given)
        array = given.astype(value.dtype.numpy()) if value.dtype and given.dtype.kind in "fiub" else given
        if array.dtype.kind in "OU" or (array.dtype.kind in "iub" and not np.array_equal(array, given)):
            raise UsageError(f"The input '{name}' is {value.dtype}, so it cannot be {given}.")
        graph.inputs.remove(value)
        value.const_value, value.shape = ir.tensor(array.copy()), ir.Shape(array.shape)
        graph.register_initializer(value)
    if not frozen:
        return None
    editor.refresh()
    return f"made a constant of {', '.join(frozen)}"


def write_shapes(editor: Editor) -> str | None:
    """Declare for every tensor what inference finds, in place of what the file said."""
    editor.refresh()  # so that the result depends on the graph alone, not on the rewrites that led to it
    graph = editor.model.graph
    found = {value: editor.facts[value] for node in editor.nodes() for value in node.outputs if value.name}
    found |= {value: declared(value) for value in graph.inputs}  # turns -1 into an open dimension
    changed = 0
    for value, fact in found.items():
        if fact.dtype is None:
            continue
        shape = _output_shape(value, fact) if value.is_graph_output() else fact.shape
        before = (value.type, value.shape)
        value.type, value.shape = fact.type, None if shape is None else ir.Shape(shape)
        changed += before != (value.type, value.shape)
    return f"inferred {counted(changed, 'shape')} anew" if changed else None


def _output_shape(value: ir.Value, fact: Fact) -> tuple[int | str | None, ...] | None:
    """An output keeps the names of its open dimensions, and the sizes that inference cannot find."""
    said = declared(value).shape
    if said is None or fact.shape is None or len(said) != len(fact.shape):
        return said if fact.shape is None else fact.shape
    return tuple(
        old if new is None or (isinstance(old, str) and isinstance(new, str)) else new
        for old, new in zip(said, fact.shape, strict=True)
    )


def _forget_sizes(editor: Editor) -> None:
    """The file's shapes were made for another input size."""
    for node in editor.nodes():
        for value in node.outputs:
            if value.shape is not None and (value.is_graph_output() or schema_of(node, editor.model) is None):
                value.shape = ir.Shape([None] * len(value.shape))


def _input(model: ir.Model, name: str) -> ir.Value:
    inputs = {str(value.name): value for value in model.graph.inputs if not value.is_initializer()}
    if name not in inputs:
        raise UsageError(f"The model has no input '{name}'. {suggest(name, inputs)}")
    return inputs[name]
