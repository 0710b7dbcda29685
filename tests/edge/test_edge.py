"""The four backends, with the real converters and runtimes."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from orchestrator import toolchains
from orchestrator.explain import explain
from orchestrator.limits import Limits
from tests.edge.cases import CASES, IMAGE, NUMBERED, SEQUENCE, case
from tests.graphs import parse
from tests.support import CONVERT, ROOT, need, noise

slow = pytest.mark.slow
# The last two take half a gigabyte each to install.
EDGE = ["ncnn", "mnn", pytest.param("litert", marks=slow), pytest.param("qnn", marks=slow)]
FILES = {
    "ncnn": ["model.ncnn.param", "model.ncnn.bin"],
    "mnn": ["model.mnn"],
    "litert": ["model.tflite"],
    "qnn": ["model.onnx", "model_qnn.bin"],
}


def two_heads():
    """Its image is a cube, so no shape would betray a wrong layout."""
    text = """(float[1,8,8,8] image, int64[1,3] tokens) => (float[1,8,8,8] features, float[1,3,512] words) {
        c = Conv<pads=[1,1,1,1]>(image, kernel)
        features = Tanh(c)
        e = Gather(table, tokens)
        words = MatMul(e, matrix)
    }"""
    return parse(text, 13, 8, kernel=noise(8, 8, 3, 3) / 9, table=(16, 64), matrix=(64, 512))


def verified(project, model, toolchain, **target):
    need(toolchain)
    manifest = project.convert(model, {"toolchain": toolchain, **target})
    assert manifest.status == "verified", manifest.reason
    return manifest


def first_log(project, toolchain):
    return (project.out / "model" / toolchain / "logs/attempt-1.log").read_text()


@pytest.mark.parametrize("toolchain", EDGE)
def test_the_manifest_says_how_to_feed_the_artifact(project, toolchain):
    manifest = verified(project, two_heads(), toolchain)
    assert [file.path for file in manifest.files] == FILES[toolchain]
    names = [binding.artifact_name for binding in (*manifest.inputs, *manifest.outputs)]
    renamed = toolchain == "ncnn"
    assert names == (["in0", "in1", "out0", "out1"] if renamed else ["image", "tokens", "features", "words"])
    assert not any(binding.permutation for binding in (*manifest.inputs, *manifest.outputs))
    if toolchain in ("ncnn", "mnn"):
        assert manifest.inputs[1].artifact_dtype == "int32"

    explanation = explain(first_log(project, toolchain))
    assert explanation.backend == toolchain
    assert {finding.severity for finding in explanation.findings} == {"info"}


@pytest.mark.parametrize("toolchain", EDGE[:3])
def test_fp16_halves_the_weights(project, toolchain):
    manifest = verified(project, two_heads(), toolchain, precision="fp16")
    assert sum(file.size for file in manifest.files) < 0.56 * two_heads().ByteSize()


@pytest.mark.parametrize("toolchain", [it for it in EDGE if it != "mnn"])  # which has Det
def test_a_lacking_operator_is_named_and_explained(project, toolchain):
    need(toolchain)
    manifest = project.convert(
        case("float[2,5,5] x", "y = Det(x)"), {"toolchain": toolchain, "budget": {"probes": 0}}
    )
    assert (manifest.status, manifest.files) == ("failed", []) and "Det" in manifest.reason
    explanation = explain(first_log(project, toolchain))
    cause, *_ = explanation.findings
    assert (explanation.backend, cause.code, cause.subject) == (toolchain, "unsupported-op", "Det")
    assert "failed" in [finding.code for finding in explanation.findings]


def test_an_operator_that_mnn_names_in_its_log_is_decomposed(project, monkeypatch):
    unaware = replace(toolchains.get("mnn"), limits=Limits())
    monkeypatch.setattr(toolchains, "get", lambda name: unaware)
    manifest = verified(project, case("float[2,5] x", "y = Hardmax(x)"), "mnn")
    cause = manifest.attempts[0].findings[0]
    assert (cause.code, cause.subject, len(manifest.attempts)) == ("unsupported-op", "Hardmax", 2)


def cases_of(toolchain):
    """The cases of the repairs that it always gets."""
    always = toolchains.get(toolchain).limits.repairs
    return {label: model for label, (name, model) in NUMBERED.items() if name in always}


@slow
@pytest.mark.parametrize("toolchain", FILES)
def test_each_listed_repair_gets_its_cases_through(project, toolchain):
    need(toolchain)
    results = project.run(
        [project.recipe(model, [toolchain], name) for name, model in cases_of(toolchain).items()]
    )
    assert {result.recipe: result.reason for result in results if result.status != "verified"} == {}


def test_mnn_misreads_a_number_with_axes_and_bisection_finds_the_cure(project, monkeypatch):
    unaware = replace(toolchains.get("mnn"), limits=Limits())
    monkeypatch.setattr(toolchains, "get", lambda name: unaware)
    manifest = verified(project, *CASES["plain-scalars"], "mnn")
    assert manifest.attempts[0].findings[0].code == "wrong-answer"
    assert "plain-scalars: rewrote 1 Add" in manifest.repairs and manifest.options["winograd"]


def test_a_quantized_model_that_mnn_refuses_is_converted_in_floats(project):
    manifest = verified(project, CASES["dequantize"][3], "mnn")
    assert len(manifest.attempts) == 2 and manifest.repairs[0].startswith("dequantize: ")


def test_mnn_is_run_without_winograd_where_that_is_too_coarse(project):
    model = case("float[1,32,64,64] x", "y = Conv<pads=[1,1,1,1]>(x, w)", w=(32, 32, 3, 3))
    manifest = verified(project, model, "mnn", tolerance={"relative": 2e-6})
    assert not manifest.options["winograd"] and any("WINOGRAD" in note for note in manifest.notes)


def test_ncnn_joins_a_tensor_to_a_constant_of_one_element(project):
    verified(project, *CASES["concat-as-sum"], "ncnn")


def test_ncnn_picks_the_best_of_a_sequence(project):
    model = case(SEQUENCE, "v, i = TopK<axis=2>(x, k)  y = GatherElements<axis=2>(x, i)", k=[3])
    assert len(verified(project, model, "ncnn").attempts) == 1


@slow
def test_litert_takes_channels_last_when_asked(project):
    manifest = verified(project, two_heads(), "litert", options={"channels_last": True})
    assert [binding.permutation for binding in manifest.inputs] == [[0, 2, 3, 1], None]


@slow
def test_an_operator_that_litert_refuses_in_one_form_is_rewritten(project):
    model = case("float[1,8,12] x", "a = Tanh(x)  y = Conv<group=2>(a, w)", w=(8, 4, 3))
    manifest = verified(project, model, "litert")
    assert manifest.attempts[0].findings[0].subject == "Conv"
    assert any(repair.startswith("windows-in-2d") for repair in manifest.repairs)


@slow
def test_an_lstm_in_litert_starts_afresh_at_each_call(project):
    manifest = verified(project, *CASES["stated-states"], "litert")
    assert len(manifest.attempts) == 1 and manifest.samples > 1


@pytest.mark.parametrize("toolchain", EDGE)
def test_nothing_reaches_for_the_network(project, toolchain):
    if not shutil.which("strace"):
        pytest.skip("no strace")
    verified(project, case(IMAGE, "y = Tanh(x)"), toolchain)  # which installs it
    trace = project.folder / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket,execve", "-o", trace]
    if subprocess.run([*strace, "true"]).returncode:
        pytest.skip("strace may not trace here")
    run = [
        *CONVERT,
        "run",
        project.folder / "model.yaml",
        "--force",
        "--out",
        project.out,
        "--cache",
        project.cache,
    ]
    subprocess.run([*strace, *run], cwd=ROOT, check=True, capture_output=True)
    calls = trace.read_text()
    assert "agent.py" in calls and "AF_INET" not in calls and '"pip"' not in calls
