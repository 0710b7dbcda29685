import numpy as np
import onnx
import onnx_ir as ir
import pytest

from orchestrator.limits import Limits, Rewrite
from orchestrator.normalize.facts import Facts
from orchestrator.normalize.pipeline import repair
from orchestrator.normalize.variants import FORMS, kind_of
from orchestrator.verify.reference import Runner
from tests.support import noise, onnx_model

NODES = [
    "Softmax<axis = 1>(x)",
    "LogSoftmax<axis = 0>(x)",
    "Softmax(x)",
    "ReduceMax<axes = [1]>(x)",
    "ReduceMean<axes = [0, 2], keepdims = 0>(x)",
    "ReduceMean<axes = [0, -2], keepdims = 0>(x)",
    "ArgMax<axis = 1, keepdims = 0>(x)",
    "Concat<axis = 1>(x, x)",
    "Add(x, row)",
    "Sub(row, x)",
    "Mul(x, one)",
    "Div(x, other)",
    "PRelu(x, row)",
    "Tanh(x)",
    "Clip(x, zero, one)",
    "MatMul(x, matrix)",
    "Conv<pads = [2, 1], strides = [2], dilations = [1]>(x, kernel)",
    "ConvTranspose<strides = [2], output_padding = [1]>(x, kernel)",
    "AveragePool<kernel_shape = [3], pads = [1, 1]>(x)",
    "GlobalAveragePool(x)",
]
WEIGHTS = {
    "row": noise(8),
    "one": np.float32(1),
    "zero": np.float32(0),
    "matrix": noise(8, 5),
    "kernel": noise(4, 4, 3),
}
SAMPLE = {"x": noise(2, 4, 8, seed=1), "other": noise(4, 1, seed=2)}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_keeps_the_answers(form):
    rewritten = 0
    for opset in (11, 13):
        for node in NODES:
            kind = "int64" if node.startswith("Arg") else "float"
            text = f"(float[2, 4, 8] x, float[4, 1] other) => ({kind}[] y) {{ y = {node} }}"
            proto = onnx.shape_inference.infer_shapes(onnx_model(text, opset, **WEIGHTS))
            model = ir.from_proto(proto)
            rewrite = Rewrite(form, kind_of(model.graph[0], Facts(model)))
            repaired = repair(model, Limits(rewrites=(rewrite,)))
            rewritten += any(line.startswith(form) for line in repaired.repairs)
            onnx.checker.check_model(after := ir.to_proto(repaired.model), full_check=True)
            expected, actual = (Runner(each.SerializeToString())(SAMPLE)["y"] for each in (proto, after))
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, err_msg=node, strict=True)
    assert rewritten
