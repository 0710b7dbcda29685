"""Records the real converter for test_replay.py: python -m tests.tnn.record IMAGE new|old"""

import json
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx_ir as ir

from orchestrator import backends, executors, toolchains
from orchestrator.backends.base import Conversion, Inference
from orchestrator.diagnosis import StepFailed
from orchestrator.executors.session import Session
from orchestrator.graph import files, ports
from orchestrator.samples.folder import SampleFolder
from tests.tnn.cases import TABLE, graph

RECORDINGS = Path(__file__).parent / "recordings"
SAMPLE = {"x": np.linspace(-1, 1, 24, dtype=np.float32).reshape(3, 8)[::-1] * np.float32([1, -1] * 4)}
# These reach the converter unrepaired.
MODELS = {
    "types": graph(
        """y = Tanh(x) z = ArgMax<axis = 1>(x) a = Relu(x) t = Equal(z, one)
        s = ReduceSum<axes = [0, 1], keepdims = 0>(a)""",
        f"{TABLE}, float[2] idle",
        "float y, int64 z, bool t, float s",
        opset=11,
        constants="int64[1] one = {1}",
    ),
    "unknown-operator": graph("y = Mish(x)", TABLE, opset=18),
    "open-size": graph(
        "t = Conv<kernel_shape = [3, 3], strides = [1, 1]>(x, W2x4x3x3) y = Relu(t)",
        "float[1, 4, H, W] x",
        opset=18,
    ),
    "cubic": graph(
        'y = Resize<mode = "cubic">(x, r, s)',
        opset=11,
        constants="float[0] r = {}, float[4] s = {1, 1, 2, 2}",
    ),
    "lost-output": graph("y = Relu(x) z = Identity(W2)", TABLE, "float y, float z"),
}


def convert_and_run(name, folder, execute):
    """What the job loop does with a backend, with `execute` in the place of a toolchain."""
    backend, model = backends.get("tnn"), ir.from_proto(MODELS[name])
    files.save(model, folder / "model.onnx")
    step = {"backend": backend, "toolchain": toolchains.get("tnn"), "precision": "fp32", "options": None}
    step |= {"folder": folder, "files": {}, "execute": execute}
    artifact = backend.convert(
        Conversion(
            **step, model=model, inputs=[], outputs=ports.outputs(model), calibration=list, kept=folder
        )
    )
    sample = (
        SAMPLE if "x 2 3 8" in (folder / "model.tnnproto").read_text() else {"x": np.ones((1, 4, 8, 8), "f")}
    )
    answers = SampleFolder(folder / "answers")
    backend.infer(Inference(**step, artifact=artifact, samples=[sample], answers=answers))
    return artifact, answers[0]


def record(name, environment, workspace):
    session, commands = Session(environment, workspace), []

    def execute(argv, folder, env):
        ran = session.run(argv, folder, workspace / "log", 120, env)
        lines = (line for line in ran.log.splitlines() if line.strip() and not line.startswith("D/tnn"))
        written = (*folder.glob("*.tnnproto"), *folder.glob("device_*.txt"))
        commands.append(
            {
                "argv": list(argv),
                "exit_code": ran.exit_code,
                "log": [
                    re.sub(
                        r"/\S*/(?=tools/onnx2tnn/(?:src|onnx-converter/\w+\.cc)|source/|tools/(?:model_check|common))",
                        "",
                        line,
                    )
                    for line in lines
                ],
                "files": {path.name: path.read_text("latin-1") for path in written},
            }
        )
        return ran

    (workspace / name).mkdir()
    try:
        convert_and_run(name, workspace / name, execute)
    except StepFailed as failure:
        print(name, failure)
    finally:
        session.close()
    return commands


if __name__ == "__main__":
    toolchain = replace(toolchains.get("tnn"), image=sys.argv[1], local_image=None)
    environment = executors.prepare(toolchain, "container", print)
    with tempfile.TemporaryDirectory() as workspace:
        recorded = {name: record(name, environment, Path(workspace)) for name in MODELS}
    (RECORDINGS / f"{sys.argv[2]}.json").write_text(json.dumps(recorded, indent=1) + "\n")
