"""`convert run` with the real converters, in venvs."""

import hashlib
import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import orchestrator
from tests.support import EXAMPLES, ROOT, dense, need, noise, onnx_model

OPEN = "(float[N, 4, H] x) => (float[N, 4, H] y) { y = Tanh(x) }"


def test_the_demo_is_verified_then_cached(project):
    need("openvino", "onnxruntime-1.15")
    printed = project.cli("run", EXAMPLES / "digits.yaml")
    assert "2 verified" in printed and "\x1b" not in printed
    plain, repaired = project.report()
    assert plain | {"seconds": 0} == {
        "recipe": "digits",
        "target": "openvino",
        "status": "verified",
        "cached": False,
        "executor": "venv",
        "dir": "digits/openvino",
        "repairs": [],
        "attempts": 1,
        "reason": None,
        "notes": ["The batch stays open."],
        "ok": True,
        "seconds": 0,
    }
    assert repaired["attempts"] == 1 and any("IR 10 to 9" in line for line in repaired["repairs"])

    folder = project.out / "digits/onnxruntime-1.15"
    manifest = project.manifest("digits/onnxruntime-1.15")
    assert manifest.source.sha256 == hashlib.sha256((EXAMPLES / "digits.onnx").read_bytes()).hexdigest()
    for file in manifest.files:
        assert hashlib.sha256((folder / file.path).read_bytes()).hexdigest() == file.sha256
    assert (folder / "logs/attempt-1.log").read_text().startswith("$ python -m onnxruntime.tools")
    images = dict(np.load(EXAMPLES / "digits.npz"))
    ours, theirs = (
        onnxruntime.InferenceSession(path) for path in (folder / "model.ort", EXAMPLES / "digits.onnx")
    )
    np.testing.assert_allclose(ours.run(None, images)[0], theirs.run(None, images)[0], atol=1e-4)

    for arguments in (["run", EXAMPLES / "digits.yaml"], ["check", EXAMPLES / "digits.yaml"], ["--help"]):
        imports = project.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "typer" in imported and not imported & {"onnx", "numpy", "docker", "onnxruntime"}
    assert [result["cached"] for result in project.report()] == [True, True]


def test_a_model_needs_no_recipe_and_open_sizes_are_never_guessed(project):
    need("onnxruntime-1.15")
    onnx.save(onnx_model(OPEN), project.folder / "my model.onnx")
    command = ("run", "my model.onnx", "--target", "onnxruntime-1.15")
    assert "x: {shape: [1, 4, H]}" in project.cli(*command, exit_code=1)
    project.cli(*command, "--shape", "x:2x4x9")
    assert project.manifest("my model/onnxruntime-1.15").inputs[0].shape == [2, 4, 9]


def test_inputs_are_pinned_frozen_or_left_dynamic(project):
    need("openvino")
    profile = {"min": [1, 4, 2], "opt": [1, 4, 8], "max": [3, 4, 40]}
    scaled = "(float[2, 4] x, int64 rate) => (float[2, 4] y) { r = Cast<to = 1>(rate) y = Mul(x, r) }"
    baked = "(float[N, 4] x) => (float[1, 4] y) { y = Reshape(x, shape) }"
    recipes = [
        project.recipe(onnx_model(OPEN), ["openvino"], "dynamic", inputs={"x": {"shape": profile}}),
        project.recipe(
            onnx_model(scaled), ["openvino"], "frozen", inputs={"rate": {"value": 3, "freeze": True}}
        ),
        project.recipe(onnx_model(baked, shape=np.array([1, 4])), ["openvino"], "baked"),
        project.recipe(onnx_model(OPEN), ["openvino"], "typo", inputs={"X": {"shape": [1, 4, 2]}}),
        project.recipe(onnx_model(OPEN), ["openvino"], "clash", inputs={"x": {"shape": [1, 5, 2]}}),
    ]
    dynamic, frozen, baked, typo, clash = project.run(recipes)
    assert [result.status for result in (dynamic, frozen, baked)] == ["verified"] * 3
    assert project.manifest(dynamic.dir).inputs[0].shape == ["N", 4, "H"]
    assert [binding.name for binding in project.manifest(frozen.dir).inputs] == ["x"]
    assert "batch became 1" in baked.notes[0]
    assert "no input 'X'. Did you mean 'x'?" in typo.reason
    assert "is [N, 4, H] in the model" in clash.reason


