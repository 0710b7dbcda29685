"""With the real converter, in the image that CONVERT_TEST_TNN_IMAGE names."""

import os

import onnx
import pytest
import yaml

from tests.support import ROOT
from tests.tnn import cases

IMAGE = os.environ.get("CONVERT_TEST_TNN_IMAGE")
pytestmark = pytest.mark.skipif(not IMAGE, reason="set CONVERT_TEST_TNN_IMAGE to an image of TNN's converter")


def test_the_lite_mono_recipe_is_verified_at_the_first_attempt(project):
    recipe = yaml.safe_load((ROOT / "recipes/lite-mono-tnn.yaml").read_text())
    target = {**recipe["targets"][0], "image": IMAGE}
    recipes = [project.recipe(cases.lite_mono(opset), [target], f"opset-{opset}") for opset in (11, 17)]
    for result in project.run(recipes, "container"):
        assert (result.status, result.attempts) == ("verified", 1), result.reason
        assert " -half" in (project.out / result.dir / "logs/attempt-1.log").read_text()


def test_external_weights_are_embedded(project):
    model = onnx.ModelProto.FromString(cases.REPAIRED["conv-defaults"].SerializeToString())
    onnx.save(
        model, project.folder / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0
    )
    manifest = project.convert("m.onnx", {"toolchain": "tnn", "image": IMAGE}, "container")
    assert manifest.status == "verified", manifest.reason
    assert [file.path for file in manifest.files] == ["model.tnnproto", "model.tnnmodel"]


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "models"), [("fp32", cases.REPAIRED), ("fp16", cases.IN_FP16)])
def test_every_known_trap_is_avoided(project, precision, models):
    target = {"toolchain": "tnn", "image": IMAGE, "precision": precision, "budget": {"attempts": 2}}
    results = project.run(
        [project.recipe(model, [target], name) for name, model in models.items()], "container"
    )
    failed = {result.recipe: result.reason for result in results if result.status != "verified"}
    # The older generation has no working TopK and takes no scalar input.
    assert not failed or failed.keys() == {"top-k", "input-scalar"}, failed
