"""TIDL jobs from end to end. Stock onnxruntime 1.15 is real here; TI's providers are `fake/`."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from PIL import Image

from orchestrator import executors, toolchains
from tests.support import ROOT, Project, need
from tests.tidl import models

FAKE = Path(__file__).parent / "fake"


def run_on_host(project, recipes, providers=""):
    """With stock onnxruntime 1.15 as the host's Python, and an empty shell of a tidl_tools folder."""
    need("tidl-10.1", "onnxruntime-1.15")
    python = executors.prepare(toolchains.get("onnxruntime-1.15"), "venv", print).location
    tools = project.folder / "tidl_tools"
    tools.mkdir()
    for name in ("libtidl_onnxrt_EP.so", "device_config.cfg"):
        (tools / name).touch()
    (tools / "python3").write_text(f'#!/bin/sh\nPYTHONPATH="{providers}" exec "{python}" -B "$@"\n')
    (tools / "python3").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
        patch.setenv("LD_LIBRARY_PATH", str(tools))
        project.run(recipes, "host")


def int8(name, **options):
    target = {"toolchain": "tidl-10.1", "name": name, "precision": "int8", "options": options}
    return {**target, "budget": {"attempts": 2}}


def faulty(name, fault, **options):
    return int8(name, provider_options={"fake:fault": fault}, **options)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tidl"))
    np.savez(project.folder / "small.npz", image=models.pictures(24, 8, 12))
    (project.folder / "other.prototxt").write_text('caffe_ssd { box_input: "feature" }')
    targets = [
        int8("plain"),
        int8("sixteen", tensor_bits=16, calibration_frames=4, firmware=10_01_04_00, outputs_16bit=["active"]),
        int8("denied", deny_types=["Gemm"], deny_nodes=["active"]),
        int8("all-denied", deny_types=["Conv", "Relu", "Flatten", "Gemm"]),
        int8("misspelt", deny_nodes=["stemm"]),
        int8("few-frames", calibration_frames=13),
        int8("other-prototxt", detection={"prototxt": "other.prototxt", "architecture": 3}),
        int8("short-mean", deploy={"mean": [0]}),
        *(faulty(fault, fault) for fault in ("falls-back", "unfinished", "invoke", "crashes", "lossy")),
        *(
            faulty(fault, fault)
            for fault in ("pc-only", "no-dataflow", "check", "run-fails", "takes-no-node")
        ),
        faulty("lossy-auto", "lossy", tensor_bits="auto"),
    ]
    recipes = [
        project.recipe(models.classifier(), targets, "net", samples="small.npz"),
        project.recipe(models.classifier("Gelu", opset=21, ir_version=10), ["tidl-10.1"], "new"),
        ready_ssd_recipe(project.folder),
    ]
    run_on_host(project, recipes, FAKE)
    return project


def ready_ssd_recipe(folder):
    """The recipe that ships, with a look-alike in the place of TI's model."""
    path = Path(shutil.copy(ROOT / "recipes/ssd-lite-tidl.yaml", folder))
    recipe = yaml.safe_load(path.read_text())
    for name in ("models", "samples/ssd-lite"):
        (folder / name).mkdir(parents=True)
    onnx.save(models.ssd(), folder / recipe["source"])
    (folder / recipe["targets"][0]["options"]["detection"]["prototxt"]).write_text(models.PROTOTXT)
    for number, [picture] in enumerate(models.pictures(8, 512, 512)):
        pixels = (picture.transpose(1, 2, 0) * 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"samples/ssd-lite/{number}.bmp")
    return path


def received(project, label):
    return json.loads((project.out / label / "artifacts/subgraph_0_tidl_net.bin").read_text())["options"]


def test_the_result_is_the_folder_that_tis_apps_load(done):
    manifest = done.manifest("net/plain")
    assert manifest.status == "verified", manifest.reason
    assert {file.path for file in manifest.files} == {
        "model/model.onnx",
        "artifacts/allowedNode.txt",
        "artifacts/onnxrtMetaData.txt",
        "artifacts/subgraph_0_tidl_io_1.bin",
        "artifacts/subgraph_0_tidl_net.bin",
        "param.yaml",
    }
    assert "4 of 4 nodes are offloaded, in 1 subgraph." in manifest.notes
    assert manifest.latency_ms is None
    param = yaml.safe_load((done.out / "net/plain/param.yaml").read_text())
    assert (param["task_type"], param["preprocess"]["crop"]) == ("classification", [8, 12])
    assert param["session"]["input_details"] == [
        {"name": "image", "shape": [1, 3, 8, 12], "type": "tensor(float)"}
    ]
    assert param["metric"] == {"label_offset_pred": 0}


def test_options_reach_the_provider_under_tis_names(done):
    assert received(done, "net/plain")["advanced_options:calibration_frames"] == 12
    assert {
        "tensor_bits": 16,
        "max_num_subgraphs": 16,
        "advanced_options:calibration_frames": 4,
        "advanced_options:c7x_firmware_version": "10_01_04_00",
        "advanced_options:output_feature_16bit_names_list": "active",
    }.items() <= received(done, "net/sixteen").items()


