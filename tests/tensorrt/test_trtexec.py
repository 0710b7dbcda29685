"""The whole job against the fake trtexec, which refuses what the real one of each release refuses."""

import configparser
import re
import shutil

import numpy as np
import onnx
import pytest
import yaml
from PIL import Image

from orchestrator.errors import Unavailable
from orchestrator.executors.gpu import require_gpu
from tests.precision.models import with_loud_layer_norm
from tests.support import ROOT, noise
from tests.tensorrt import models

LENGTHS = {"ids": {"shape": {"min": [1, 2], "opt": [1, 4], "max": [3, 9]}}}


def convert(project, model, toolchain="tensorrt", precision="fp32", options=None, **keys):
    target = {"toolchain": toolchain, "precision": precision, "options": options or {}}
    return project.convert(model, target, "host", **keys)


def run_ready_recipe(project, name, model):
    recipe = shutil.copy(ROOT / "recipes" / f"{name}.yaml", project.folder)
    onnx.save(
        model, project.folder / yaml.safe_load((ROOT / "recipes" / f"{name}.yaml").read_text())["source"]
    )
    [result] = project.run(recipe, "host")
    return project.manifest(result.dir), project.out / result.dir


@pytest.mark.parametrize(
    ("toolchain", "version", "integers", "decomposed"),
    [
        ("tensorrt-8.5", "8.5.2", "int32", True),
        ("tensorrt-8.6", "8.6.1", "int32", False),
        ("tensorrt-10", "10.3.0", "int64", False),
        ("tensorrt-11", "11.1.0", "int64", False),
    ],
)
def test_each_release_builds_and_verifies(project, machine, toolchain, version, integers, decomposed):
    machine.install(version, skips_tactics=True)
    manifest = convert(project, models.encoder(), toolchain, options={"workspace_mib": 512}, inputs=LENGTHS)
    assert manifest.status == "verified", manifest.reason
    assert len(machine.builds) == 1
    assert [repair.partition(":")[0] for repair in manifest.repairs] == ["decompose"] * decomposed
    assert manifest.inputs[0].artifact_dtype == manifest.outputs[1].artifact_dtype == integers
    assert manifest.details == {"tensorrt": version, "profiles": {"ids": LENGTHS["ids"]["shape"]}}
    assert manifest.toolchain.gpu == "NVIDIA L4, 570.86"


def test_an_open_batch_gets_a_profile_and_awkward_names_work(project, machine):
    machine.install()
    manifest = convert(project, models.convolution("N, 3, 8, 8", name="it's a,b:0"))
    assert manifest.status == "verified", manifest.reason
    assert manifest.inputs[0].name == "it's a,b:0"
    assert any("from 1x3x8x8 to 2x3x8x8" in note for note in manifest.notes)


def test_a_wrong_engine_is_not_kept(project, machine):
    machine.install(skew=1.05)
    manifest = project.convert(
        models.convolution(), {"toolchain": "tensorrt", "budget": {"attempts": 1}}, "host"
    )
    assert manifest.status == "failed" and "wrong answers" in manifest.reason
    assert not list(project.out.rglob("*.engine"))


def test_an_engine_left_by_a_failed_run_is_not_kept(project, machine):
    machine.install(fails_after_saving=True)
    target = {"toolchain": "tensorrt", "budget": {"attempts": 1}}
    assert project.convert(models.convolution(), target, "host").status == "failed"
    assert not list(project.out.rglob("*.engine"))


@pytest.mark.parametrize(
    ("quirk", "given", "repair"),
    [({"free_mib": 1000}, None, "lowered to 512 MiB"), ({"needs_mib": 200}, 64, "raised to 256 MiB")],
)
def test_the_workspace_follows_the_failure(project, machine, quirk, given, repair):
    machine.install(**quirk)
    manifest = convert(project, models.convolution(), options={"workspace_mib": given})
    assert manifest.status == "verified", manifest.reason
    assert manifest.repairs[-1] == f"workspace: {repair}"


