import numpy as np
import onnx
import onnx_ir as ir
import pytest

from orchestrator.normalize.editor import Editor
from orchestrator.precision import halves, study
from orchestrator.verify.reference import Runner
from tests.precision import models
from tests.support import need, noise, onnx_model

slow = pytest.mark.slow


def weight_size(manifest):
    return max(file.size for file in manifest.files)


def kept(manifest):
    return {entry.node.split("'")[1]: entry.reason for entry in manifest.reduction.kept}


def in_both(project, model, toolchain):
    need(toolchain)
    targets = [{"toolchain": toolchain, "name": name, "precision": name} for name in ("fp32", "fp16")]
    results = project.run(project.recipe(model, targets))
    assert [result.status for result in results] == ["verified"] * 2, [result.reason for result in results]
    single, half = (project.manifest(result.dir) for result in results)
    return half, weight_size(half) / weight_size(single)


@pytest.mark.parametrize(
    "toolchain",
    [
        *("openvino", "openvino-2022.3", "openvino-2021.4", "mnn"),
        *(pytest.param(name, marks=slow) for name in ("openvino-2024.6", "ncnn", "litert")),
    ],
)
def test_weights_beyond_fp16_are_kept_and_the_rest_halved(project, toolchain):
    manifest, size = in_both(project, models.with_huge_weights(), toolchain)
    assert "weights reach" in kept(manifest)["huge"]
    assert len(manifest.attempts) == 1 and size < 0.56


@pytest.mark.parametrize("toolchain", ["openvino", "tensorrt-rtx"])
@pytest.mark.parametrize("fused", [True, False])
def test_a_layer_norm_that_overflows_stays_fp32(project, toolchain, fused):
    need(toolchain)
    manifest = project.convert(
        models.with_loud_layer_norm(fused), {"toolchain": toolchain, "precision": "fp16"}
    )
    assert manifest.status == ("verified" if toolchain == "openvino" else "built")
    assert "norm" in kept(manifest) and not {"first", "last"} & kept(manifest).keys()
    if toolchain == "openvino":
        assert 'name="precise"' in (project.out / "model/openvino/model.xml").read_text()


@pytest.mark.parametrize("toolchain", ["openvino", "mnn"])
def test_the_search_finds_the_one_layer_that_spoils_the_answers(project, toolchain):
    manifest, size = in_both(project, models.with_cancellation(), toolchain)
    assert kept(manifest) == {"delicate": "the answers are sensitive to it"}
    assert size < 0.6


@pytest.mark.parametrize("extreme", [np.finfo(np.float32).min, -np.inf])
def test_weights_at_the_ends_of_float32_are_split(extreme):
    weights = np.float32([extreme, 2e38, -1e36])
    text = "(float[3] x) => (float[3] y) { y = Mul(x, w) }"
    model = ir.from_proto(onnx_model(text, w=weights))
    halves.split_weights(model, [study.key(model.graph[0])])
    answer = Runner(ir.to_proto(model).SerializeToString())({"x": np.ones(3, np.float32)})["y"]
    np.testing.assert_allclose(answer, weights, rtol=1e-4)


def test_a_result_that_stayed_mostly_fp32_says_so(project):
    model = onnx_model("(float[1, 32] x) => (float[1, 16] y) { y = MatMul(x, w) }", w=noise(32, 16) * 1e6)
    manifest = project.convert(model, {"toolchain": "openvino", "precision": "fp16"})
    assert manifest.status == "verified"
    assert "It stayed mostly fp32: 0% of its weights are fp16." in manifest.notes


def test_the_simulation_overflows_where_fp16_would(tmp_path):
    model = ir.from_proto(models.with_loud_layer_norm(fused=False))
    sample = {"x": noise(1, 4, 16)}
    exact = study.runner(model, tmp_path)(sample)["y"]
    halves.simulate(model, [study.key(node) for node in model.graph], arithmetic=True)
    assert exact.any() and not study.runner(model, tmp_path)(sample)["y"].any()


def test_a_typed_graph_is_half_the_size_and_keeps_its_interface(tmp_path):
    model, sample = ir.from_proto(models.with_loud_layer_norm(fused=True)), {"x": noise(1, 4, 16)}
    exact, size = study.runner(model, tmp_path)(sample)["y"], ir.to_proto(model).ByteSize()
    halves.retype(model, ["loud", "y"])
    onnx.checker.check_model(ir.to_proto(model), full_check=True)
    np.testing.assert_allclose(study.runner(model, tmp_path)(sample)["y"], exact, atol=0.01, strict=True)
    assert ir.to_proto(model).ByteSize() < 0.52 * size
    assert [node.op_type for node in model.graph].count("Cast") == 4


def test_sizes_and_scales_stay_exact_in_a_typed_graph():
    text = """(float[1, 1, n, 1] x) => (float[1, 1, m, 1] y, float[4] sizes, float[1, 1, n, 1] z) {
        z = Relu(x)
        y = Resize(z, , scales)
        shape = Shape(y)
        sizes = Cast<to = 1>(shape)
    }"""
    model = ir.from_proto(onnx_model(text, scales=np.float32([1, 1, 1.0001, 1])))
    halves.retype(model, [study.key(node) for node in halves.halvable(Editor(model))])
    answer = Runner(ir.to_proto(model).SerializeToString())({"x": noise(1, 1, 30001, 1)})
    assert answer["sizes"].tolist() == [1, 1, 30004, 1]
    assert {array.dtype.name for array in answer.values()} == {"float32"}
    assert all(
        node.outputs[0].dtype == ir.DataType.FLOAT16 for node in model.graph if node.op_type == "Resize"
    )
