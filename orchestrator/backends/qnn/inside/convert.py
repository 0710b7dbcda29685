"""Compiles, and replies with the names of the inputs."""

import exchange
import provider

session = provider.session("source.onnx", {"ep.context_enable": "1", "ep.context_file_path": "model.onnx"})
print("QNN compiled the model")
exchange.reply([port.name for port in session.get_inputs()])