def test_a_gpu_that_is_full_ends_the_retries(project, machine):
    machine.install(free_mib=1)
    manifest = convert(project, models.convolution(), options={"workspace_mib": 128})
    assert manifest.status == "failed" and "ran out of memory" in manifest.reason
    assert len(machine.builds) == 2


def test_results_and_timings_are_kept_for_each_gpu(project, machine):
    recipe = project.recipe(models.convolution(), ["tensorrt"])

    def build(gpu, **options):
        machine.install(gpu=gpu)
        [result] = project.run(recipe, "host", **options)
        assert (result.status, result.attempts) == ("verified", 1)
        log = (project.out / result.dir / "logs/attempt-1.log").read_text()
        return "result" if result.cached else "timings" if "Loaded timing cache" in log else "nothing"

    reused = [build("L4"), build("L4"), build("T4"), build("L4", force=True)]
    assert reused == ["nothing", "result", "nothing", "timings"]


def test_an_operator_that_the_log_names_is_decomposed(project, machine):
    machine.install("8.6.1", lacks=["HardSwish"])
    model = models.parse("g (float[1, 9] x) => (float[1, 9] y) { y = HardSwish(x) }", 14)
    manifest = convert(project, model, "tensorrt-8.6")
    assert (manifest.status, len(manifest.attempts)) == ("verified", 2)


def test_plugins_are_loaded_to_build_and_to_run_on_a_dla(project, machine):
    machine.install("8.5.2", lacks=["Conv"])
    (project.folder / "my plugin.so").write_text("Conv")
    options = {"plugins": ["my plugin.so"], "dla_core": 1, "deepstream": True}
    manifest = convert(project, models.convolution("N, 3, 8, 8"), "tensorrt-8.5", "fp16", options)
    assert manifest.status == "verified", manifest.reason
    assert {"--useDLACore=1", "--allowGPUFallback", "--fp16"} <= set(machine.builds[0])
    assert manifest.files[0].path == "model.onnx_b1_dla1_fp16.engine"


def test_int8_is_allowed_only_for_a_quantized_graph(project, machine):
    machine.install()
    assert convert(project, models.quantized()).status == "verified"
    assert "--int8" in machine.builds[0]


def test_int8_is_calibrated_in_the_graph_and_not_by_trtexec(project, machine):
    machine.install("8.6.1")
    np.savez(project.folder / "real.npz", x=noise(16, 3, 8, 8))
    manifest = convert(project, models.convolution(name="x"), "tensorrt-8.6", "int8", samples="real.npz")
    assert manifest.status == "verified", manifest.reason
    assert manifest.reduction.form == "symmetric" and "--int8" in machine.builds[0]


@pytest.mark.parametrize("name", ["norm", "a,b", ""])
def test_a_layer_that_overflows_is_named_to_trtexec(project, machine, name):
    machine.install()
    model = with_loud_layer_norm(fused=True)
    [norm] = [node for node in model.graph.node if node.name == "norm"]
    norm.name = name
    manifest = convert(project, model, precision="fp16")
    assert manifest.status == "verified", manifest.reason
    [layers] = [flag for flag in machine.builds[-1] if flag.startswith("--layerPrecisions=")]
    assert re.fullmatch(r"--layerPrecisions=\w+:fp32", layers) and len(manifest.reduction.kept) == 1
    assert "--precisionConstraints=obey" in machine.builds[-1]


def test_no_driver_is_no_fault_of_the_model(project, machine):
    machine.install(no_driver=True)
    manifest = convert(project, models.convolution())
    assert manifest.status == "unavailable" and "driver" in manifest.reason
    assert len(machine.builds) == 1


def test_the_host_must_have_the_release_that_is_asked_for(project, machine):
    machine.install("8.5.2")
    manifest = convert(project, models.convolution(), "tensorrt-10")
    assert manifest.status == "unavailable" and "v8502" in manifest.reason


