"""What is known of each tensor before the model runs: type, shape and, for constants, contents.

Facts are worked out on demand from the graph's inputs. They are kept apart from the shapes that the file
declares, since those are often stale and a rewrite that trusted them would be wrong.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from orchestrator.normalize.evaluate import MOVES, Array, alone, evaluate, session_for
from orchestrator.normalize.inference import Fact, declared, infer
from orchestrator.normalize.nodes import (
    Cannot,
    attribute,
    formal,
    is_op,
    schema_of,
    subgraphs,
    values,
    version_of,
)

# Constants of up to this many elements are computed at once, because shapes may depend on them.
SMALL = 256
# Never constant: random numbers, and quantized weights, which must stay quantized.
_LIVE = {"Bernoulli", "Dropout", "Multinomial", "QuantizeLinear", "DequantizeLinear"} | {
    f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")
}


class Facts:
    """`facts[value]`. Rewrites keep the answers, so facts stay true until the inputs or types change."""

    def __init__(self, model: ir.Model) -> None:
        self._model = model
        self._known: dict[ir.Value, Fact] = {}
        self._owners: dict[ir.Graph | None, ir.Node] = {}
        self._results: dict[tuple[Any, ...], list[Array]] = {}

    def __getitem__(self, value: ir.Value) -> Fact:
        if value not in self._known:
            _in_order(value, self._known, self._sources, self._learn)
        return self._known[value]

    def array(self, value: ir.Value) -> Array:
        """The contents of a constant of any size."""
        if not self[value].constant:
            raise Cannot(f"its operand '{value.name}' is computed at run time")
        arrays: dict[ir.Value, Array] = {}

        def needs(wanted: ir.Value) -> list[ir.Value]:
            at_hand = self[wanted].data is not None or stored(wanted) is not None
            return [] if at_hand else _needs(wanted)

        def compute(wanted: ir.Value) -> None:
            if (data := self[wanted].data) is not None:
                arrays[wanted] = data
            elif (tensor := stored(wanted)) is not None:
                arrays[wanted] = contents(tensor)
            elif node := wanted.producer():
                given = [None if operand is None else arrays[operand] for operand in node.inputs]
                arrays.update(zip(_named(node), evaluate(node, given, self.opsets(node)), strict=True))

        _in_order(value, arrays, needs, compute)
        return arrays[value]

    def deduce_floats(self, node: ir.Node) -> None:
        """A custom operator's result has no known type. If this node takes only floats, it is the model's own."""
        schema = schema_of(node, self._model)
        for index, value in enumerate(node.inputs):
            if schema is None or value is None or self[value].type:
                continue
            if (
                all("float" in name or "double" in name for name in formal(schema.inputs, index).types)
                and len(self._floats) == 1
            ):
                self._known[value] = replace(self[value], type=ir.TensorType(*self._floats))

    @functools.cached_property
    def _floats(self) -> set[ir.DataType]:
        stated = [value.dtype for value in values(self._model.graph)]
        stated += [
            ir.DataType(attribute(node, "to"))
            for node in self._model.graph.all_nodes()
            if is_op(node, "Cast")
        ]
        return {dtype for dtype in stated if dtype and dtype.is_floating_point()}

    def opsets(self, node: ir.Node) -> dict[str, int]:
        return {**self._model.opset_imports, node.domain: version_of(node, self._model)}

    def types(self, node: ir.Node) -> list[onnx.TypeProto | None]:
        return [None if value is None else self[value].type_proto() for value in node.inputs]

    def taken_branch(self, node: ir.Node) -> ir.Graph | None:
        """The branch that an If always takes."""
        if not is_op(node, "If") or node.inputs[0] is None or not self[node.inputs[0]].constant:
            return None
        return node.attributes[
            "then_branch" if self.array(node.inputs[0]).all() else "else_branch"
        ].as_graph()

    def _sources(self, value: ir.Value) -> list[ir.Value]:
        if node := value.producer():  # which may not be in the model yet
            self._owners.update(dict.fromkeys(subgraphs(node), node))
        return _needs(value)

    def _learn(self, value: ir.Value) -> None:
        if (tensor := stored(value)) is not None:
            data = contents(tensor) if tensor.size <= SMALL else None
            self._known[value] = Fact(ir.TensorType(tensor.dtype), tuple(tensor.shape.numpy()), True, data)
        elif (node := value.producer()) is None:
            self._known[value] = declared(value) if value.graph is self._model.graph else self._carried(value)
        else:
            found = self._control_flow(node) if is_op(node, "If", "Loop", "Scan") else self._computed(node)
            for output, fact in zip(node.outputs, found, strict=True):
                said = declared(output).rank_only()
                shape = said.shape if fact.shape is None else fact.shape
                self._known[output] = Fact(fact.type or said.type, shape, fact.constant, fact.data)

    def _computed(self, node: ir.Node) -> list[Fact]:
        given = [None if value is None else self[value] for value in node.inputs]
        present = [fact for fact in given if fact]
        if is_op(node, "Shape", "Size") and present[0].shape is not None:
            sizes = present[0].shape[attribute(node, "start", 0) : attribute(node, "end")]
            if node.op_type == "Shape":
                return [_holding(np.array(sizes, object), ir.DataType.INT64)]
            return [_holding(np.array(present[0].size, object), ir.DataType.INT64)]
        arrays = [fact.data if fact else None for fact in given]
        at_hand = all(fact.data is not None for fact in present)
        if at_hand and is_op(node, *MOVES) and present[0].dtype:
            with contextlib.suppress(Cannot):
                return [_holding(evaluate(node, arrays, {})[0], present[0].dtype)]
        found = self._inferred(node, given)
        if at_hand and is_op(node, "Cast") and {present[0].dtype, found[0].dtype} <= _INDEX_TYPES:
            with contextlib.suppress(OverflowError):
                return [_holding(np.asarray(arrays[0], object), ir.DataType(attribute(node, "to")))]
        repeatable = schema_of(node, self._model) and node.op_type not in _LIVE and not any(subgraphs(node))
        if not (repeatable and all(fact.constant for fact in present) and all(fact.dtype for fact in found)):
            return found
        if at_hand and all((fact.size or 0) <= SMALL for fact in found):
            try:
                results = dict(zip(_named(node), self._remembered(node, arrays), strict=True))
            except Cannot:
                return found
            return [_holding(results[value]) if value in results else Fact() for value in node.outputs]
        return [replace(fact, constant=True) for fact in found]

    def _remembered(self, node: ir.Node, arrays: Sequence[Array | None]) -> list[Array]:
        """Each layer of a model repeats the same shape arithmetic, and a session costs a millisecond."""
        contents = (array is not None and (array.dtype, array.shape, array.tobytes()) for array in arrays)
        key = (alone(node).SerializeToString(), version_of(node, self._model), *contents)
        if key not in self._results:
            self._results[key] = evaluate(node, arrays, self.opsets(node))
        return self._results[key]

    def _inferred(self, node: ir.Node, given: Sequence[Fact | None]) -> list[Fact]:
        schema = schema_of(node, self._model)
        if schema is None or any(subgraphs(node)):
            return self._foreign(node)
        return infer(node, schema, given, self.opsets(node))

    def _foreign(self, node: ir.Node) -> list[Fact]:
        """onnxruntime knows its own operators and those that ONNX removed. Of others, the file tells."""
        try:
            outputs = session_for(node, self.types(node), self.opsets(node)).get_outputs()
            found = [
                Fact(ir.TensorType(ir.DataType[output.type[7:-1].upper()]), tuple(output.shape) or None)
                for output in outputs
            ]
        except (Cannot, KeyError):
            found = []
        return found if len(found) == len(node.outputs) else [declared(value) for value in node.outputs]

    def _control_flow(self, node: ir.Node) -> list[Fact]:
        if branch := self.taken_branch(node):
            return [Fact(self[value].type, self[value].shape) for value in branch.outputs]
        results = [[self[value] for value in body.outputs] for body in subgraphs(node)]
        if node.op_type == "If":
            return [_either(*pair) for pair in zip(*results, strict=True)]
        if node.op_type == "Loop":
            carried, outputs = len(node.inputs) - 2, results[0][1:]
        else:
            carried, outputs = len(node.inputs) - attribute(node, "num_scan_inputs"), results[0]
        stacked = [Fact(fact.type, None if fact.shape is None else (None, *fact.shape)) for fact in outputs]
        return [fact.rank_only() for fact in outputs[:carried] + stacked[carried:]]

    def _carried(self, value: ir.Value) -> Fact:
        """An input of a body, whose sizes may change from one iteration to the next."""
        if value.graph not in self._owners:
            self._owners = {body: node for node in self._model.graph.all_nodes() for body in subgraphs(node)}
        said, owner = declared(value), self._owners.get(value.graph)
        if (
            owner is None
            or value.graph is None
            or not is_op(owner, "Loop", "Scan")
            or version_of(owner, self._model) == 8
        ):
            return said.rank_only()
        index = value.graph.inputs.index(value)
        if owner.op_type == "Loop" and index < 2:
            return Fact(ir.TensorType((ir.DataType.INT64, ir.DataType.BOOL)[index]), said.shape)
        if (given := owner.inputs[index]) is None:
            return said.rank_only()
        first = self[given]
        scanned = index - len(owner.inputs) + attribute(owner, "num_scan_inputs", 0)
        if owner.op_type == "Loop" or first.shape is None:
            return Fact(first.type or said.type, said.shape).rank_only()
        sizes = list(first.shape)
        if scanned >= 0:
            del sizes[attribute(owner, "scan_input_axes", [0] * (scanned + 1))[scanned]]
        return Fact(first.type, tuple(sizes))


_INDEX_TYPES = {ir.DataType.INT32, ir.DataType.INT64}


def stored(value: ir.Value) -> ir.TensorProtocol | None:
    """The tensor of an initializer or of a Constant node."""
    node = value.producer()
    if node is None:
        return value.const_value
    if is_op(node, "Constant") and "sparse_value" not in node.attributes:
        return ir.convenience.get_const_tensor(value)
    return None


def contents(tensor: ir.TensorProtocol) -> Array:
    """An external tensor that stayed mapped would hold a file open, and a model may have thousands."""
    if not isinstance(tensor, ir.ExternalTensor):
        return tensor.numpy()
    array = tensor.numpy().copy()
    tensor.release()
    return array


def _holding(data: Array, dtype: ir.DataType | None = None) -> Fact:
    dtype = dtype or ir.DataType.from_numpy(data.dtype)
    if data.dtype == object and dtype != ir.DataType.STRING:
        if not all(isinstance(size, int) for size in data.flat):
            return Fact(ir.TensorType(dtype), data.shape, False, data)
        data = data.astype(dtype.numpy())
    return Fact(ir.TensorType(dtype), data.shape, True, data)


def _either(first: Fact, second: Fact) -> Fact:
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return Fact(first.type or second.type)
    sizes = zip(first.shape, second.shape, strict=True)
    return Fact(first.type or second.type, tuple(one if one == other else None for one, other in sizes))


def _named(node: ir.Node) -> list[ir.Value]:
    return [value for value in node.outputs if value.name != ""]


def _needs(value: ir.Value) -> list[ir.Value]:
    node = value.producer()
    if node is None:
        return []
    results = (result for body in subgraphs(node) for result in body.outputs)
    return [operand for operand in (*node.inputs, *results) if operand is not None]


def _in_order(
    goal: ir.Value,
    done: dict[ir.Value, Any],
    needs: Callable[[ir.Value], Iterable[ir.Value]],
    work: Callable[[ir.Value], None],
) -> None:
    """Depth first, with a stack of its own: graphs are deeper than Python's."""
    stack = [goal]
    while stack:
        if stack[-1] in done:
            stack.pop()
        elif missing := [value for value in needs(stack[-1]) if value not in done]:
            stack.extend(missing)
        else:
            work(stack.pop())
