"""The real builders: TensorRT for RTX on any x86 machine, and trtexec wherever there is a GPU."""

import pytest

from orchestrator import executors, toolchains
from orchestrator.errors import Unavailable
from orchestrator.explain import explain
from tests.support import Project, need
from tests.tensorrt import models

PROFILE = {"input_1": {"shape": {"min": [1, 3, 32, 32], "opt": [1, 3, 64, 64], "max": [2, 3, 96, 96]}}}


@pytest.fixture(scope="module")
def rtx(tmp_path_factory):
    need("tensorrt-rtx")
    project = Project(tmp_path_factory.mktemp("rtx"))
    options = {"compute_capabilities": [75, 89], "workspace_mib": 256, "optimization_level": 1}
    sized = "g (float[6] x, int64[2] rows) => (float[?, ?] y) { y = Reshape(x, rows) }"
    cases = {
        "plain": (models.convolution(), {}, {}),
        "options": (models.convolution(), options, {}),
        "yolov3": (models.keras_yolov3(), {}, PROFILE),
        "encoder": (models.encoder(), {}, {"ids": {"shape": [1, 4]}}),
        "double": (models.parse("g (double[4] x) => (double[4] y) { y = Relu(x) }"), {}, {}),
        "sized": (models.parse(sized), {}, {"rows": {"value": [2, 3]}}),
        "plugin": (models.yolov7_with_nms(), {}, {}),
        "nms": (models.keras_yolov3(nms=True), {}, {"input_1": {"shape": [1, 3, 64, 64]}}),
        "det": (models.parse("g (float[1, 5, 5] x) => (float[1] y) { y = Det(x) }"), {}, {}),
    }
    project.run(
        [
            project.recipe(model, [{"toolchain": "tensorrt-rtx", "options": options}], name, inputs=inputs)
            for name, (model, options, inputs) in cases.items()
        ]
    )
    return project


@pytest.mark.parametrize("name", ["plain", "options", "yolov3", "encoder", "double"])
def test_rtx_builds_and_never_claims_more(rtx, name):
    manifest = rtx.manifest(f"{name}/tensorrt-rtx")
    assert (manifest.status, manifest.ok, len(manifest.attempts)) == ("built", False, 1), manifest.reason
    assert (rtx.out / name / "tensorrt-rtx/model.engine").read_bytes().startswith(b"vtrt")


def test_rtx_records_what_the_engine_is(rtx):
    assert rtx.manifest("yolov3/tensorrt-rtx").details["profiles"]["input_1"] == PROFILE["input_1"]["shape"]
    assert rtx.manifest("encoder/tensorrt-rtx").inputs[0].artifact_dtype == "int64"
    assert rtx.manifest("double/tensorrt-rtx").inputs[0].artifact_dtype == "float32"
    assert rtx.manifest("options/tensorrt-rtx").files != rtx.manifest("plain/tensorrt-rtx").files


@pytest.mark.parametrize(
    ("name", "cause"),
    [("plugin", "EfficientNMS_TRT"), ("det", "Det"), ("sized", "freeze")],
)
def test_rtx_refusals_name_their_cause(rtx, name, cause):
    manifest = rtx.manifest(f"{name}/tensorrt-rtx")
    assert manifest.status == "failed" and cause in manifest.reason
    log = (rtx.out / name / "tensorrt-rtx/logs/attempt-1.log").read_text()
    assert cause in explain(log).findings[0].message


def test_rtx_is_not_asked_for_what_it_is_known_to_lack(rtx):
    manifest = rtx.manifest("nms/tensorrt-rtx")
    assert manifest.status == "failed" and "NonMaxSuppression" in manifest.reason and not manifest.attempts


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tensorrt-8.5", "tensorrt-8.6", "tensorrt-10", "tensorrt-11"])
def test_the_real_trtexec(project, name):
    toolchain = toolchains.get(name)
    executor = _where_installed(toolchain)
    target = {"toolchain": name, "precision": "fp16" if "fp16" in toolchain.precisions else "fp32"}
    recipes = [
        project.recipe(models.encoder(), [name], "encoder", inputs={"ids": {"shape": [1, 4]}}),
        project.recipe(models.keras_yolov3(), [target], "yolov3", inputs=PROFILE),
        project.recipe(models.yolov7_with_nms(), [{**target, "options": {"deepstream": True}}], "yolov7"),
    ]
    assert [(result.status, result.reason) for result in project.run(recipes, executor)] == [
        ("verified", None)
    ] * 3


def _where_installed(toolchain):
    """Its image is many gigabytes, so a test never pulls it."""
    from orchestrator.executors import images

    try:
        return executors.prepare(toolchain, "host", print).executor
    except Unavailable as reason:
        try:
            if "needs an NVIDIA GPU" not in str(reason) and images.find(toolchain.image):
                return "container"
        except Unavailable:
            pass
        pytest.skip(str(reason))
