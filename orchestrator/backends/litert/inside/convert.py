"""Runs onnx2tf so that the outputs keep their layout, and replies with the type of each input and output.

onnx2tf may leave any output channels-last, and does not say which. It cannot do that to a vector. So it gets
a graph whose outputs are flat, and they get their shapes back once its optimisations have run.
"""

import sys
from typing import Any, Dict, List

import exchange
import finishing
import numpy as np
import onnx
import onnx2tf
from onnx2tf import tflite_builder
from onnx2tf.tflite_builder.ir import ModelIR, OperatorIR, TensorIR

settings = exchange.settings()
lower, write = tflite_builder.lower_onnx_to_ir, tflite_builder.write_model_file
shapes: Dict[str, List[int]] = {}  # of the outputs; -1 is open
flat_names: Dict[str, str] = {}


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


def rename(model: ModelIR, old: str, new: str) -> None:
    if old in model.tensors:
        model.tensors[new] = model.tensors.pop(old)
        model.tensors[new].name = new
    sides = (side for node in model.operators for side in (node.inputs, node.outputs))
    for names in (model.inputs, model.outputs, *sides):
        names[:] = [new if name == old else name for name in names]


def restore_shape(model: ModelIR, flat: str, name: str) -> None:
    rename(model, name, f"{flat}_source")
    shape, sizes = shapes[name], f"{flat}_restored"
    model.tensors[name] = TensorIR(name, model.tensors[flat].dtype, list(map(abs, shape)), shape)
    model.tensors[sizes] = TensorIR(sizes, "INT32", [len(shape)], data=np.array(shape, np.int32))
    model.operators.append(OperatorIR("RESHAPE", [flat, sizes], [name], {"newShape": shape}))
    model.outputs[model.outputs.index(flat)] = name


def without_colons(name: str) -> str:
    """As onnx2tf spells a name."""
    return name.replace(":", "__")


def lower_and_restore(**keywords: Any) -> ModelIR:
    # Left to itself, it turns a node that it cannot convert into a custom operator that no runtime has.
    keywords.update(allow_custom_ops=False, optimize_layout_transpose_chains=settings["optimize_layout"])
    model = lower(**keywords)
    for flat, name in flat_names.items():
        restore_shape(model, flat, name)
    for name in ports:
        if name not in shapes:
            rename(model, without_colons(name), name)
    return model


def write_and_stop(schema_tflite: Any, model_ir: ModelIR, **_: Any) -> None:
    """Its first file is the one in fp32. The next computes in fp16, which the CPU runtime does not load."""
    for graph in (model_ir, *model_ir.subgraphs):
        finishing.forget_states(graph)
        if settings["fp16"]:
            finishing.halve_weights(graph)
    write(schema_tflite=schema_tflite, model_ir=model_ir, output_tflite_path="model.tflite")
    exchange.reply(
        {name: model_ir.tensors[name].dtype.lower() for name in model_ir.inputs + model_ir.outputs}
    )
    print("onnx2tf wrote model.tflite")
    sys.exit()


source = onnx.load("model.onnx")
ports = [port.name for port in (*source.graph.input, *source.graph.output)]
flatten_outputs(source.graph)
# It names its own tensors after the nodes, and mixes up those of nodes with the same name or none.
for number, node in enumerate(source.graph.node):
    node.name = f"{node.name or node.op_type}_{number}"
tflite_builder.lower_onnx_to_ir, tflite_builder.write_model_file = lower_and_restore, write_and_stop
onnx2tf.convert(
    onnx_graph=source,
    output_folder_path="out",
    keep_shape_absolutely_input_names=list(map(without_colons, settings["keep"])),
    not_use_onnxsim=True,  # the repairs have folded what there is to fold
    not_use_opname_auto_generate=True,
    verbosity="warn",
)