def test_no_gpu_is_unavailable_before_any_engine_is_asked(project, machine, monkeypatch):
    machine.program("nvidia-smi", "#!/bin/sh\nexit 9\n")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.folder}/no.sock")
    manifest = project.convert(models.convolution(), "tensorrt", "container")
    assert manifest.status == "unavailable" and "needs an NVIDIA GPU" in manifest.reason


def test_the_gpu_is_the_one_that_cuda_will_use(machine, monkeypatch):
    machine.install()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    assert require_gpu("tensorrt") == "Second GPU, 570.86"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with pytest.raises(Unavailable, match="CUDA_VISIBLE_DEVICES=-1"):
        require_gpu("tensorrt")


def test_yolov7_for_deepstream(project, machine):
    machine.install("8.5.2")
    (project.folder / "yolov7-tiny-samples").mkdir()
    for number in range(3):
        pixels = np.random.default_rng(number).integers(0, 256, (640, 640, 3), np.uint8)
        Image.fromarray(pixels).save(project.folder / f"yolov7-tiny-samples/{number}.png")
    manifest, folder = run_ready_recipe(project, "yolov7-tiny-deepstream", models.yolov7_with_nms(640))
    assert (manifest.status, manifest.repairs) == ("verified", []), manifest.reason
    assert [file.path for file in manifest.files] == ["model.onnx_b1_gpu0_fp16.engine", "config_infer.txt"]
    config = configparser.ConfigParser()
    config.read(folder / "config_infer.txt")
    expected = {
        "model-engine-file": "model.onnx_b1_gpu0_fp16.engine",
        "network-mode": "2",
        "batch-size": "1",
        "infer-dims": "3;640;640",
        "net-scale-factor": str(1 / 255),
        "maintain-aspect-ratio": "1",
    }
    assert expected.items() <= dict(config["property"]).items()


def test_deepstream_gets_the_recipes_preprocess_or_says_what_it_cannot_do(project, machine):
    machine.install()
    rule = {"channels": "bgr", "mean": [104, 117, 123], "scale": 0.5}
    manifest = convert(project, models.convolution(), options={"deepstream": True}, preprocess=rule)
    assert manifest.status == "verified", manifest.reason
    lines = next(project.out.rglob("config_infer.txt")).read_text().splitlines()
    assert {"net-scale-factor=0.5", "offsets=104.0;117.0;123.0", "model-color-format=1"} <= set(lines)

    rule["scale"] = [0.1, 0.2, 0.3]
    manifest = convert(project, models.convolution(), options={"deepstream": True}, preprocess=rule)
    assert manifest.status == "failed" and "net-scale-factor: 0.2" in manifest.reason


def test_wrong_detections_fail(project, machine):
    machine.install(skew=1.5)
    target = {"toolchain": "tensorrt", "precision": "fp16", "budget": {"attempts": 1}}
    manifest = project.convert(models.yolov7_with_nms(), target, "host")
    assert manifest.status == "failed" and "wrong answers" in manifest.reason


def test_keras_yolov3_is_profiled_before_the_first_attempt(project, machine):
    machine.install()
    manifest, _ = run_ready_recipe(project, "yolov3-keras-tensorrt", models.keras_yolov3(nms=True))
    assert manifest.status == "verified", manifest.reason
    [build] = machine.builds
    assert {"--minShapes=input_1:1x3x320x320", "--maxShapes=input_1:1x3x608x608"} <= set(build)


def test_keras_yolov3_is_pinned_and_an_old_trtexec_cannot_show_its_nms(project, machine):
    machine.install("8.6.1")
    inputs = {"input_1": {"shape": [1, 3, 64, 64]}}
    manifest = convert(project, models.keras_yolov3(nms=True), "tensorrt-8.6", inputs=inputs)
    assert manifest.status == "built" and "'kept' depends on the data" in manifest.reason
    [build] = machine.builds
    assert not any("Shapes" in flag for flag in build)


def test_open_sizes_are_never_guessed(project, machine):
    machine.install()
    manifest = convert(project, models.keras_yolov3())
    assert manifest.status == "failed" and "input_1: {shape: [1, 3, SIZE, SIZE]}" in manifest.reason
    assert not machine.builds
