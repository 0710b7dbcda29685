"""The fp16 forms of a graph. Each changes the model in place."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.nodes import formal, is_op, operands, schema_of, subgraphs, type_name
from orchestrator.precision.study import key

HALF, SINGLE = ir.DataType.FLOAT16, ir.DataType.FLOAT
LINEAR = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# They make a tensor of a type that an attribute gives.
_TYPED_BY_ATTRIBUTE = ("Cast", "Constant", "ConstantOfShape", "EyeLike", "DequantizeLinear", "QuantizeLinear")


def halvable(editor: Editor) -> Iterator[ir.Node]:
    """The nodes that compute on fp32 data and could on fp16. Arithmetic on sizes must stay exact."""
    graph = editor.model.graph
    live = {value for value in graph.inputs if not value.is_initializer()}
    for node in list(graph):
        if not is_op(node, "Shape", "Size") and not live.isdisjoint(node.inputs):
            live.update(node.outputs)
            if _slots(editor, node) and not is_op(node, *_TYPED_BY_ATTRIBUTE) and not any(subgraphs(node)):
                yield node
        elif any(subgraphs(node)):
            live.update(node.outputs)


def retype(model: ir.Model, layers: Collection[str]) -> None:
    """Real fp16 tensors, for a converter that follows the graph's types. Inputs and outputs stay fp32."""
    editor = Editor(model)
    nodes, singles = _chosen(editor, layers)
    twins: dict[ir.Value, ir.Value] = {}
    for node, slots in nodes.items():
        for index in slots:
            value = operands(node)[index]
            if value not in twins:
                twins[value] = _halved(editor, value, node)
            node.replace_input_with(index, twins[value])
        for value in filter(singles.__contains__, node.outputs):
            single = _cast_after(editor, value, SINGLE)
            single.name, value.name = value.name, single.name  # callers know an output by its name
            single.shape, value.type = value.shape, ir.TensorType(HALF)
            twins[single] = value
    editor.sweep()
    model.ir_version = max(model.ir_version, 4)


def simulate(model: ir.Model, layers: Collection[str], *, arithmetic: bool) -> None:
    """Rounded weights and results in an fp32 graph, since onnxruntime computes fp16 nodes in fp32."""
    editor = Editor(model)
    nodes, singles = _chosen(editor, layers)
    for node, slots in nodes.items():
        for index in slots:
            value = operands(node)[index]
            if (tensor := ir.convenience.get_const_tensor(value)) is not None:
                node.replace_input_with(index, _stored(editor, value, tensor, SINGLE))
        for value in filter(singles.__contains__, node.outputs) if arithmetic else ():
            single = _cast_after(editor, _cast_after(editor, value, HALF), SINGLE)
            single.name, value.name = value.name, single.name
    editor.sweep()
    model.ir_version = max(model.ir_version, 4)


def split_weights(model: ir.Model, kept: Collection[str]) -> None:
    """For a converter that halves every weight: a layer's become the sum of two that fp16 holds exactly."""

    def rule(op: Builder, node: ir.Node) -> Outputs | None:
        if key(node) not in kept or not has_parts(node):
            return None
        x, weights, *bias = _input_first(node)
        assert weights
        rest = op.array(weights)
        results: list[ir.Value] = []
        while len(results) < 2 and (peak := float(np.abs(rest[np.isfinite(rest)]).max(initial=0))):
            # The factor goes on the input, since a converter would fold one on the output back in.
            factor = 2.0 ** math.floor(math.log2(peak))
            part = _cut_to_half(rest / factor)
            results.append(op.like(node, _scaled(op, x, factor), part, *([] if results else bias)))
            rest = np.nan_to_num(rest, posinf=0, neginf=0) - np.nan_to_num(part, posinf=0, neginf=0) * factor
        return op.Add(*results) if results[1:] else results[0] if results else None

    Editor(model).apply(rule, "keep these layers' weights exact")
    model.ir_version = max(model.ir_version, 4)


