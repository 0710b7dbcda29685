"""Runs model.ort on the samples."""

import exchange
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = exchange.settings()["threads"]
session = onnxruntime.InferenceSession("model.ort", options, providers=["CPUExecutionProvider"])
names = exchange.settings()["outputs"]
exchange.answer(lambda sample: dict(zip(names, session.run(names, sample))))