def test_outputs_that_never_stir_are_not_called_verified(project):
    need("onnxruntime-1.15")
    dead = onnx_model(
        "(float[1, 8] x) => (float[1, 8] y) { z = Sub(x, big) y = Relu(z) }", big=np.float32(1e4)
    )
    required = project.recipe(dead, ["onnxruntime-1.15"], "required")
    optional = project.recipe(dead, [{"toolchain": "onnxruntime-1.15", "verify": "optional"}], "optional")
    np.savez(project.folder / "real.npz", x=1e4 + 100 * noise(5, 8))
    real = project.recipe(dead, ["onnxruntime-1.15"], "real", samples="real.npz")
    results = project.run([required, optional, real])
    assert [(result.status, result.ok) for result in results] == [
        ("built", False),
        ("built", True),
        ("verified", True),
    ]
    assert "real `samples`" in results[0].reason


def test_a_changed_weight_file_is_converted_again(project):
    need("openvino")

    def save(seed):
        (project.folder / "weights").unlink(missing_ok=True)
        onnx.save(dense(seed), project.folder / "m.onnx", save_as_external_data=True, location="weights")
        return (project.folder / "m.onnx").read_bytes()

    recipe, graph = project.recipe("m.onnx", ["openvino"]), save(1)
    project.run(recipe)
    old = (project.out / "model/openvino/model.bin").read_bytes()
    assert save(2) == graph
    [result] = project.run(recipe)
    assert (result.status, result.cached) == ("verified", False)
    assert (project.out / "model/openvino/model.bin").read_bytes() != old


def test_damaged_files_are_never_delivered(project):
    """With OpenVINO, since onnxruntime writes other bytes each time that it converts a model."""
    need("openvino")
    recipe = project.recipe(dense(), ["openvino"])
    project.run(recipe)
    delivered = project.out / "model/openvino/model.xml"
    good = delivered.read_bytes()

    delivered.write_bytes(b"tampered")
    assert project.run(recipe)[0].cached and delivered.read_bytes() == good

    [cached] = project.cache.rglob("model.xml")
    cached.write_bytes(good[:-1] + b"\xff")
    [result] = project.run(recipe, out=project.folder / "elsewhere")
    assert (result.status, result.cached) == ("verified", False)
    assert (project.folder / "elsewhere/model/openvino/model.xml").read_bytes() == good

    assert not project.run(recipe, force=True)[0].cached
    assert "1 results" in project.cli("cache")
    assert "Removed 0" in project.cli("cache", "prune", "--older-than", "1")
    assert "Removed 1" in project.cli("cache", "prune")


def test_a_failure_removes_the_earlier_artifact_and_nothing_of_the_users(project):
    need("onnxruntime-1.15")
    recipe = project.recipe(dense(), ["onnxruntime-1.15"])
    folder = project.out / "model/onnxruntime-1.15"
    folder.mkdir(parents=True)
    (folder / "model.ort").write_text("mine")
    [result] = project.run(recipe)
    assert result.status == "failed" and "convert did not write it" in result.reason
    assert (folder / "model.ort").read_text() == "mine"

    (folder / "model.ort").rename(folder / "notes.txt")
    assert project.run(recipe)[0].status == "verified"
    (project.folder / "model.onnx").write_bytes(b"")
    assert project.run(recipe)[0].status == "failed"
    assert sorted(path.name for path in folder.iterdir()) == ["manifest.json", "notes.txt"]

    (project.out / "report.json").write_text('{"mine": true}')
    assert "did not write it" in project.cli("run", recipe, exit_code=2)
    assert json.loads((project.out / "report.json").read_text()) == {"mine": True}


