"""TensorFlow sources. The tests that install TensorFlow are slow."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from orchestrator import executors, toolchains
from orchestrator.backends.openvino.signatures import SIGNATURES
from orchestrator.backends.tensorflow.graph import Pipeline
from orchestrator.diagnosis import read_log
from orchestrator.errors import UsageError
from orchestrator.job import fingerprint
from orchestrator.manifest import Binding
from orchestrator.plan import plan
from orchestrator.verify.bindings import from_artifact
from tests.support import EXAMPLES, ROOT, need

WITH_MO = ["openvino-2021.4", "openvino-2022.3", "openvino-2024.6"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    need("tensorflow")
    folder, toolchain = tmp_path_factory.mktemp("tensorflow"), toolchains.get("tensorflow")
    python = executors.prepare(toolchain, "venv", print).location
    subprocess.run(
        [python, Path(__file__).with_name("make_models.py")], cwd=folder, env=toolchain.env, check=True
    )
    return folder


def test_every_file_of_a_saved_model_is_in_the_key(project):
    names = [
        "saved/saved_model.pb",
        "saved/variables/variables.index",
        "saved/assets/words",
        "pipeline.config",
    ]
    for name in names:
        (project.folder / name).parent.mkdir(exist_ok=True)
        (project.folder / name).write_text("old")
    [job] = plan([project.folder / "saved"], ["openvino-2022.3"])
    assert (job.toolchain.name, job.reference.name) == ("openvino-2022.3-tf", "tensorflow")
    keys = {fingerprint.take(job, None).baseline}
    for name in names:
        (project.folder / name).write_text("newer")
        keys.add(fingerprint.take(job, None).baseline)
    assert len(keys) == len(names) + 1


def test_onnx_jobs_need_no_tensorflow():
    [job] = plan([EXAMPLES / "digits.onnx"], ["openvino-2022.3"])
    assert (job.toolchain.name, job.reference) == ("openvino-2022.3", None)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("tensorflow", "is no target"),
        ({"toolchain": "openvino", "options": {"transformations_config": "a.json"}}, "ovc takes no"),
    ],
)
def test_wrong_targets_are_refused_before_any_work(project, target, message):
    with pytest.raises(UsageError, match=message):
        plan([project.recipe("model.pb", [target])])


def test_the_pipeline_gives_the_size():
    assert Pipeline("fixed_shape_resizer {\n# height: 1\nwidth: 640 height: 320 }").fixed_size == (320, 640)
    free = "keep_aspect_ratio_resizer { min_dimension: 600 max_dimension: 1024 %s }"
    assert Pipeline(free % "").fixed_size is None
    assert Pipeline(free % "pad_to_max_dimension: true").fixed_size == (1024, 1024)


def test_a_table_of_detections_becomes_the_models_outputs():
    table = np.float32([[[[1, 3, 0.9, 1, 2, 3, 4], [-1, 0, 0, 0, 0, 0, 0], [0, 9, 9, 9, 9, 9, 9]]]])
    common = {"dtype": "float32", "shape": None, "artifact_name": "table", "artifact_dtype": "float32"}
    columns = {"count": [0], "labels": [1], "boxes": [4, 3, 6, 5]}
    bindings = [Binding(name=name, detection_columns=own, **common) for name, own in columns.items()]
    found = from_artifact({"table": table}, bindings, dict.fromkeys(columns, np.zeros(2)))
    assert {name: array.tolist() for name, array in found.items()} == {
        "count": [0, 1],
        "labels": [[0], [3]],
        "boxes": [[[0, 0, 0, 0]], [[2, 1, 4, 3]]],
    }


def test_a_wrong_transformations_file_is_named_before_what_follows_from_it():
    log = (
        "[ ERROR ]  Shape is not fully defined for output 0. [ ERROR ]  Failed to match nodes from custom "
        "replacement description with id 'ObjectDetectionAPISSDPostprocessorReplacement':"
    )
    assert read_log(log, SIGNATURES)[0].code == "wrong-transformations"


@pytest.mark.parametrize("toolchain", ["openvino", "openvino-2022.3"])
def test_an_onnx_model_can_take_its_channels_in_reverse(project, toolchain):
    from orchestrator.graph.tiny import save_tiny_network

    need(toolchain)
    target = {"toolchain": toolchain, "options": {"reverse_input_channels": True}}
    manifest = project.convert(save_tiny_network(project.folder / "tiny.onnx"), target)
    assert (manifest.status, manifest.inputs[0].reversed_axis) == ("verified", 1)


@pytest.mark.slow
def test_frozen_graphs_and_saved_models(project, models):
    targets = ["openvino", *WITH_MO, "onnxruntime"]
    frozen = {"inputs": {"gain:0": {"value": 2, "freeze": True}}}
    recipes = [
        project.recipe(models / "classifier.pb", targets, "frozen", **frozen),
        project.recipe(models / "saved", targets, "saved"),
    ]
    for result in project.run(recipes):
        assert (result.status, result.attempts) == ("verified", 1), result
        assert any("tf2onnx" in line for line in result.repairs) == (result.target == "onnxruntime")
    old = project.manifest("frozen/openvino-2021.4")
    assert {port.name: port.permutation for port in (*old.inputs, *old.outputs)} == {
        "image": [0, 3, 1, 2],
        "heatmap": [0, 3, 1, 2],
        "logits": None,
    }
    assert [port.name for port in project.manifest("saved/openvino").outputs] == ["embedding", "scores"]


@pytest.mark.slow
def test_the_ready_recipe_for_a_detector(project, models):
    shutil.copytree(models / "ssd", project.folder / "models/ssd")
    [result] = project.run(shutil.copy(ROOT / "recipes/ssd-mobilenet-openvino.yaml", project.folder))
    assert (result.status, result.attempts) == ("verified", 1), result
    manifest = project.manifest(result.dir)
    assert (manifest.inputs[0].shape, manifest.inputs[0].reversed_axis) == ([1, 64, 64, 3], 3)
    assert manifest.outputs[0].detection_columns == [4, 3, 6, 5]
    assert len({port.artifact_name for port in manifest.outputs}) == 1
    assert "--reverse_input_channels" in (project.out / result.dir / "logs/attempt-1.log").read_text()


@pytest.mark.slow
def test_the_transformations_are_chosen_from_the_graph(project, models):
    targets = [*WITH_MO, "openvino", "onnxruntime"]
    for result in project.run(project.recipe(models / "ssd/frozen_inference_graph.pb", targets)):
        assert (result.status, result.attempts) == ("verified", 1), result
        chosen = project.manifest(result.dir).details.get("transformations_config")
        assert chosen == ("ssd_support_api_v1.14.json" if result.target in WITH_MO else None)


@pytest.mark.slow
def test_the_next_transformations_are_tried(project, models):
    target = {"toolchain": "openvino-2022.3", "options": {"transformations_config": "ssd_v2_support.json"}}
    manifest = project.convert(models / "ssd_with_two_casts/frozen_inference_graph.pb", target)
    assert manifest.attempts[0].findings[0].code == "wrong-transformations"
    assert [attempt.outcome for attempt in manifest.attempts] == ["failed", "verified"]
    assert manifest.details["transformations_config"] == "ssd_support_api_v1.15.json"  # the newer of two


@pytest.mark.slow
def test_what_mo_cannot_read_goes_through_onnx(project, models):
    manifest = project.convert(models / "triangle.pb", "openvino-2022.3")
    assert manifest.status == "verified", manifest.reason
    assert manifest.attempts[0].outcome == "failed" and manifest.repairs[0].startswith("tf2onnx")


@pytest.mark.slow
def test_another_models_pipeline_is_caught(project, models):
    text = (models / "ssd/pipeline.config").read_text()
    (project.folder / "other.config").write_text(text.replace("max_scale: 0.6", "max_scale: 0.65"))
    target = {"toolchain": "openvino-2022.3", "options": {"pipeline_config": "other.config"}}
    manifest = project.convert(models / "ssd/frozen_inference_graph.pb", target)
    assert manifest.status == "failed" and "wrong answers" in manifest.reason, manifest.reason


@pytest.mark.slow
def test_bad_sources_are_explained(project, models):
    (project.folder / "page.pb").write_text("<html>Not found</html>")
    sources = {
        "not a frozen graph": "page.pb",
        "It has: heatmap, logits": {"uri": str(models / "classifier.pb"), "outputs": ["logit"]},
        "It has: serving_default": {"uri": str(models / "saved"), "signature": "predict"},
    }
    recipes = [project.recipe(source, ["openvino"], f"r{n}") for n, source in enumerate(sources.values())]
    for message, result in zip(sources, project.run(recipes), strict=True):
        assert result.status == "failed" and message in result.reason, result


@pytest.mark.slow
def test_a_bare_graph_on_the_command_line(project, models):
    assert "verified" in project.cli("run", models / "classifier.pb", "--target", "openvino")
