import numpy as np
import onnx_ir as ir
import pytest

from orchestrator.precision import quantize, search, study
from tests.precision import models
from tests.precision.test_fp16 import kept, weight_size
from tests.support import EXAMPLES, need, noise, onnx_model

IMAGES = {"samples": "photos", "preprocess": {"mean": 128, "scale": "1/64"}}


def int8(toolchain, **keys):
    need(toolchain)
    return {"toolchain": toolchain, "precision": "int8", **keys}


@pytest.mark.parametrize("toolchain", ["openvino", "openvino-2022.3", "onnxruntime", "onnxruntime-1.15"])
def test_every_layer_is_quantized_where_the_answers_allow(project, photos, toolchain):
    model = models.convolutions()
    manifest = project.convert(model, int8(toolchain), **IMAGES)
    assert manifest.status == "verified", manifest.reason
    assert not manifest.reduction.kept and weight_size(manifest) < 0.4 * model.ByteSize()
    assert (manifest.reduction.calibration_samples, manifest.samples) == (12, 13)  # and a batch of two


def test_the_layer_that_suffers_stays_in_float(project, photos):
    manifest = project.convert(models.convolutions(outlier=300), int8("openvino"), **IMAGES)
    assert manifest.status == "verified" and list(kept(manifest)) == ["second"]


@pytest.mark.parametrize("toolchain", ["openvino", "onnxruntime"])
def test_a_trained_classifier_keeps_its_classes(project, toolchain):
    manifest = project.convert(
        EXAMPLES / "digits.onnx", int8(toolchain), samples=str(EXAMPLES / "digits.npz")
    )
    assert manifest.status == "verified" and manifest.reduction.share > 0.9
    assert (manifest.agreement.measure, manifest.agreement.share) == ("top-1 agreement", 1)


def test_verification_sees_what_calibration_did_not(project):
    """The samples that verify are far louder than those that calibrate."""
    loudness = np.float32([30, 30, 1, 1] * 5).reshape(-1, 1, 1, 1)
    np.save(project.folder / "x.npy", noise(20, 3, 16, 16) * loudness)
    manifest = project.convert(models.convolutions(), int8("openvino"), samples="x.npy")
    assert manifest.status == "failed" and "No layer can be int8" in manifest.reason


def test_a_calibration_serves_other_targets_and_later_runs(project, photos):
    project.convert(models.convolutions(), int8("openvino"), **IMAGES)
    [ranges] = (project.cache / "lessons/calibrations").iterdir()
    written = ranges.stat().st_mtime_ns
    assert project.convert(models.convolutions(), int8("onnxruntime"), **IMAGES).status == "verified"
    assert [*ranges.parent.iterdir()] == [ranges] and ranges.stat().st_mtime_ns == written


def test_int8_is_refused_without_enough_real_samples_or_a_toolchain_for_it(project):
    for target, said in ((int8("openvino"), "never on noise"), (int8("ncnn"), "ncnn has no int8")):
        samples = {} if "noise" in said else {"samples": "x.npy"}
        assert said in project.cli(
            "run", project.recipe(models.convolutions(), [target], **samples), exit_code=2
        )
    np.save(project.folder / "x.npy", noise(1, 3, 16, 16).repeat(50, 0))
    assert (
        "`samples` has 1" in project.convert(models.convolutions(), int8("openvino"), samples="x.npy").reason
    )


def test_tensorrt_gets_symmetric_int8_and_float_biases(tmp_path):
    model = ir.from_proto(models.convolutions())
    model.opset_imports[""] = 13
    ranges = study.measure_ranges(model, [{"image": noise(1, 3, 16, 16) + 1}], tmp_path)
    layers = [study.key(node) for node in quantize.quantizable(model, ranges)]
    graph = quantize.quantized(model, layers, ranges, "symmetric").graph
    zeros = [node.inputs[2].const_value.numpy() for node in graph if node.op_type == "DequantizeLinear"]
    assert len(zeros) == 8 and all(zero.dtype == np.int8 and not zero.any() for zero in zeros)


def test_tensorrt_builds_that_form(project, photos):
    manifest = project.convert(models.convolutions(), int8("tensorrt-rtx"), **IMAGES)
    assert (manifest.status, len(manifest.attempts)) == ("built", 1) and manifest.reduction.share > 0.99


def test_errors_are_measured_before_a_detector_picks_its_boxes():
    text = """(float[1, 8] x) => (float[1, 2] y) {
        scores = Sigmoid(x)
        best, places = TopK(scores, k)
        y = Neg(best)
    }"""
    part = study.smooth_part(ir.from_proto(onnx_model(text, k=np.array([2]))))
    assert [value.name for value in part.graph.outputs] == ["scores"]


def test_each_rung_halves_the_harm_that_is_left():
    harms = {("a",): 100, ("b",): 4, ("c",): 3, ("d",): 3, ("e",): 0}
    assert ["".join(sorted(rung)) for rung in search.ladder(harms)] == ["a", "abd", "abcd", "abcde"]
