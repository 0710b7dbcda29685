"""Restating one node at another opset, where its operator means the same there."""

from collections.abc import Sequence
from typing import Any

import onnx
import onnx_ir as ir
from onnx.defs import OpSchema

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.evaluate import session_for
from orchestrator.normalize.nodes import Cannot, default_of, formal, is_op, is_used, type_name

_T = ir.DataType
# Attributes that bear only on training, on old optimizers, or on types that the other opset rejects anyway.
_MOOT = {"saturate", "round_mode", "stash_type", "consumed_inputs", "is_test", "output_sequence", "seed"}
_RENAMED = {("Pad", "value"): "constant_value", ("Pad", "paddings"): "pads"}
# Types that hold every value of the key. DOUBLE holds INT64 only up to 2**53, so it is the last resort.
_WIDER = {
    **dict.fromkeys((_T.BOOL, _T.INT8, _T.UINT8, _T.INT16, _T.UINT16), (_T.INT32, _T.FLOAT)),
    **dict.fromkeys((_T.INT32, _T.UINT32), (_T.INT64, _T.DOUBLE)),
    **dict.fromkeys((_T.FLOAT16, _T.BFLOAT16), (_T.FLOAT,)),
    _T.INT64: (_T.DOUBLE,),
}
# Their answers depend on the width of the type.
WIDTH_MATTERS = (
    *("BitShift", "BitCast", "BitwiseNot", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"),
    *("QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"),
)
_kernels: dict[tuple[Any, ...], bool] = {}


def restate(op: Builder, node: ir.Node, source: OpSchema, target: OpSchema) -> ir.Node:
    """The node as `target` spells it: itself, unless an operand moves between inputs and attributes."""
    input_names = {parameter.name for parameter in target.inputs}
    keywords: dict[str, Any] = {}
    for name, found in node.attributes.items():
        name = _RENAMED.get((node.op_type, name), name)
        if name in target.attributes or name in input_names:
            keywords[name] = found.value
        elif name not in _MOOT and not (
            name in source.attributes and found.value == default_of(source, name)
        ):
            raise Cannot(f"opset {op.opset} has nothing like its attribute {name}={found.value}")
    for name in sorted(source.attributes.keys() & target.attributes.keys() - keywords.keys()):
        if default_of(source, name) not in (None, default_of(target, name)):
            keywords[name] = default_of(source, name)
    inputs = []
    for index, value in enumerate(node.inputs):
        name = formal(source.inputs, index).name
        if name in target.attributes:
            keywords[name] = value if value is not None and op.array(value).size else None
        elif index < target.max_input:
            inputs.append(value)
        elif value is not None:
            raise Cannot(f"opset {op.opset} has nothing like its input '{name}'")
    if any(map(is_used, node.outputs[target.max_output :])):
        raise Cannot(f"opset {op.opset} gives it only {target.max_output} of its outputs")
    count = min(len(node.outputs), target.max_output)
    same = keywords.keys() == node.attributes.keys() and keywords.keys() <= target.attributes.keys()
    if same and (len(inputs), count) == (len(node.inputs), len(node.outputs)):
        return node
    return op.make(node.op_type, count, *inputs, **keywords)


def rejected_type(op: Builder, node: ir.Node, schema: OpSchema) -> str | None:
    """A type among the node's tensors that the schema does not allow."""
    for parameters, tensors in ((schema.inputs, node.inputs), (schema.outputs, node.outputs)):
        for index, value in enumerate(tensors):
            kind = None if value is None else op.facts[value].type
            if kind is not None and _spelling(kind) not in formal(parameters, index).types:
                return _spelling(kind)
    return None


def input_types(op: Builder, node: ir.Node) -> list[ir.DataType | None]:
    return [None if value is None else op.facts[value].dtype for value in node.inputs]


def has_kernel(node: ir.Node, dtypes: Sequence[ir.DataType | None], opset: int) -> bool:
    """Whether onnxruntime runs the node on these types. For some, it does so only at newer opsets."""
    if is_op(node, "Constant", "Cast", "Identity") or {*dtypes} <= {_T.FLOAT, None}:
        return True
    key = (node.op_type, opset, *dtypes)
    if key not in _kernels:
        types = [onnx.helper.make_tensor_type_proto(dtype, None) if dtype else None for dtype in dtypes]
        try:
            _kernels[key] = bool(session_for(node, types, {"": opset}))
        except Cannot as reason:
            _kernels[key] = "NOT_IMPLEMENTED" not in str(reason)
    return _kernels[key]


def widen(op: Builder, node: ir.Node, schema: OpSchema, *, doubles: bool) -> Outputs:
    """Compute in a wider type that the opset takes, and cast the results back."""
    variable = schema.inputs[-1 if is_op(node, "Where") else 0].type_str if schema.inputs else None
    chosen = [
        value
        for index, value in enumerate(node.inputs)
        if value is not None and formal(schema.inputs, index).type_str == variable
    ]
    narrow = op.dtype(chosen[0]) if chosen and not is_op(node, *WIDTH_MATTERS) else _T.UNDEFINED
    for dtype in _WIDER.get(narrow, ()):
        if dtype == _T.DOUBLE and not doubles:
            continue
        inputs = [op.cast(value, dtype) if value in chosen else value for value in node.inputs]
        wide = ir.Node(
            "", node.op_type, inputs, node.attributes, num_outputs=len(node.outputs), version=op.opset
        )
        op.nodes.append(wide)
        if rejected_type(op, wide, schema) is None and has_kernel(wide, input_types(op, wide), op.opset):
            results: list[ir.Value] = []
            for index, value in enumerate(wide.outputs):
                alike = formal(schema.outputs, index).type_str == variable
                if alike:  # the maximum of no truths is the lowest number, which a Cast would call true
                    value = op.Greater(value, 0) if narrow == _T.BOOL else op.cast(value, narrow)
                results.append(value)
            return results
    raise Cannot("no wider type fits")


def _spelling(kind: ir.TypeProtocol) -> str:
    if isinstance(kind, ir.SequenceType | ir.OptionalType):
        return f"{'seq' if isinstance(kind, ir.SequenceType) else 'optional'}({_spelling(kind.elem_type)})"
    return type_name(kind.dtype or _T.UNDEFINED)
