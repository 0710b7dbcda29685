"""Runs model.ort on the samples."""

import exchange
import onnxruntime

session = onnxruntime.InferenceSession("model.ort", providers=["CPUExecutionProvider"])
names = exchange.settings()["outputs"]
exchange.answer(lambda sample: dict(zip(names, session.run(names, sample))))
