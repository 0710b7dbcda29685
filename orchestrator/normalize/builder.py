"""What a node rule builds with. docs/repairs.md shows how to write one."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike
from onnx.defs import OpSchema

from orchestrator.normalize.evaluate import Array
from orchestrator.normalize.inference import Shape
from orchestrator.normalize.nodes import NEWEST_OPSET, Cannot, attributes, find_schema, formal, type_name

if TYPE_CHECKING:
    from orchestrator.normalize.editor import Editor

# One value for each of the node's outputs. Those at the end that nothing reads may be left out.
Outputs = ir.Value | Sequence[ir.Value | None]
# Returns None to leave the node alone, and raises Cannot to refuse it.
Rule = Callable[["Builder", ir.Node], Outputs | None]

END = np.iinfo(np.int64).max
# Elements. Folding more would swell the file, or hold the weights of a large model in memory.
LARGEST_FOLDED = 1 << 22


class Builder:
    """`op.Add(x, 1)` makes a node at the model's opset and returns its output.

    A keyword becomes an attribute or an input, whichever the opset wants: `op.Squeeze(x, axes=[0])`. Plain
    numbers take the type of the operands beside them. Constant results are computed on the spot, and
    an operator that the opset or the toolchain lacks is itself rewritten. Nothing enters the graph until
    the rule has returned.
    """

    def __init__(self, editor: "Editor") -> None:
        self.editor = editor
        self.model = editor.model
        self.facts = editor.facts
        self.opset = editor.opset
        self.nodes: list[ir.Node] = []
        self.decomposing: set[str] = set()

    def __getattr__(self, op_type: str) -> Callable[..., ir.Value]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *inputs, **keywords: self.several(op_type, 1, *inputs, **keywords)[0]

    def several(self, op_type: str, count: int, /, *inputs: Any, **keywords: Any) -> Sequence[ir.Value]:
        """A node with `count` outputs."""
        return self.add(self.make(op_type, count, *inputs, **keywords))

    def like(self, node: ir.Node, /, *inputs: Any, **changes: Any) -> ir.Value:
        """The node's operator and attributes on other inputs. A change to None drops that attribute."""
        return self.several(node.op_type, 1, *inputs, **attributes(node) | changes)[0]

    def make(self, op_type: str, count: int, /, *inputs: Any, **keywords: Any) -> ir.Node:
        """A node that is not yet added."""
        keywords = {name: given for name, given in keywords.items() if given is not None}
        schema = _first_schema(op_type, self.opset, frozenset(keywords))
        names = [parameter.name for parameter in schema.inputs]
        slots: list[Any] = [*inputs, *[None] * (len(names) - len(inputs))]
        settings = []
        for name, given in keywords.items():
            if name in schema.attributes:
                settings.append(self._attribute(schema, name, given))
            else:
                slots[names.index(name)] = given
        while slots and slots[-1] is None:
            slots.pop()
        operands = [self._operand(schema, slots, index) for index in range(len(slots))]
        version = max(self.opset, schema.since_version)
        return ir.Node("", op_type, operands, settings, num_outputs=count, version=version)

    def add(self, node: ir.Node) -> Sequence[ir.Value]:
        """Add a node of any opset, which its `version` gives."""
        self.nodes.append(node)
        known = [self.facts[value] for value in node.outputs]
        if node.name is None and all(fact.constant and (fact.size or 0) <= LARGEST_FOLDED for fact in known):
            with contextlib.suppress(Cannot):
                return [self.constant(self.array(value)) for value in node.outputs]
        outputs = self.editor.fit(self, node)
        if outputs is None:
            return node.outputs
        return [outputs] if isinstance(outputs, ir.Value) else outputs  # type: ignore[return-value]

    def constant(self, data: ArrayLike, dtype: ir.DataType | None = None) -> ir.Value:
        array = np.asarray(data, None if dtype is None else dtype.numpy())
        return self.weight(ir.tensor(np.array(array, order="C")))

    def weight(self, tensor: ir.TensorProtocol) -> ir.Value:
        return ir.Value(
            const_value=tensor, type=ir.TensorType(tensor.dtype), shape=ir.Shape(tensor.shape.numpy())
        )

    def cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        return value if self.facts[value].dtype == dtype else self.Cast(value, to=dtype)

    # What is known of a tensor. Each raises Cannot if the answer is not known.

    def array(self, value: ir.Value) -> Array:
        return self.facts.array(value)

    def ints(self, value: ir.Value) -> list[int]:
        return [int(item) for item in self.array(value).flat]

    def dtype(self, value: ir.Value) -> ir.DataType:
        if (dtype := self.facts[value].dtype) is None:
            raise Cannot(f"the element type of {_called(value)} is unknown")
        return dtype

    def shape(self, value: ir.Value) -> Shape:
        if (shape := self.facts[value].shape) is None:
            raise Cannot(f"the rank of {_called(value)} is unknown")
        return shape

    def rank(self, value: ir.Value) -> int:
        return len(self.shape(value))

    def size(self, value: ir.Value, axis: int) -> int:
        size = self.shape(value)[axis]
        if not isinstance(size, int):
            raise Cannot(f"dimension {axis} of {_called(value)} is open; pin the input shapes")
        return size

    def sizes(self, value: ir.Value) -> list[int]:
        return [self.size(value, axis) for axis in range(self.rank(value))]

    def positive(self, value: ir.Value, axis: int) -> int:
        """Opsets before 11, and many converters, cannot count axes from the end."""
        return axis + self.rank(value) if axis < 0 and self.facts[value].shape is not None else axis

    def axes_from(self, value: ir.Value, axis: int) -> list[int]:
        axis = self.positive(value, axis)
        return list(range(axis, 0 if axis < 0 else self.rank(value)))

    # Shapes as tensors: constants where the sizes are known, and computed in the graph where they are open.

    def dims(self, value: ir.Value, start: int = 0, end: int = END) -> ir.Value:
        return self.Slice(self.Shape(value), starts=[start], ends=[end])

    def dim(self, value: ir.Value, axis: int) -> ir.Value:
        return self.Gather(self.Shape(value), axis)

    def vector(self, *parts: ir.Value | int) -> ir.Value:
        """Numbers, scalars and vectors joined into one INT64 vector."""
        pieces = [part if isinstance(part, ir.Value) else self.constant([part]) for part in parts]
        pieces = [self.Unsqueeze(part, axes=[0]) if self.facts[part].shape == () else part for part in pieces]
        pieces = [part for part in pieces if self.facts[part].size != 0] or pieces[:1]
        if not pieces:
            return self.constant([], ir.DataType.INT64)
        return self.Concat(*pieces, axis=0) if len(pieces) > 1 else pieces[0]

    def reshape_to(self, value: ir.Value, shape: Shape) -> ir.Value:
        sizes = [size if isinstance(size, int) else -1 for size in shape]
        if sizes.count(-1) > 1 or 0 in sizes:
            raise Cannot("more than one dimension of its result is open; pin the input shapes")
        return self.Reshape(value, sizes)

    def reshape_like(self, value: ir.Value, other: ir.Value) -> ir.Value:
        with contextlib.suppress(Cannot):
            return self.reshape_to(value, self.shape(other))
        return self.Reshape(value, self.Shape(other))

    def along(self, value: ir.Value, axis: int, matrix: Array) -> ir.Value:
        """Multiply every vector along the axis by the matrix."""
        order = list(range(self.rank(value)))
        order[axis], order[-1] = order[-1], order[axis]
        return self.transpose(self.MatMul(self.transpose(value, order), matrix), order)

    def stack(self, values: Sequence[ir.Value], axis: int) -> ir.Value:
        parts = [self.Unsqueeze(value, axes=[axis]) for value in values]
        return self.Concat(*parts, axis=axis) if len(parts) > 1 else parts[0]

    def transpose(self, value: ir.Value, order: Sequence[int]) -> ir.Value:
        return value if list(order) == sorted(order) else self.Transpose(value, perm=list(order))

    def _attribute(self, schema: OpSchema, name: str, given: Any) -> ir.Attr:
        kind = ir.AttributeType(int(schema.attributes[name].type))  # type: ignore[call-overload]
        if isinstance(given, ir.Value):
            given = self.array(given)
        if kind in (ir.AttributeType.INT, ir.AttributeType.FLOAT):
            number = np.asarray(given).item()
            given = int(number) if kind == ir.AttributeType.INT else float(number)
        elif kind in (ir.AttributeType.INTS, ir.AttributeType.FLOATS):
            given = np.asarray(given, np.int64 if kind == ir.AttributeType.INTS else float).ravel().tolist()
        elif isinstance(given, np.ndarray):
            given = ir.tensor(given)
        return ir.Attr(name, kind, given)

    def _operand(self, schema: OpSchema, slots: Sequence[Any], index: int) -> ir.Value | None:
        given = slots[index]
        if given is None or isinstance(given, ir.Value):
            return given
        parameter = formal(schema.inputs, index)
        for position, other in enumerate(slots):
            if isinstance(other, ir.Value) and formal(schema.inputs, position).type_str == parameter.type_str:
                return self.constant(given, self.dtype(other))
        if isinstance(given, np.ndarray | np.generic):
            return self.constant(given)
        whole = np.asarray(given).dtype.kind == "i" and type_name(ir.DataType.INT64) in parameter.types
        floats = type_name(ir.DataType.FLOAT) in parameter.types and not whole
        return self.constant(given, ir.DataType.FLOAT if floats else ir.DataType.INT64)


@functools.cache
def _first_schema(op_type: str, opset: int, keywords: frozenset[str]) -> OpSchema:
    """The operator at this opset or, if it or a keyword came later, at the first one that has them."""
    for version in range(opset, NEWEST_OPSET + 1):
        schema = find_schema(op_type, version)
        if schema and keywords <= {*schema.attributes, *(parameter.name for parameter in schema.inputs)}:
            return schema
    raise Cannot(f"opset {opset} has no {op_type} that takes {', '.join(sorted(keywords)) or 'it'}")


def _called(value: ir.Value) -> str:
    return f"'{value.name}'" if value.name else "an intermediate tensor"
