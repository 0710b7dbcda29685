"""The part of a model whose numbers change smoothly, where errors can be measured and compared."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from orchestrator.graph import files
from orchestrator.normalize.builder import Builder
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.facts import Facts
from orchestrator.normalize.nodes import is_op, schema_of, subgraphs
from orchestrator.samples.generate import Sample
from orchestrator.verify.reference import Runner

# A rounding error before one of these changes the order or the number of its results.
_SELECTING = ("NonMaxSuppression", "NonZero", "TopK", "ArgMax", "ArgMin")


Range = tuple[float, float]  # the lowest and the highest value of a tensor


def key(node: ir.Node) -> str:
    """Nodes need no names, so each goes by its first result, which is the same in every copy of the graph."""
    return next(filter(None, (value.name for value in node.outputs)))


def reads(node: ir.Node) -> Iterator[ir.Value]:
    for reader in (node, *(inner for body in subgraphs(node) for inner in body.all_nodes())):
        yield from filter(None, reader.inputs)


def smooth_part(model: ir.Model) -> ir.Model:
    """A copy that ends where a detector picks its boxes, or a custom operator begins."""
    part = model.clone()
    facts, graph = Facts(part), part.graph
    live = {value for value in graph.inputs if not value.is_initializer()}
    beyond: set[ir.Value] = set()
    ends: list[ir.Value] = []
    for node in graph:
        if live.isdisjoint(reads(node)) or is_op(node, "Shape", "Size"):
            continue
        live.update(node.outputs)
        selects = is_op(node, *_SELECTING) and any(
            facts[value].dtype == ir.DataType.FLOAT for value in reads(node)
        )
        is_custom = schema_of(node, part) is None and node.domain != "com.microsoft"
        if selects or is_custom or not beyond.isdisjoint(reads(node)):
            ends += [value for value in reads(node) if value in live and value not in beyond]
            beyond.update(node.outputs)
    ends += [value for value in graph.outputs if value not in beyond]
    graph.outputs[:] = [value for value in dict.fromkeys(ends) if value.producer()]
    for value in graph.outputs:
        value.type = value.type or ir.TensorType(facts[value].dtype or ir.DataType.FLOAT)
    RemoveUnusedNodesPass()(part)
    return part


def runner(model: ir.Model, folder: Path) -> Runner:
    files.save(model, folder / "study.onnx")
    return Runner(folder / "study.onnx", "the model at reduced precision")


def measure_ranges(model: ir.Model, samples: Iterable[Sample], folder: Path) -> dict[str, Range]:
    """Of every float tensor that is not stored. The graph reduces each at once, so none is held."""
    probe = model.clone()
    editor, graph = Editor(probe), probe.graph
    tensors = [
        *graph.inputs,
        *(value for node in graph if not is_op(node, "Constant") for value in node.outputs),
    ]
    floats = [
        it
        for it in tensors
        if it.name and not it.is_initializer() and editor.facts[it].dtype == ir.DataType.FLOAT
    ]
    graph.outputs.clear()
    for value in floats:
        # A zero makes an empty tensor bearable, and a quantized range must hold zero anyway.
        zero, flat = _constant(editor, np.zeros(1, np.float32)), _constant(editor, np.array([-1]))
        padded = _append(editor, "Concat", _append(editor, "Reshape", value, flat), zero, axis=0)
        low, high = (_append(editor, op_type, padded) for op_type in ("ReduceMin", "ReduceMax"))
        graph.outputs.append(_append(editor, "Concat", low, high, axis=0))
    if not floats:
        return {}
    probe.ir_version = max(probe.ir_version, 4)
    bounds = np.array([list(answer.values()) for answer in map(runner(probe, folder), samples)])
    bounds = np.where(np.isfinite(bounds), bounds, 0)
    return {
        str(value.name): (float(it.min()), float(it.max()))
        for value, it in zip(floats, bounds.swapaxes(0, 1), strict=True)
    }


def _constant(editor: Editor, array: np.ndarray) -> ir.Value:
    value = Builder(editor).constant(array)
    value.name = editor.fresh("range")
    editor.model.graph.register_initializer(value)
    return value


def _append(editor: Editor, op_type: str, *inputs: ir.Value, **attributes: int) -> ir.Value:
    node = ir.node(op_type, inputs, attributes, graph=editor.model.graph)
    node.outputs[0].name, node.outputs[0].dtype = editor.fresh("range"), ir.DataType.FLOAT
    return node.outputs[0]
