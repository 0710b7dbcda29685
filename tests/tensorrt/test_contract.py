"""Flags, options and trtexec's files, with no job around them."""

import subprocess
from dataclasses import replace

import numpy as np
import onnx
import pytest

from orchestrator import backends, toolchains
from orchestrator.backends.base import Conversion
from orchestrator.backends.tensorrt import commands, deepstream, outputs
from orchestrator.backends.tensorrt.options import TensorRtOptions
from orchestrator.diagnosis import StepFailed, read_log
from orchestrator.errors import UsageError
from orchestrator.executors.session import Ran
from orchestrator.graph import files, ports
from orchestrator.plan import plan
from orchestrator.recipe import Input
from orchestrator.samples.specs import resolve
from tests.tensorrt import models


def step_for(folder, model, toolchain="tensorrt", precision="fp32", inputs=None, **options):
    """A conversion in an image of the user's, whose trtexec is whatever PATH has."""

    def execute(argv, folder, env):
        done = subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return Ran(done.returncode, done.stdout)

    onnx.save(model, folder / "model.onnx")
    loaded = files.load(folder / "model.onnx")
    return Conversion(
        backend=backends.get("tensorrt"),
        toolchain=toolchains.get(toolchain),
        precision=precision,
        options=TensorRtOptions(**options),
        folder=folder,
        files={},
        execute=execute,
        model=loaded,
        inputs=resolve(loaded, inputs or {}),
        outputs=ports.outputs(loaded),
        calibration=tuple,
        kept=folder / "kept",
    )


def test_the_flags_follow_the_release_that_an_image_turns_out_to_have(tmp_path, machine):
    machine.install("8.2.1")
    step = step_for(tmp_path, models.convolution())
    assert step.backend.convert(step).details["tensorrt"] == "8.2.1"
    assert {"--buildOnly", "--workspace=1024"} <= set(machine.builds[-1])


@pytest.mark.parametrize(
    ("version", "precision", "refusal"), [("11.0.0", "fp16", "has no --fp16"), ("10.3.0", "int8", "Quantize")]
)
def test_a_precision_is_never_faked(tmp_path, machine, version, precision, refusal):
    machine.install(version)
    step = step_for(tmp_path, models.convolution(), precision=precision)
    with pytest.raises(StepFailed, match=refusal):
        step.backend.convert(step)
    assert not any("--int8" in build for build in machine.builds)


def test_a_shape_that_trtexec_guessed_fails_though_it_passes(tmp_path, machine):
    machine.install()
    step = step_for(tmp_path, models.convolution("N, 3, 8, 8"))
    step.inputs = [replace(spec, profile=None) for spec in step.inputs]
    with pytest.raises(StepFailed, match="got no shape for 'x'"):
        step.backend.convert(step)


def test_every_option_has_a_flag_that_the_release_knows(tmp_path, machine):
    machine.install()
    options = {"fp32_layers": ["/head/Conv"], "optimization_level": 0, "version_compatible": True}
    step = step_for(
        tmp_path, models.convolution(), "tensorrt", "fp16", hardware_compatibility="ampere+", **options
    )
    step.backend.convert(step)
    assert set(machine.builds[0]) >= {
        "--precisionConstraints=obey",
        "--layerPrecisions=/head/Conv:fp32",
        "--builderOptimizationLevel=0",
        "--versionCompatible",
        "--hardwareCompatibilityLevel=ampere+",
    }


