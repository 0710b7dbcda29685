"""Graphs that some OpenVINO converts with exit 0 and wrong numbers."""

import json
import subprocess

import numpy as np
import onnxruntime
import pytest

from orchestrator import executors, toolchains
from tests.support import ROOT, need, noise, onnx_model

IMAGE = "(float[1, 4, 8, 8] x) => (float[{}] y) {{ y = {} }}"
GRAPHS = {
    "huge": onnx_model("(int64[1, 8] x) => (int64[1, 8] y) { y = Add(x, big) }", big=np.array(2**40)),
    "antialias": onnx_model(
        IMAGE.format("1, 4, 4, 4", 'Resize<mode = "linear", antialias = 1>(x, "", scales)'),
        opset=18,
        scales=np.float32([1, 1, 0.5, 0.5]),
    ),
    "gelu": onnx_model(IMAGE.format("1, 4, 8, 8", 'Gelu<approximate = "tanh">(x)'), opset=20, ir=9),
    "mean": onnx_model(IMAGE.format("1, 1, 8, 8", "ReduceMean(x, axes)"), opset=18, axes=np.array([1])),
    "softmax": onnx_model(IMAGE.format("1, 4, 8, 8", "Softmax<axis = 1>(x)")),
}
WRONG_IN = {
    "openvino": ["huge", "antialias"],
    "openvino-2022.3": ["huge", "antialias", "mean"],
    "openvino-2021.4": ["huge", "antialias", "gelu", "softmax"],
}
RUN = """
import sys, json, numpy, runtime
core, sample = runtime.core(), {"x": numpy.array(json.load(sys.stdin), sys.argv[2])}
if runtime.is_2021(core):
    answers = core.load_network(core.read_network(sys.argv[1]), "CPU", {"ENFORCE_BF16": "NO"}).infer(sample)
else:
    answers = core.compile_model(sys.argv[1], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(sample)
print(json.dumps(next(iter(answers.values())).tolist()))
"""


def run_by_hand(name, xml, x):
    python = executors.prepare(toolchains.get(name), "venv", print).location
    variables = {
        "CI": "true",
        "HOME": str(xml.parent),
        "LD_LIBRARY_PATH": python.replace("bin/python", "lib"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPATH": str(ROOT / "orchestrator/backends/openvino/inside"),
    }
    argv = [python, "-c", RUN, xml, x.dtype.name]
    return json.loads(subprocess.check_output(argv, input=json.dumps(x.tolist()), env=variables, text=True))


@pytest.mark.parametrize("name", WRONG_IN)
def test_they_never_end_verified_with_wrong_numbers(project, name):
    need(name)
    target = {"toolchain": name, "budget": {"attempts": 2}}
    for result in project.run([project.recipe(GRAPHS[graph], [target], graph) for graph in WRONG_IN[name]]):
        xml = project.out / result.dir / "model.xml"
        if result.recipe == "huge":
            assert result.status == "failed" and not xml.exists()
        elif result.status == "verified":
            x = 2 * noise(1, 4, 8, 8, seed=7)
            [truth] = onnxruntime.InferenceSession(GRAPHS[result.recipe].SerializeToString()).run(
                None, {"x": x}
            )
            np.testing.assert_allclose(run_by_hand(name, xml, x), truth, atol=1e-5)
        else:
            assert (result.recipe, result.status) == ("antialias", "failed") and not xml.exists()


def test_an_operator_that_nothing_cures_is_named_and_not_retried(project):
    need("openvino")
    manifest = project.convert(onnx_model("(float[4, 3, 3] x) => (float[4] y) { y = Det(x) }"), "openvino")
    assert (manifest.status, len(manifest.attempts)) == ("failed", 1) and "Det" in manifest.reason
