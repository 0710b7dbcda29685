"""The Python function and the commands, which check what they repair."""

import os

import numpy as np
import onnx
import pytest

from orchestrator.errors import ModelError, RepairRefused
from orchestrator.graph import files
from orchestrator.limits import Limits
from orchestrator.normalize import normalize
from orchestrator.normalize.pipeline import repair
from orchestrator.normalize.rules import DECOMPOSITIONS
from tests.graphs import answers, assert_close, ops, opset_of, parse, random_model, sample
from tests.support import need

AROUND_CUSTOM = "(float[N,6] x) => (float[N,6] y) {{ a = {}(x)  [frob] b = acme.Frob(a)  y = {}(b) }}"


def test_normalize_returns_a_checked_copy():
    model = random_model(0)
    before = model.SerializeToString()
    result = normalize(model, opset=11, ir_version=6, int32=True, shapes={"t0": [2, 4, 6]}, simplify=True)
    assert (opset_of(result.model), result.model.ir_version, result.check.verdict) == (11, 6, "match")
    assert_close(answers(result.model, sample(model, 2)), answers(model, sample(model, 2)), 1e-4)
    assert model.SerializeToString() == before


@pytest.mark.parametrize(
    "text",
    [
        "(float[N,M] x) => (float[N,M] y) { y = Mish(x) }",
        AROUND_CUSTOM.format("Mish", "Neg"),
        AROUND_CUSTOM.format("Neg", "Mish"),
    ],
)
def test_a_repair_that_changes_the_answers_is_an_error(monkeypatch, text):
    monkeypatch.setitem(DECOMPOSITIONS, "Mish", lambda op, node: op.Relu(*node.inputs))
    with pytest.raises(RepairRefused, match="would change the model's answers"):
        normalize(parse(text, domains=["acme"]), opset=13)


def test_overflow_at_run_time_is_caught():
    model = parse("(int64[8] x) => (int64[8] y) { y = Mul(x, w) }", w=[2**30])
    with pytest.raises(RepairRefused, match="would change the model's answers"):
        normalize(model, int32=True)


def test_repairs_are_checked_around_a_custom_operator():
    result = normalize(parse(AROUND_CUSTOM.format("HardSwish", "Mish"), domains=["acme"]), opset=11)
    assert ops(result.model) == ["HardSigmoid", "Mul", "Frob", "Softplus", "Tanh", "Mul"]
    assert result.check.verdict == "match"
    assert "around Frob 'frob'" in result.check.reason


@pytest.mark.parametrize("custom", ["acme.Frob", "Frob"])
def test_what_follows_a_custom_operator_of_unknown_type_is_lowered(custom):
    text = (
        f"(float[N,4] x) => (float[N,4] y) {{ a = {custom}(x)  g = Gelu(a)  y = LayerNormalization(g, w) }}"
    )
    result = normalize(parse(text, opset=20, domains=["acme"], w=(4,)), opset=11)
    assert (ops(result.model)[:3], result.check.verdict) == (["Frob", "Div", "Erf"], "match")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, missing)", "reads 'missing'"),
        ("[soft] y = Softmax<axis=5>(x)", "Softmax 'soft' is not valid ONNX"),
        ("[norm] y = LayerNormalization(x)", "LayerNormalization 'norm' is not valid ONNX"),
    ],
)
def test_an_invalid_graph_is_named(body, message):
    with pytest.raises(ModelError, match=message):
        normalize(parse(f"(float[2] x) => (float[2] y) {{ {body} }}"), opset=11)


def test_the_default_domain_may_have_its_long_name():
    model = parse("(float[9] x) => (float[9] y) { y = Mish(x) }")
    model.opset_import[0].domain = "ai.onnx"
    assert normalize(model, opset=11).repairs == ["opset: lowered opset 18 to 11, rewriting 1 Mish"]


def test_random_numbers_are_no_mismatch():
    model = parse("(float[64] x) => (float[64] y) { r = RandomNormalLike(x)  y = Mish(r) }")
    assert normalize(model, opset=11).check.verdict != "mismatch"