def test_timings_that_do_not_fit_are_left_out(tmp_path, machine):
    machine.install()
    step = step_for(tmp_path, models.convolution())
    step.kept.mkdir()
    (step.kept / "timing.cache").write_text("from elsewhere")
    with pytest.raises(StepFailed) as failure:
        step.backend.convert(step)
    [(_, options)] = step.backend.other_options(step.options, failure.value.findings)
    assert not options.timing_cache


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ({"toolchain": "tensorrt-8.5", "options": {"version_compatible": True}}, "8.6 or newer"),
        (
            {"toolchain": "tensorrt-8.6", "options": {"hardware_compatibility": "same-compute-capability"}},
            "10.9",
        ),
        ({"toolchain": "tensorrt-11", "options": {"dla_core": 0}}, "has no `dla_core`"),
        ({"toolchain": "tensorrt", "options": {"dla_core": 0}}, "has no fp32"),
        ({"toolchain": "tensorrt", "options": {"compute_capabilities": [86]}}, "is for tensorrt-rtx"),
        ({"toolchain": "tensorrt", "options": {"workspace_mib": "4G"}}, "workspace_mib"),
        ({"toolchain": "tensorrt-rtx", "options": {"deepstream": True}}, "has no `deepstream`"),
        ({"toolchain": "tensorrt", "options": {"deepstream": {"onnx_name": "../x"}}}, "onnx_name"),
        (
            {"toolchain": "tensorrt", "options": {"deepstream": {"properties": {"batch-size": 4}}}},
            "follows from",
        ),
        ({"toolchain": "tensorrt", "options": {"deepstream": {"properties": {"a": "b\nc=d"}}}}, "one line"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_work(project, target, problem):
    with pytest.raises(UsageError, match=problem):
        plan([project.recipe("model.onnx", [target])])


def test_deepstream_gets_the_largest_batch_and_the_layout(tmp_path):
    model = models.parse("g (float[N, 20, 30, 1] x) => (float[N, 20, 30, 1] y) { y = Relu(x) }")
    shape = {"min": [1, 20, 30, 1], "opt": [2, 20, 30, 1], "max": [8, 20, 30, 1]}
    wanted = {
        "onnx_name": "cars.onnx",
        "gpu_id": 1,
        "properties": {"offsets": [1.5, 2], "symmetric-padding": True},
    }
    step = step_for(tmp_path, model, inputs={"x": Input(shape=shape)}, deepstream=wanted)
    assert set(deepstream.plan(step, step.options.deepstream).config.splitlines()) >= {
        "model-engine-file=cars.onnx_b8_gpu1_fp32.engine",
        "network-mode=0",
        "infer-dims=1;20;30",
        "network-input-order=1",
        "model-color-format=2",
        "offsets=1.5;2",
        "symmetric-padding=1",
    }


@pytest.mark.parametrize(
    ("tag", "version"), [("8502", (8, 5, 2)), ("100300", (10, 3, 0)), ("101601", (10, 16, 1))]
)
def test_version_tags(tag, version):
    assert commands.version_in(f"&&&& RUNNING TensorRT.trtexec [TensorRT v{tag}] [b11] # trtexec") == version


@pytest.mark.parametrize(
    ("sizes", "values", "expected"),
    [
        ("1x4", b"nan, -nan, -inf, 1e-05", np.float32([[np.nan, np.nan, -np.inf, 1e-5]])),
        ("", b"9007199254740993", np.array(9007199254740993)),
        ("2", b"0, 1", np.array([False, True])),
        ("0x3", b"", np.zeros((0, 3), np.int32)),
        ("4", b"\x00, ,, \xff, ]", np.uint8([0, 44, 255, 93])),
        ("2", b"7, 200", np.uint8([7, 200])),
        ("-1x2", b"Final shape is 1x2 reported by the output allocator.\n3, 4", np.int64([[3, 4]])),
    ],
)
def test_exported_values_that_are_not_json(sizes, values, expected):
    text = b'[\n  { "name" : "a"b\\c"\n  , "dimensions" : "%s"\n  , "values" : [ %s ]\n  }\n]\n'
    arrays = outputs.read(text % (sizes.encode(), values), {'a"b\\c': expected.dtype.name})
    np.testing.assert_array_equal(arrays['a"b\\c'], expected, strict=True)


def test_too_few_exported_values_are_an_error():
    with pytest.raises(StepFailed, match="cannot be read"):
        outputs.read(b'[{"name": "y", "dimensions": "3", "values": [1, 2]}]', {"y": "float32"})


def test_the_workspace_hint_alone_causes_no_retry():
    backend = backends.get("tensorrt")
    findings = read_log("Some tactics do not have sufficient workspace memory to run.", backend.signatures)
    assert findings and not list(backend.other_options(TensorRtOptions(workspace_mib=64), findings))
