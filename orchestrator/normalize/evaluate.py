"""Computing one node: in NumPy if it only moves data about, otherwise in onnxruntime."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import NDArray

from orchestrator.normalize.nodes import Cannot, attribute, is_op

Array = NDArray[Any]


def _operand(node: ir.Node, name: str, given: Array | None) -> Any:
    """What older opsets hold in an attribute and newer ones in an input."""
    return attribute(node, name) if given is None else given.reshape(-1).tolist()


def _slice(node: ir.Node, data: Array, *given: Array | None) -> Array:
    names = ("starts", "ends", "axes", "steps")
    starts, ends, axes, steps = map(_operand, [node] * 4, names, [*given, *[None] * 4])
    index = [slice(None)] * data.ndim
    for position, axis in enumerate(axes or range(len(starts))):
        start = max(starts[position], -data.shape[axis])  # ONNX clamps it even when stepping backwards
        index[axis] = slice(start, ends[position], steps[position] if steps else 1)
    return data[tuple(index)]


def _reshape(node: ir.Node, data: Array, shape: Array) -> Array:
    copies_zeros = not attribute(node, "allowzero")
    return data.reshape(
        [data.shape[i] if size == 0 and copies_zeros else size for i, size in enumerate(shape)]
    )


def _squeeze(node: ir.Node, data: Array, axes: Array | None = None) -> Array:
    return np.squeeze(data, tuple(_operand(node, "axes", axes) or ()) or None)


# These never look at their data, so they also work on shapes that hold symbols.
MOVES: dict[str, Any] = {
    "Concat": lambda node, *parts: np.concatenate(parts, attribute(node, "axis")),
    "Gather": lambda node, data, indices: np.take(data, indices, attribute(node, "axis", 0)),
    "Identity": lambda node, data: data,
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Transpose": lambda node, data: np.transpose(data, attribute(node, "perm")),
    "Unsqueeze": lambda node, data, axes=None: np.expand_dims(data, tuple(_operand(node, "axes", axes))),
}


def evaluate(node: ir.Node, arrays: Sequence[Any], opsets: Mapping[str, int]) -> list[Array]:
    if is_op(node, *MOVES):
        try:
            dtype = np.result_type(*arrays) if node.op_type == "Concat" else arrays[0].dtype
            return [np.asarray(MOVES[node.op_type](node, *arrays), dtype)]
        except (ValueError, IndexError, TypeError) as error:
            raise Cannot(f"its constant operands do not fit together ({error})") from None
    types = [
        None
        if array is None
        else onnx.helper.make_tensor_type_proto(ir.DataType.from_numpy(array.dtype), None)
        for array in arrays
    ]
    feeds = {f"in{index}": array for index, array in enumerate(arrays) if array is not None}
    session = session_for(node, types, opsets)
    try:
        return list(session.run(None, feeds))
    except Exception as error:  # onnxruntime's errors share no base class
        raise Cannot(f"onnxruntime cannot compute it ({error})") from None


def alone(node: ir.Node) -> onnx.NodeProto:
    """The node with its tensors named in0, in1, ... and out0, out1, ..."""
    return onnx.NodeProto(
        op_type=node.op_type,
        domain=node.domain,
        input=["" if value is None else f"in{index}" for index, value in enumerate(node.inputs)],
        output=["" if value.name == "" else f"out{index}" for index, value in enumerate(node.outputs)],
        attribute=[ir.serde.serialize_attribute(found) for found in node.attributes.values()],
    )


def session_for(node: ir.Node, types: Sequence[onnx.TypeProto | None], opsets: Mapping[str, int]) -> Any:
    """An onnxruntime session that holds this node alone."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    proto = alone(node)
    graph = onnx.GraphProto(
        name="alone",
        node=[proto],
        input=[onnx.ValueInfoProto(name=name, type=types[i]) for i, name in enumerate(proto.input) if name],
        output=[onnx.ValueInfoProto(name=name) for name in proto.output if name],
    )
    imports = [onnx.helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    model = onnx.ModelProto(ir_version=10, graph=graph, opset_import=imports)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise Cannot(f"onnxruntime cannot load it ({error})") from None