def test_each_broken_model_gets_one_clear_message(project):
    need("onnxruntime-1.15")
    whole = (EXAMPLES / "digits.onnx").read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
    escaping = dense()
    onnx.external_data_helper.set_external_data(escaping.graph.initializer[0], "../secret")
    escaping.graph.initializer[0].ClearField("raw_data")
    broken = {
        "missing": (None, "does not exist"),
        "empty": (b"", "is empty"),
        "truncated": (whole[: len(whole) // 2], "truncated"),
        "pointer": (pointer, "git lfs pull"),
        "page": (b"<!DOCTYPE html><html></html>", "web page"),
        "escaping": (escaping.SerializeToString(), "outside its own folder"),
    }
    for name, (content, _) in broken.items():
        project.recipe(f"{name}.onnx", ["onnxruntime-1.15"], name)
        if content is not None:
            (project.folder / f"{name}.onnx").write_bytes(content)
    project.recipe(dense(), ["onnxruntime-1.15"], "sound")
    printed = project.cli("run", ".", "--jobs", "1", exit_code=1)
    results = {result["recipe"]: result for result in project.report()}
    assert results.pop("sound")["status"] == "verified"
    for name, result in results.items():
        assert result["status"] == "failed" and broken[name][1] in result["reason"]
        assert printed.count(result["reason"]) == 1


def test_a_dead_engine_is_reported_or_worked_around(project):
    need("onnxruntime-1.15")
    recipe, dead = (
        project.recipe(dense(), ["onnxruntime-1.15"]),
        {"DOCKER_HOST": f"unix://{project.folder}/none"},
    )
    assert "No container engine" in project.cli(
        "run", recipe, "--executor", "container", env=dead, exit_code=1
    )
    assert project.report()[0]["status"] == "unavailable"
    assert project.cli("run", recipe, "--executor", "auto", env=dead).count("using the venv executor") == 1


def test_a_time_out_is_final(project):
    need("openvino")
    manifest = project.convert(dense(), {"toolchain": "openvino", "timeout_s": 0.001})
    assert (manifest.status, len(manifest.attempts)) == ("failed", 1)
    assert "timed out after 0.001 s" in manifest.reason


def test_the_host_executor_wants_the_right_version(project):
    here = {"PATH": str(ROOT / sys.executable).rpartition("/")[0] + ":/usr/bin:/bin"}
    if not onnxruntime.__version__.startswith("1.32."):
        pytest.skip("the installed onnxruntime is not the toolchain's")
    recipe = project.recipe(dense(), ["onnxruntime", "onnxruntime-1.15", "openvino-2022.3"])
    project.cli("run", recipe, "--executor", "host", "--jobs", "1", env=here, exit_code=1)
    assert [result["status"] for result in project.report()] == ["verified", "unavailable", "unavailable"]
    assert project.manifest("model/onnxruntime").toolchain.pin == onnxruntime.__version__


def test_every_first_toolchain_passes_its_self_test(project):
    names = ("openvino-2024.6", "openvino-2022.3", "onnxruntime")
    need(*names)
    assert project.cli("toolchains", "test", *names).count("verified") == len(names)
    assert "venv" in next(line for line in project.cli("toolchains").splitlines() if "2024.6" in line)


def test_the_api_takes_a_recipe_object_and_needs_no_main_guard(project):
    need("onnxruntime-1.15")
    onnx.save(dense(), project.folder / "m.onnx")
    script = """
import orchestrator
print("once")
report = orchestrator.run(orchestrator.Recipe(source="m.onnx", targets=["onnxruntime-1.15"]), cache="c", executor="venv")
print(report.ok, report.results[0].dir)
"""  # noqa: E501
    (project.folder / "script.py").write_text(script)
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=project.folder, text=True)
    assert printed.split() == ["once", "True", "m/onnxruntime-1.15"]
    assert orchestrator.__version__ == project.manifest("m/onnxruntime-1.15").program
