"""Moving a model off an element type that a toolchain lacks.

Every tensor takes the substitute type, except where ONNX defines the old one: Reshape's shape, the result of
Shape, Where's condition. A constant in such a place stays as it is, and anything else gets a Cast.
"""

import numpy as np
import onnx_ir as ir

from orchestrator.errors import RepairRefused, UsageError, suggest
from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.evaluate import MOVES
from orchestrator.normalize.facts import contents, stored
from orchestrator.normalize.nodes import (
    attribute,
    counted,
    formal,
    is_op,
    label,
    operands,
    schema_of,
    subgraphs,
    type_name,
    values,
)
from orchestrator.normalize.opsets import WIDTH_MATTERS, has_kernel

_T = ir.DataType
SUBSTITUTES = {
    "int64": (_T.INT64, _T.INT32),
    "float64": (_T.DOUBLE, _T.FLOAT),
    "float16": (_T.FLOAT16, _T.FLOAT),
    "bfloat16": (_T.BFLOAT16, _T.FLOAT),
    "uint8": (_T.UINT8, _T.INT32),
    "bool": (_T.BOOL, _T.INT32),
}
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
_WRAPPING = ("Add", "Sub", "Mul", "Cast")  # in UINT8, they work modulo 256
# A mask of numbers is added where one of truths selects, and CenterCropPad's body mixes its shape with INT64.
_TYPE_MATTERS = (*WIDTH_MATTERS, "Attention", "CenterCropPad")
_TAKE_ANY = ("Cast", "Shape", "Size")


def retype(editor: Editor, name: str) -> str | None:
    if name not in SUBSTITUTES:
        raise UsageError(f"No repair replaces the type '{name}'. {suggest(name, SUBSTITUTES)}")
    old, new = SUBSTITUTES[name]
    count = _Retyping(editor, old, new).run()
    return f"changed {counted(count, 'tensor')} from {name} to {new.numpy().name}" if count else None