def test_denied_nodes_are_counted_as_left_on_the_arm_core(done):
    assert received(done, "net/denied")["deny_list:layer_name"] == "activation"
    details = done.manifest("net/denied").details
    assert (details["offloaded_nodes"], details["total_nodes"], details["subgraphs"]) == (2, 4, 1)


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("all-denied", "offloaded none of the 4 nodes"),
        ("misspelt", "Did you mean 'stem'?"),
        ("few-frames", "Too few calibration frames: 12 of 13"),
        ("other-prototxt", "other.prototxt names 'feature'"),
        ("short-mean", "each of the 3 channels"),
        ("falls-back", "no TIDL provider"),
        ("unfinished", "finished calibrating 0 of 1 subgraphs"),
        ("invoke", "artifacts are unusable"),
        ("lossy", "wrong answers"),
        ("pc-only", "faults on a board"),
        ("no-dataflow", "faults on a board"),
        ("check", "will not work on a board"),
        ("run-fails", "EP_FAIL"),
        ("takes-no-node", "says nothing of the artifacts"),
    ],
)
def test_what_tidl_would_pass_over_is_a_failure(done, target, reason):
    manifest = done.manifest(f"net/{target}")
    assert (manifest.status, manifest.files) == ("failed", [])
    assert reason in manifest.reason


@pytest.mark.parametrize(
    ("target", "change"), [("crashes", "optimize_graph"), ("lossy-auto", "tensor_bits: 16")]
)
def test_a_retry_changes_one_option(done, target, change):
    manifest = done.manifest(f"net/{target}")
    assert [attempt.outcome for attempt in manifest.attempts] == ["failed", "verified"]
    assert manifest.repairs[-1].startswith(change)


def test_a_model_too_new_for_onnxruntime_1_15_loads_in_it_after_repair(done):
    manifest = done.manifest("new/tidl-10.1")
    assert (manifest.status, len(manifest.attempts)) == ("verified", 1), manifest.reason
    model = onnx.load(done.out / "new/tidl-10.1/model/model.onnx")
    assert (model.ir_version, model.opset_import[0].version) == (9, 19)
    assert any("no board runs it" in note for note in manifest.notes)
    assert not (done.out / "new/tidl-10.1/param.yaml").exists()


def test_the_ssd_recipe_is_verified_by_matching_detections(done):
    manifest = done.manifest("ssd-lite-tidl/tidl-11.0")
    assert manifest.status == "verified", manifest.reason


def test_the_ssd_recipe_describes_its_model_to_tis_apps(done):
    folder = done.out / "ssd-lite-tidl/tidl-11.0"
    param = yaml.safe_load((folder / "param.yaml").read_text())
    assert (param["task_type"], param["preprocess"]["resize"]) == ("detection", 512)
    session = param["session"]
    assert (session["input_mean"], session["input_optimization"]) == ([0, 0, 0], False)
    assert session["input_scale"] == pytest.approx([1 / 255] * 3)
    assert (folder / session["model_path"]).with_suffix(".prototxt").read_text() == models.PROTOTXT
    formatter = {"name": "DetectionBoxSL2BoxLS", "src_indices": [5, 4], "dst_indices": [4, 5]}
    assert param["postprocess"]["formatter"] == formatter
    offsets = param["metric"]["label_offset_pred"]
    assert offsets == param["postprocess"]["label_offset_pred"]
    names = {
        it["id"]: it["name"] for it in yaml.safe_load((folder / "dataset.yaml").read_text())["categories"]
    }
    assert [names[offsets[label]] for label in (0, 11, 79)] == ["person", "stop sign", "toothbrush"]
    assert received(done, "ssd-lite-tidl/tidl-11.0")["object_detection:meta_arch_type"] == 3


def test_stock_onnxruntime_is_caught_though_it_would_fall_back_to_the_cpu(project):
    run_on_host(project, project.recipe(models.classifier(), ["tidl-10.1"]))
    manifest = project.manifest("model/tidl-10.1")
    assert (manifest.status, len(manifest.attempts)) == ("failed", 1)
    assert "no TIDL provider" in manifest.reason


def test_a_host_without_tis_tools_is_unavailable(project, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    manifest = project.convert(models.classifier(), "tidl", "host")
    assert manifest.status == "unavailable"
    assert "no tidl_tools on LD_LIBRARY_PATH" in manifest.reason


@pytest.mark.parametrize("bits", [8, 16])
def test_with_tis_own_tools(project, bits):
    if not (toolchain := os.environ.get("CONVERT_TEST_TIDL")):
        pytest.skip("set CONVERT_TEST_TIDL to a toolchain, such as tidl-11.0, where TI's tools can be had")
    np.savez(project.folder / "small.npz", image=models.pictures(24, 8, 12))
    target = {**int8("live", tensor_bits=bits, calibration_iterations=3), "toolchain": toolchain}
    manifest = project.convert(models.classifier(), target, "auto", samples="small.npz")
    assert manifest.status == "verified", manifest.reason
    assert manifest.details["offloaded_nodes"] > 0
