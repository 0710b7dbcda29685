"""The types and shapes of one node's results, from those of its operands."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import onnx_ir as ir
from onnx.defs import OpSchema

from orchestrator.normalize.evaluate import Array, alone
from orchestrator.normalize.nodes import attribute, find_schema, is_op

Shape = tuple[int | str | None, ...]
_REJECTIONS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError)


@dataclass(frozen=True, eq=False)
class Fact:
    type: ir.TypeProtocol | None = None
    shape: Shape | None = None
    constant: bool = False
    # The contents of a small constant, or of a shape: an array of objects if that has open dimensions.
    data: Array | None = None

    @property
    def dtype(self) -> ir.DataType | None:
        return self.type.dtype if isinstance(self.type, ir.TensorType) else None

    @property
    def size(self) -> int | None:
        """The number of elements, if every dimension is known."""
        sizes = [size for size in self.shape or () if isinstance(size, int)]
        return math.prod(sizes) if self.shape is not None and len(sizes) == len(self.shape) else None

    def type_proto(self) -> onnx.TypeProto:
        if self.dtype is not None:
            return onnx.helper.make_tensor_type_proto(self.dtype, self.shape)
        return onnx.TypeProto() if self.type is None else ir.serde.serialize_type(self.type)

    def rank_only(self) -> "Fact":
        return Fact(self.type, None if self.shape is None else (None,) * len(self.shape))


def declared(value: ir.Value) -> Fact:
    """What the file says. Exporters write an open dimension as a name, as nothing, as "?" or as -1."""
    if value.shape is None:
        return Fact(value.type)
    sizes = (size if isinstance(size, int) else size.value for size in value.shape)
    return Fact(
        value.type, tuple(None if size == "?" or str(size).startswith("-") else size for size in sizes)
    )


def infer(
    node: ir.Node, schema: OpSchema, given: Sequence[Fact | None], opsets: Mapping[str, int]
) -> list[Fact]:
    if attribute(node, "ceil_mode") and node.domain == "":
        # Runtimes always left out a last window that starts in the padding. Inference does since opset 22.
        schema = find_schema(node.op_type, 22) or schema
    try:
        types = _ask_onnx(node, schema, given, opsets)
    except _REJECTIONS:
        return [_same_type(schema, index, given) for index in range(len(node.outputs))]
    found = [_from_proto(types.get(f"out{index}")) for index in range(len(node.outputs))]
    if is_op(node, "Reshape", "Expand", "ConstantOfShape") and given[0] and given[-1]:
        found[0] = _shaped_by(node, found[0], given[0], given[-1])
    return found


def complaint(
    node: ir.Node, schema: OpSchema, given: Sequence[Fact | None], opsets: Mapping[str, int]
) -> str | None:
    """What ONNX finds wrong with the node."""
    try:
        _ask_onnx(node, schema, given, opsets)
    except _REJECTIONS as error:
        return " ".join(str(error).split())
    return None


def _ask_onnx(
    node: ir.Node, schema: OpSchema, given: Sequence[Fact | None], opsets: Mapping[str, int]
) -> dict[str, onnx.TypeProto]:
    facts = {f"in{index}": fact for index, fact in enumerate(given) if fact}
    data = {
        name: onnx.numpy_helper.from_array(fact.data)
        for name, fact in facts.items()
        if fact.constant and fact.data is not None
    }
    types = {name: fact.type_proto() for name, fact in facts.items()}
    imports = [onnx.helper.make_opsetid(*pair) for pair in opsets.items()]
    return onnx.shape_inference.infer_node_outputs(schema, alone(node), types, data, opset_imports=imports)


def _from_proto(proto: onnx.TypeProto | None) -> Fact:
    if proto is None or (proto.HasField("tensor_type") and not proto.tensor_type.elem_type):
        return Fact()
    kind = ir.serde.deserialize_type_proto_for_type(proto)
    shape = ir.serde.deserialize_type_proto_for_shape(proto) if proto.HasField("tensor_type") else None
    return declared(ir.Value(type=kind, shape=shape))


def _same_type(schema: OpSchema, index: int, given: Sequence[Fact | None]) -> Fact:
    """Where inference fails, an output still has the type of the input that shares its type variable."""
    variable = schema.outputs[min(index, len(schema.outputs) - 1)].type_str
    alike = (fact for formal, fact in zip(schema.inputs, given, strict=False) if formal.type_str == variable)
    return next((Fact(fact.type) for fact in alike if fact), Fact())


def _shaped_by(node: ir.Node, found: Fact, source: Fact, target: Fact) -> Fact:
    """ONNX makes no use of a target shape that is known only in part."""
    if target.constant or target.shape is None or target.size is None:
        return found
    sizes: list[Any] = [None] * target.size if target.data is None else list(target.data.flat)
    if node.op_type == "Expand":
        if source.shape is None:
            return found
        rank = max(len(sizes), len(source.shape))
        pairs = zip(*([1] * (rank - len(each)) + list(each) for each in (source.shape, sizes)), strict=True)
        return Fact(found.type, tuple(_broadcast(*pair) for pair in pairs))
    return Fact(found.type, tuple(None if size in (0, -1) else size for size in sizes))


def _broadcast(first: int | str | None, second: int | str | None) -> int | str | None:
    others = {first, second} - {1} or {1}
    return (
        others.pop() if len(others) == 1 else next((size for size in others if isinstance(size, int)), None)
    )