def test_a_model_that_cannot_be_run_is_not_called_checked():
    model = parse("(float[2,3,4] x) => (float[2,3,5] y) { y = Gemm(x, w) }", opset=29, w=(4, 5))
    result = normalize(model, opset=13)
    assert (ops(result.model), result.check.verdict) == (["MatMul"], "unsettled")


def test_many_small_external_weights_hold_no_files_open(tmp_path):
    body = " ".join(f"t{i + 1} = Add(t{i}, w{i})" for i in range(50))
    proto = parse(f"(double[2] t0) => (double[2] t50) {{ {body} }}", **{f"w{i}": [1.0, i] for i in range(50)})
    onnx.save(proto, tmp_path / "in.onnx", save_as_external_data=True, size_threshold=0)
    model, before = files.load(tmp_path / "in.onnx"), len(os.listdir("/dev/fd"))
    result = repair(model, Limits(max_opset=11, lacks_types=("float64",)))
    files.save(result.model, tmp_path / "out.onnx")
    assert len(os.listdir("/dev/fd")) <= before
    assert answers(onnx.load(tmp_path / "out.onnx"), {"t0": [0, 0]})[0].tolist() == [50, 1225]


@pytest.fixture
def folder(project):
    model = parse(
        "(float[N,64] x, float gain) => (float[N,8] y) { m = MatMul(x, w)  g = Gelu(m)  y = Mul(g, gain) }",
        opset=20,
        w=(64, 8),
    )
    onnx.save(model, project.folder / "in.onnx", save_as_external_data=True, location="weights.bin")
    return project.folder


def test_normalize_command(project, folder):
    flags = ["--for", "openvino-2021.4", "--ir", "6", "--freeze", "gain=2", "--external"]
    printed = project.cli("normalize", "in.onnx", "-o", "new/out.onnx", *flags)
    assert "opset: lowered opset 20 to 11, rewriting 1 Gelu" in printed
    assert "gives the original's answers" in printed
    assert sorted(path.name for path in (folder / "new").iterdir()) == ["out.onnx", "out.onnx.data"]
    result, original = onnx.load(folder / "new/out.onnx"), onnx.load(folder / "in.onnx")
    feeds = sample(original, 1) | {"gain": np.float32(2)}
    assert_close(answers(result, feeds), answers(original, feeds))


@pytest.mark.parametrize(
    ("flags", "exit_code", "message"),
    [
        (["-o", "weights.bin"], 2, "would replace the model"),
        (["-o", "out.onnx", "--shape", "x:1x65"], 2, "cannot be [1, 65]"),
        (["-o", "out.onnx", "--without", "MatMul"], 1, "the toolchain lacks MatMul"),
    ],
)
def test_a_failed_command_writes_nothing(project, folder, flags, exit_code, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in project.cli("normalize", "in.onnx", *flags, exit_code=exit_code)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_inspect_command(project, folder):
    printed = project.cli("inspect", "in.onnx", "--target", "openvino-2021.4")
    for part in ("IR 10, opset 20", "x: float32 [N, 64]", "1  Gelu", "weights.bin", "pinned x to [1, 64]"):
        assert part in printed


def test_openvino_2021_takes_what_it_cannot_read_as_exported(project):
    need("openvino-2021.4")
    model = parse(
        """(float[1,4,6] x) => (float[3,5] y) {
            n = LayerNormalization<axis=1>(x, scale)  g = Gelu<approximate="tanh">(n)  s = Softmax<axis=1>(g)
            bad = IsNaN(s)  sane = Where(bad, zero, s)  low = Less(x, zero)  kept = Where(low, zero, sane)
             picked = GatherND(kept, rows)
            m = Gemm(picked, w)  b = Mul(m, beta)  gate = Sigmoid(b)  y = Mul(m, gate) }""",
        opset=20,
        scale=(4, 6),
        w=(6, 5),
        zero=np.float32(0),
        beta=np.float32([1.7]),
        rows=[[0, 3], [0, 0], [0, -2]],
    )
    (result,) = project.run(project.recipe(model, ["openvino-2021.4"]))
    assert (result.status, result.attempts) == ("verified", 1), result.reason
