"""Writes the model as one frozen graph, with the recipe's shapes and frozen inputs in it."""

import exchange
import source
import tensorflow as tf

settings = exchange.settings()
graph, inputs, outputs = source.load(settings).frozen()
constants = next(exchange.samples())
by_node = {tensor.op.name: name for name, tensor in inputs.items()}
for node in graph.node:
    name = by_node.get(node.name)
    if name in settings["shapes"]:
        node.attr["shape"].shape.CopyFrom(tf.TensorShape(settings["shapes"][name]).as_proto())
        node.attr.pop("_output_shapes", None)
    elif name in constants:
        node.op = "Const"
        node.attr.pop("shape", None)
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(constants[name]))
    elif node.op == "PlaceholderWithDefault":  # is_training and the like; the reference used the default too
        node.op = "Identity"
        node.attr["T"].type = node.attr["dtype"].type
        del node.attr["dtype"], node.attr["shape"]

pruned = tf.compat.v1.graph_util.extract_sub_graph(graph, source.node_names(outputs))
tf.io.write_graph(pruned, ".", "graph.pb", as_text=False)
if settings["whole"]:
    tf.io.write_graph(graph, ".", "whole.pb", as_text=False)
read = {node.name for node in pruned.node if node.op == "Placeholder"}
exchange.reply(
    {
        "inputs": {name: tensor.name for name, tensor in inputs.items() if tensor.op.name in read},
        "outputs": {name: tensor.name for name, tensor in outputs.items()},
        "nodes": [node.name for node in graph.node] if settings["whole"] else [],
    }
)
