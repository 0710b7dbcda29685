"""Runs onnx2tf so that the outputs keep their layout, and replies with the type of each input and output.

onnx2tf may leave any output channels-last, and does not say which. It cannot do that to a vector. So it gets
a graph whose outputs are flat, and they get their shapes back once its optimisations have run.
"""

import os
from typing import Any, Dict, List

import exchange
import numpy as np
import onnx
import onnx2tf
from onnx2tf import tflite_builder
from onnx2tf.tflite_builder.ir import ModelIR, OperatorIR, TensorIR

settings = exchange.settings()
lower = tflite_builder.lower_onnx_to_ir
shapes: Dict[str, List[int]] = {}  # of the outputs; -1 is open
flat_names: Dict[str, str] = {}
dtypes: Dict[str, str] = {}


def flatten_outputs(graph: onnx.GraphProto) -> None:
    for number, output in enumerate(list(graph.output)):
        tensor = output.type.tensor_type
        shape = [size.dim_value if size.HasField("dim_value") else -1 for size in tensor.shape.dim]
        if not shape or shape.count(-1) > 1:
            continue
        flat, size = f"flat_output_{number}", -1 if -1 in shape else int(np.prod(shape))
        shapes[output.name], flat_names[flat] = shape, output.name
        graph.initializer.append(onnx.numpy_helper.from_array(np.array([size]), f"{flat}_shape"))
        graph.node.append(onnx.helper.make_node("Reshape", [output.name, f"{flat}_shape"], [flat], flat))
        graph.value_info.append(output)
        output.CopyFrom(
            onnx.helper.make_tensor_value_info(flat, tensor.elem_type, [size if size >= 0 else None])
        )


def restore_output(model: ModelIR, flat: str) -> str:
    name = flat_names[flat]
    if name in model.tensors:
        inner = model.tensors[f"{flat}_source"] = model.tensors.pop(name)
        inner.name = f"{flat}_source"
        for names in (side for node in model.operators for side in (node.inputs, node.outputs)):
            names[:] = [inner.name if other == name else other for other in names]
    shape, sizes = shapes[name], f"{flat}_restored"
    model.tensors[name] = TensorIR(name, model.tensors[flat].dtype, list(map(abs, shape)), shape)
    model.tensors[sizes] = TensorIR(sizes, "INT32", [len(shape)], data=np.array(shape, np.int32))
    model.operators.append(OperatorIR("RESHAPE", [flat, sizes], [name], {"newShape": shape}))
    return name


def lower_and_restore(**keywords: Any) -> ModelIR:
    # Left to itself, it turns a node that it cannot convert into a custom operator that no runtime has.
    keywords.update(allow_custom_ops=False, optimize_layout_transpose_chains=settings["optimize_layout"])
    model = lower(**keywords)
    model.outputs = [restore_output(model, name) if name in flat_names else name for name in model.outputs]
    dtypes.update({name: model.tensors[name].dtype.lower() for name in model.inputs + model.outputs})
    return model


source = onnx.load("model.onnx")
flatten_outputs(source.graph)
tflite_builder.lower_onnx_to_ir = lower_and_restore
onnx2tf.convert(
    onnx_graph=source,
    output_folder_path="out",
    keep_shape_absolutely_input_names=settings["keep"],
    not_use_onnxsim=True,
    not_use_opname_auto_generate=True,
    verbosity="warn",
)
os.rename("out/model_float32.tflite", "model.tflite")
exchange.reply(dtypes)