def _cut_to_half(array: np.ndarray) -> np.ndarray:
    """Towards zero: rounded up, the lowest float32 of an attention mask would become infinite."""
    half = np.asarray(array, np.float16)
    return np.where(np.abs(half) > np.abs(array), np.nextafter(half, np.float16(0)), half).astype(np.float32)


def has_parts(node: ir.Node) -> bool:
    weights = _input_first(node)[1] if is_op(node, *LINEAR, "Mul") else None
    return weights is not None and ir.convenience.get_const_tensor(weights) is not None


def _input_first(node: ir.Node) -> Sequence[ir.Value | None]:
    is_reversed = is_op(node, "Mul") and ir.convenience.get_const_tensor(operands(node)[0]) is not None
    return node.inputs[::-1] if is_reversed else node.inputs


def _scaled(op: Builder, value: ir.Value | None, factor: float) -> ir.Value | None:
    """In steps that fp16 holds too."""
    while factor != 1:
        step = min(max(factor, 2.0**-14), 2.0**15)
        value, factor = op.Mul(value, step), factor / step
    return value


def _chosen(editor: Editor, layers: Collection[str]) -> tuple[dict[ir.Node, list[int]], set[ir.Value]]:
    """The nodes with their fp32 inputs, and their fp32 results, as they are before any change."""
    nodes = {node: _slots(editor, node) for node in halvable(editor) if key(node) in layers}
    return nodes, {it for node in nodes for it in node.outputs if editor.facts[it].dtype == SINGLE}


def _slots(editor: Editor, node: ir.Node) -> list[int]:
    """The node's fp32 inputs that its operator lets be fp16. Empty if its results could not follow."""
    schema = schema_of(node, editor.model) if node.domain == "" else None
    if schema is None or any(editor.facts[value].dtype is None for value in node.outputs if value.name):
        return []

    def singles(values: Sequence[ir.Value | None]) -> list[int]:
        return [index for index, value in enumerate(values) if value and editor.facts[value].dtype == SINGLE]

    slots = [index for index in singles(node.inputs) if type_name(HALF) in formal(schema.inputs, index).types]
    halved = {formal(schema.inputs, index).type_str for index in slots}
    return (
        slots
        if all(formal(schema.outputs, index).type_str in halved for index in singles(node.outputs))
        else []
    )


def _halved(editor: Editor, value: ir.Value, reader: ir.Node) -> ir.Value:
    if (tensor := ir.convenience.get_const_tensor(value)) is not None:
        return _stored(editor, value, tensor, HALF)
    editor.model.graph.insert_before(reader, cast := _cast(editor, value, HALF))
    return cast.outputs[0]


def _stored(editor: Editor, value: ir.Value, tensor: ir.TensorProtocol, dtype: ir.DataType) -> ir.Value:
    """The weights rounded to fp16, which happens only as they are saved."""

    def rounded() -> ir.TensorProtocol:
        with np.errstate(over="ignore"):
            return ir.Tensor(tensor.numpy().astype(np.float16).astype(dtype.numpy()))

    stored = Builder(editor).weight(ir.LazyTensor(rounded, dtype, ir.Shape(tensor.shape.numpy())))
    stored.name = editor.fresh(f"{value.name}_fp16")
    editor.model.graph.register_initializer(stored)
    return stored


def _cast_after(editor: Editor, value: ir.Value, dtype: ir.DataType) -> ir.Value:
    """All that read the value read the cast in its place."""
    cast, producer = _cast(editor, None, dtype), value.producer()
    assert producer
    value.replace_all_uses_with(cast.outputs[0], replace_graph_outputs=True)
    cast.replace_input_with(0, value)
    editor.model.graph.insert_after(producer, cast)
    return cast.outputs[0]


def _cast(editor: Editor, value: ir.Value | None, dtype: ir.DataType) -> ir.Node:
    cast = ir.node("Cast", [value], {"to": int(dtype)}, name=editor.fresh("precision_cast"))
    cast.outputs[0].name, cast.outputs[0].dtype = editor.fresh("precision"), dtype
    return cast
