"""The comparison script of one who converts by hand: by_hand.py MODEL.onnx MODEL.xml INPUTS_JSON SAMPLES"""

import json
import sys

import numpy as np
import onnxruntime
import openvino

if not hasattr(openvino, "Core"):
    import openvino.runtime as openvino

session = onnxruntime.InferenceSession(sys.argv[1])
compiled = openvino.Core().compile_model(sys.argv[2], "CPU")
inputs, random = json.loads(sys.argv[3]), np.random.default_rng(0)
for _ in range(int(sys.argv[4])):
    sample = {}
    for port in session.get_inputs():
        given, kind = inputs[port.name], port.type[7:-1]
        low, high = given.get("range") or [given["value"]] * 2
        sample[port.name] = random.uniform(low, high, given["shape"]).astype({"float": "f4"}.get(kind, kind))
    answers = compiled(sample)
    for port, expected in zip(session.get_outputs(), session.run(None, sample)):  # noqa: B905
        print(np.allclose(answers[compiled.output(port.name)], expected, atol=1e-3))
