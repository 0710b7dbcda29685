"""Takes the frozen graph to ONNX, under the model's own input and output names."""

import exchange
import tensorflow as tf
import tf2onnx

settings = exchange.settings()
inputs, outputs = settings["inputs"], settings["outputs"]
with open("graph.pb", "rb") as file:
    graph = tf.compat.v1.GraphDef.FromString(file.read())
tf2onnx.convert.from_graph_def(
    graph,
    input_names=list(inputs.values()),
    output_names=list(outputs.values()),
    tensors_to_rename={tensor: name for side in (inputs, outputs) for name, tensor in side.items()},
    opset=settings["opset"],
    output_path="model.onnx",
)
exchange.reply(tf2onnx.__version__)
