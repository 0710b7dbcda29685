"""For `benchmarks.precision`: each vendor's quantizer with its defaults, and its runtime.

vendor_int8.py quantize MODEL SAMPLES.npy RESULT
vendor_int8.py run ARTIFACT SAMPLES.npy FOLDER
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

os.environ["CI"] = "true"  # OpenVINO and NNCF then send no telemetry
os.environ["NNCF_CI"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def quantize(model: Path, samples: np.ndarray, result: Path) -> None:
    if result.suffix == ".xml":
        import nncf
        import openvino

        openvino.save_model(nncf.quantize(openvino.convert_model(model), nncf.Dataset(list(samples))), result)
        return
    import onnxruntime
    from onnxruntime.quantization import quant_pre_process, quantize_static

    quant_pre_process(model, result)
    name = onnxruntime.InferenceSession(result).get_inputs()[0].name
    feeds = ({name: sample} for sample in samples)
    quantize_static(result, result, SimpleNamespace(get_next=lambda: next(feeds, None)))


def run(artifact: Path, samples: np.ndarray, folder: Path) -> None:
    if artifact.suffix == ".xml":
        import openvino

        compiled = openvino.Core().compile_model(artifact, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        names = [port.any_name for port in compiled.outputs]
        answers = (compiled(sample).values() for sample in samples)
    else:
        import onnxruntime

        session = onnxruntime.InferenceSession(artifact)
        names = [port.name for port in session.get_outputs()]
        answers = (session.run(None, {session.get_inputs()[0].name: sample}) for sample in samples)
    folder.mkdir(exist_ok=True)
    for number, arrays in enumerate(answers):
        np.savez(folder / f"{number}.npz", *arrays)
        (folder / f"{number}.json").write_text(json.dumps(names))


if __name__ == "__main__":
    action, model, samples, result = sys.argv[1:]
    {"quantize": quantize, "run": run}[action](Path(model), np.load(samples), Path(result))
