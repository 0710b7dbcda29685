import numpy as np
import onnxruntime
import pytest
from PIL import Image

from tests.precision import models
from tests.precision.conftest import picture
from tests.support import need, noise

MEAN, DEVIATION = [103.5, 116.3, 123.7], [57.4, 57.1, 58.4]
PREPROCESS = {
    "channels": "bgr",
    "mean": MEAN,
    "scale": [f"1/{it}" for it in DEVIATION],
    "resize": "letterbox",
}


@pytest.mark.parametrize(
    "toolchain",
    [
        *("openvino-2021.4", "openvino-2022.3", "openvino", "mnn"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("ncnn", "litert", "qnn")),
    ],
)
def test_baked_and_unbaked_both_give_the_models_answers(project, photos, toolchain):
    need(toolchain)
    targets = [{"toolchain": toolchain, "name": name, "bake": name == "baked"} for name in ("plain", "baked")]
    results = project.run(
        project.recipe(models.convolutions(), targets, samples="photos", preprocess=PREPROCESS)
    )
    plain, baked = (project.manifest(result.dir) for result in results)
    assert (plain.status, baked.status) == ("verified", "verified"), baked.reason
    assert (plain.inputs[0].shape[1:], baked.inputs[0].shape[1:]) == ([3, 16, 16], [16, 16, 3])
    assert (plain.preprocess["mean"], baked.preprocess["mean"]) == (MEAN, [0, 0, 0])
    assert baked.inputs[0].artifact_dtype == "uint8" or toolchain in ("openvino-2021.4", "ncnn", "qnn")


def test_a_baked_artifact_takes_an_image_as_it_is_in_memory(project):
    model, pixels = models.convolutions(), np.asarray(picture(7, (16, 16)))[None]
    manifest = project.convert(model, {"toolchain": "onnxruntime", "bake": True}, preprocess=PREPROCESS)
    assert manifest.status == "verified"
    by_hand = np.float32((pixels[..., ::-1] - np.array(MEAN)) / DEVIATION).transpose(0, 3, 1, 2)
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": by_hand})
    got = onnxruntime.InferenceSession(project.out / "model/onnxruntime/model.ort").run(
        None, {"image": pixels}
    )
    np.testing.assert_allclose(got, wanted, atol=1e-4)


def test_baking_goes_with_int8(project, photos):
    Image.new("RGB", (9, 9)).save(photos / "black.jpg")
    target = {"toolchain": "openvino", "precision": "int8", "bake": True}
    manifest = project.convert(models.convolutions(), target, samples="photos", preprocess=PREPROCESS)
    assert manifest.status == "verified" and manifest.reduction.share > 0.9


def test_arrays_that_no_image_gives_cannot_verify_a_baked_artifact(project):
    np.save(project.folder / "x.npy", noise(4, 3, 16, 16))
    target = {"toolchain": "openvino", "bake": True}
    manifest = project.convert(models.convolutions(), target, samples="x.npy", preprocess=PREPROCESS)
    assert manifest.status == "failed" and "makes of no image" in manifest.reason