class _Retyping:
    def __init__(self, editor: Editor, old: ir.DataType, new: ir.DataType) -> None:
        self.editor, self.old, self.new = editor, old, new
        self.tensors = dict.fromkeys(v for v in values(editor.model.graph) if editor.facts[v].dtype == old)
        self.takes_new: set[tuple[ir.Node | ir.Graph, int]] = set()  # a node's input, or a graph's output
        self.can_be_new: set[ir.Value] = set()

    def run(self) -> int:
        editor = self.editor
        self._plan_boundary(editor.model.graph, 0, 0)
        for node in editor.nodes():
            if any(value in self.tensors for value in (*node.inputs, *node.outputs)):
                self._plan(node)
        self._refuse_overflows()
        changed = [value for value in self.tensors if self._convert(value)]
        if changed:
            editor.refresh()
            self._tidy({value.producer() for value in changed if value.dtype == self.new})
        return len(changed)

    def _plan_boundary(self, graph: ir.Graph, fixed_inputs: int, fixed_outputs: int) -> None:
        self.can_be_new.update(graph.inputs[fixed_inputs:])
        self.takes_new.update((graph, index) for index in range(fixed_outputs, len(graph.outputs)))

    def _plan(self, node: ir.Node) -> None:
        if is_op(node, "If", "Loop", "Scan"):
            loops = int(node.op_type == "Loop")  # the count and the condition have fixed types
            for body in subgraphs(node):
                self._plan_boundary(body, 2 * loops, loops)
            first = 1 if node.op_type == "If" else 2 * loops
            self.takes_new.update((node, index) for index in range(first, len(node.inputs)))
            self.can_be_new.update(node.outputs)
            return
        facts, schema = self.editor.facts, schema_of(node, self.editor.model)
        known = all(facts[value].dtype for value in (*node.inputs, *node.outputs) if value and value.name)
        fixed = is_op(node, "BitCast") or (is_op(node, *_TYPE_MATTERS) and not self.old.is_floating_point())
        if schema is None or fixed or not known:
            return
        inputs = {
            index: formal(schema.inputs, index)
            for index, value in enumerate(node.inputs)
            if value in self.tensors
            and type_name(self.new) in formal(schema.inputs, index).types
            and not (is_op(node, "Pad") and index == 3)  # ONNX's inference reads these axes as INT64
        }
        dtypes = [self.new if i in inputs else v and facts[v].dtype for i, v in enumerate(operands(node))]
        if node.domain == "" and not has_kernel(node, dtypes, self.editor.opset):
            return
        self.takes_new.update((node, index) for index in inputs)
        variables = {parameter.type_str for parameter in inputs.values()}
        for index, value in enumerate(node.outputs):
            parameter = formal(schema.outputs, index)
            settable = _sets_its_type(node) and not (self.old == _T.BOOL and is_op(node, "Cast"))
            if parameter.type_str in variables or (settable and type_name(self.new) in parameter.types):
                self.can_be_new.add(value)

    def _uses(self, value: ir.Value) -> list[tuple[ir.Node | ir.Graph, int]]:
        uses: list[tuple[ir.Node | ir.Graph, int]] = [(node, index) for node, index in value.uses()]
        if value.is_graph_output() and value.graph is not None:
            uses += [
                (value.graph, index) for index, output in enumerate(value.graph.outputs) if output is value
            ]
        return uses

    def _refuse_overflows(self) -> None:
        lines = []
        for value in self.tensors if self.new.bitwidth < self.old.bitwidth else ():
            fact, readers = (
                self.editor.facts[value],
                [use for use in self._uses(value) if use in self.takes_new],
            )
            if not (readers and fact.constant) or (fact.data is None and stored(value) is None):
                continue
            array = self.editor.facts.array(value)
            beyond = array[np.isfinite(array) & ((array < self.new.min) | (array > self.new.max))]
            if beyond.size and not all(_is_slice_bound(*use) for use in readers):
                names = ", ".join(label(node) for node, _ in readers if isinstance(node, ir.Node))
                lines.append(f"\n  '{value.name}', read by {names or 'the caller'}, holds {beyond[0]}")
        if lines:
            raise RepairRefused(
                f"Cannot change {self.old.name} to {self.new.name}, which is too small:{''.join(lines)}\n"
                f"Rescale these values, or choose a target that has {self.old.name}."
            )

    def _convert(self, value: ir.Value) -> bool:
        uses, tensor, producer = self._uses(value), stored(value), value.producer()
        new_uses = [use for use in uses if use in self.takes_new]
        old_uses = [use for use in uses if use not in self.takes_new]
        if tensor is not None:
            if new_uses:
                self._convert_constant(value, tensor, new_uses, old_uses)
            return bool(new_uses)
        if value in self.can_be_new and (
            new_uses or not (old_uses and producer and _sets_its_type(producer))
        ):
            value.type = ir.TensorType(self.new)
            if producer and _sets_its_type(producer):
                self._set_attributes(producer)
            self._cast(value, self.old, old_uses)
            return True
        new_uses = [
            (user, i) for user, i in new_uses if isinstance(user, ir.Graph) or not is_op(user, *_TAKE_ANY)
        ]
        self._cast(value, self.new, new_uses)
        return bool(new_uses)

    def _convert_constant(
        self,
        value: ir.Value,
        tensor: ir.TensorProtocol,
        new_uses: list[tuple[ir.Node | ir.Graph, int]],
        old_uses: list[tuple[ir.Node | ir.Graph, int]],
    ) -> None:
        converted = self._converted(tensor)
        if old_uses:
            copy = ir.val(self.editor.fresh(f"{value.name}_{self.old.name.lower()}"), const_value=tensor)
            assert value.graph is not None
            value.graph.register_initializer(copy)
            _rewire(old_uses, copy)
        value.type = ir.TensorType(self.new)
        if producer := value.producer():
            producer.attributes.clear()
            producer.attributes["value"] = ir.AttrTensor("value", converted)
        else:
            value.const_value = converted

    def _converted(self, tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        def convert() -> ir.TensorProtocol:
            array = contents(tensor)
            if self.old == _T.INT64:
                array = np.clip(array, self.new.min, self.new.max)  # only Slice's bounds are left to clamp
            return ir.tensor(np.array(array, self.new.numpy()))

        # Weights are converted as they are written, so that only one is in memory at a time.
        return ir.LazyTensor(convert, self.new, ir.Shape(tensor.shape.numpy()), name=tensor.name)

    def _set_attributes(self, node: ir.Node) -> None:
        for name in _TYPE_ATTRIBUTES:
            if attribute(node, name) == self.old:
                node.attributes[name] = ir.AttrInt64(name, int(self.new))
        if (tensor := node.attributes.get_tensor("value")) is not None:
            node.attributes["value"] = ir.AttrTensor("value", self._converted(tensor))

    def _cast(self, value: ir.Value, dtype: ir.DataType, uses: list[tuple[ir.Node | ir.Graph, int]]) -> None:
        if not uses or value.graph is None:
            return
        name = self.editor.fresh(f"{value.name}_{dtype.name.lower()}")
        result = ir.Value(name=name, type=ir.TensorType(dtype), shape=value.shape)
        cast = ir.node(
            "Cast", [value], {"to": int(dtype)}, outputs=[result], name=self.editor.fresh(f"{name}_node")
        )
        if producer := value.producer():
            producer.append(cast)
        elif len(value.graph):
            value.graph[0].prepend(cast)
        else:
            value.graph.append(cast)
        if producer and any(isinstance(user, ir.Graph) for user, _ in uses):
            value.name, result.name = name, value.name  # an output keeps its name
        _rewire(uses, result)

    def _tidy(self, retyped: set[ir.Node | None]) -> None:
        def tidy(op: Builder, node: ir.Node) -> Outputs | None:
            if node not in retyped and not is_op(node, "Cast"):
                return None
            if self.old == _T.UINT8 and node in retyped and is_op(node, *_WRAPPING):
                return op.Mod(op.like(node, *node.inputs), 256)
            idle = (
                is_op(node, "Cast") and op.facts[operands(node)[0]].dtype == attribute(node, "to") == self.new
            )
            return node.inputs if idle and not node.outputs[0].is_graph_output() else None

        self.editor.apply(tidy, f"do without {self.old.name}")


def _sets_its_type(node: ir.Node) -> bool:
    return is_op(node, "ConstantOfShape") or any(name in node.attributes for name in _TYPE_ATTRIBUTES)


def _is_slice_bound(user: ir.Node | ir.Graph, index: int) -> bool:
    """Exporters write "to the end" as the largest INT64, and the largest INT32 means the same."""
    if isinstance(user, ir.Graph):
        return False
    if is_op(user, "Slice") and index in (1, 2):
        return True
    moves = is_op(user, *MOVES) and not user.outputs[0].is_graph_output()
    return moves and all(_is_slice_bound(*use) for use in user.outputs[0].uses())


def _rewire(uses: list[tuple[ir.Node | ir.Graph, int]], value: ir.Value) -> None:
    for user, index in uses:
        if isinstance(user, ir.Graph):
            user.outputs[index] = value
        else:
            user.replace_input_with(index, value)
