"""The backend against what both generations of the real converter once printed and wrote. See record.py."""

import json

import numpy as np
import pytest

from orchestrator import diagnosis
from orchestrator.backends.tnn import formats
from orchestrator.diagnosis import StepFailed
from orchestrator.executors.session import Ran
from tests.tnn.record import RECORDINGS, SAMPLE, convert_and_run


@pytest.fixture(params=["new", "old"])
def recorded(request):
    return json.loads((RECORDINGS / f"{request.param}.json").read_text())


@pytest.fixture
def replay(recorded, tmp_path):
    def run(name):
        commands = iter(recorded[name])

        def execute(argv, folder, env):
            command = next(commands)
            assert list(argv) == command["argv"]
            for file, text in {"model.tnnmodel": "weights", **command["files"]}.items():
                (folder / file).write_text(text)
            return Ran(command["exit_code"], "\n\n".join(command["log"]))

        return convert_and_run(name, tmp_path, execute)

    return run


def test_the_dump_is_read_though_model_check_calls_it_a_mismatch(replay, recorded):
    artifact, answer = replay("types")
    x = SAMPLE["x"]
    assert recorded["types"][-1]["exit_code"] == 255
    np.testing.assert_allclose(answer["y"], np.tanh(x), atol=1e-6)
    np.testing.assert_array_equal(answer["z"], x.argmax(1, keepdims=True).astype(np.int32), strict=True)
    # The old generation's Equal gets these integers wrong, and its dump says so.
    truths = [[0], [1], [1]] if "-do" in recorded["types"][-1]["argv"] else [[0], [0], [0]]
    np.testing.assert_array_equal(answer["t"], np.float32(truths), strict=True)
    np.testing.assert_allclose(answer["s"], [x.clip(0).sum()], atol=1e-5)
    assert [binding.name for binding in artifact.inputs] == ["x"]
    assert [(it.artifact_dtype, it.artifact_shape) for it in artifact.outputs] == [
        ("float32", None),
        ("int32", None),
        ("float32", None),
        ("float32", [1]),
    ]


@pytest.mark.parametrize(
    ("name", "exit_code", "code", "words"),
    [
        ("unknown-operator", 255, diagnosis.UNSUPPORTED_OP, "Mish"),
        ("open-size", 0, "cannot-load", "0x1000"),
        ("cubic", 0, diagnosis.NEEDS_REPAIR, "nearest or linear"),
        ("lost-output", 0, diagnosis.UNEXPLAINED, "dropped the output 'z'"),
    ],
)
def test_failures_are_told_whatever_the_exit_code(replay, recorded, name, exit_code, code, words):
    with pytest.raises(StepFailed, match=words) as failed:
        replay(name)
    assert (recorded[name][0]["exit_code"], failed.value.findings[0].code) == (exit_code, code)


def test_explain_puts_the_cause_before_the_noise(recorded, project):
    (project.folder / "log").write_text(" ".join(recorded["unknown-operator"][0]["log"]))
    printed = project.start("explain", "log", "--json").communicate()[0]
    findings = json.loads(printed)
    assert (findings[0]["code"], findings[0]["severity"]) == (diagnosis.UNSUPPORTED_OP, "error")
    assert any("harmless" in finding["message"] for finding in findings)


def test_inputs_are_written_without_loss(tmp_path):
    floats = np.float32([[1 / 3, -1e-30, 16777216]])
    formats.write_tensors(tmp_path / "in.txt", {"x": floats, "ids": np.int32([2**31 - 1])})
    count, head, *values, other_head, whole = (tmp_path / "in.txt").read_text().splitlines()
    assert (count, head, other_head, whole) == ("2", "x 2 1 3 0", "ids 1 1 3", "2147483647")
    assert np.array_equal(np.float32(values), floats[0])


def test_a_dump_keeps_its_nan(tmp_path):
    (tmp_path / "dump.txt").write_text("1.5\n-nan\ninf\n2\n")
    dump = formats.read_dump(tmp_path / "dump.txt", "float32", typed=True)
    np.testing.assert_array_equal(dump, [1.5, np.nan, np.inf, 2])
