import json
import re
import string
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator import backends, diagnosis
from orchestrator.diagnosis import Signature
from orchestrator.explain import explain
from tests.explain import logs

DAMAGES = {
    "none": lambda log: log,
    "colour": lambda log: re.sub(r"(\S+) ", "\x1b[1;33m\\1\x1b[0m ", log),
    "colour with no escape": lambda log: log.replace("\n", "[0m\n[0;31m"),
    "windows": lambda log: log.replace("\n", "\r\n"),
    "powershell": lambda log: log.encode("utf-16").decode(errors="replace"),
    "breaks became spaces": lambda log: log.replace("\n", " "),
    "breaks lost": lambda log: log.replace("\n", ""),
    "start cut": lambda log: log[6:],
}


def codes(log):
    return [finding.code for finding in explain(log).findings]


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("case", logs.CASES)
def test_the_vendor_is_found_and_the_cause_comes_first(case, damage):
    log, backend, code, words = logs.CASES[case]
    explanation = explain(DAMAGES[damage](log))
    assert (explanation.backend, explanation.findings[0].code) == (backend, code)
    assert words in explanation.findings[0].message
    assert [(it.code, it.count) for it in explanation.findings] == [
        (it.code, it.count) for it in explain(log).findings
    ]


def test_a_deepstream_start_in_a_few_lines():
    found = {finding.code: finding for finding in explain(logs.DEEPSTREAM).findings}
    assert len(found) < 8 and all(finding.severity != "error" for finding in found.values())
    assert found["fp16-subnormal"].count == 300
    assert found["int64-cast"].severity == "info" and "harmless" in found["int64-cast"].message
    assert "0:16:07" in found["slow-start"].message
    assert "model.onnx_b1_gpu0_fp16.engine" in found["engine-saved"].message


def test_symptoms_and_the_verdict_follow_the_cause_and_red_herrings_come_last():
    assert codes(logs.OPEN_DIMENSIONS) == [
        "dynamic-shape",
        "symptom",
        "symptom",
        "failed",
        "newer-ir-version",
    ]


def test_a_plugin_that_was_found_is_not_blamed():
    errors = [it.message for it in explain(logs.NO_PLUGIN).findings if it.severity == "error"]
    assert not any("EfficientNMS" in message for message in errors)


def test_a_healthy_tidl_run_gives_its_offload_count():
    findings = explain(logs.TIDL).findings
    assert {finding.severity for finding in findings} == {"info"}
    assert any("478 of 478" in finding.message for finding in findings)


def test_an_error_that_the_build_survived_is_a_warning():
    findings = explain(logs.trtexec("PASSED", logs.STARVED)).findings
    assert [(it.code, it.severity) for it in findings] == [
        ("gpu-out-of-memory", "warning"),
        ("succeeded", "info"),
    ]


def test_a_false_success_is_called_out():
    line = "[W] Dynamic dimensions required for input: x, but no shapes were provided."
    cause, verdict = explain(logs.trtexec("PASSED", line)).findings
    assert cause.severity == "error" and "Do not trust" in verdict.message


def test_a_driver_error_that_trails_another_is_not_the_cause():
    lines = (
        "[E] [TRT] Error Code 3: API Usage Error (something new)",
        "[E] [TRT] Error Code 1: cudaError 35: CUDA driver version is insufficient for CUDA runtime version",
    )
    findings = explain(logs.trtexec("FAILED", *lines)).findings
    assert "something new" in findings[0].message and "no-driver" not in [it.code for it in findings]
    assert codes(logs.trtexec(None, "Cuda failure: CUDA driver version is insufficient"))[0] == "no-driver"


def test_an_unknown_failure_is_quoted_from_its_first_error():
    log = logs.trtexec("FAILED", "[E] The moon is in the wrong phase", "[E] Engine set up failed")
    assert "wrong phase" in explain(log).findings[0].message


@pytest.mark.parametrize(
    "log",
    [
        "",
        "make: Nothing to be done.\nSegmentation fault\nBus error",
        logs.DEEPSTREAM[:5000],
        logs.TNN.partition("E/converter")[0],
        logs.TIDL + "Segmentation fault (core dumped)",
    ],
)
def test_a_log_with_no_verdict_is_said_to_have_none(log):
    assert "no-verdict" in codes(log) and not {"succeeded", "failed"} & set(codes(log))


def test_a_setting_is_not_taken_for_an_error():
    settings = logs.MO.partition("[ ERROR ]")[0]
    assert codes(settings) == ["no-verdict"]
    assert (
        "wrong phase" in explain(f"{settings}[ ERROR ]  The moon is in the wrong phase").findings[0].message
    )


def test_a_pipeline_that_fails_after_its_engine_was_built_has_failed():
    log = logs.DEEPSTREAM + "ERROR from element source: Could not open rtsp://ada:hunter2@camera/1"
    cause, verdict, *_ = explain(log).findings
    assert (cause.severity, verdict.code) == ("error", "failed")
    assert cause.message.endswith("Could not open rtsp://***@camera/1")


def test_a_tnn_success_after_a_failed_check_is_not_trusted():
    log = "RuntimeError: CHECK failed: (index) < (current_size_): \n\nonnx2tnn succeed!"
    cause, verdict = explain(log).findings
    assert cause.severity == "error" and "Do not trust" in verdict.message


def test_other_vendors_words_do_not_misfire():
    strays = "Unknown option: --fast. Bus error. Cannot get shape. OutOfMemory. Graph contains a cycle\n"
    assert explain(strays + logs.TNN) == explain(logs.TNN)
    assert explain("Segmentation fault\nOutOfMemory").backend is None


@pytest.mark.parametrize(
    "url",
    [
        "https://ada:hunter2@host/m.so",
        "rtsp://ada:hun@ter2@10.0.0.1:554/live",
        "https://ada:ter2/hun@host/m.so",
        "https://host/m.so?X-Amz-Signature=hunter2&x=1",
        "https://ada:hun\x1b[0mter2@host/m.so",
    ],
)
def test_passwords_are_not_echoed(url):
    [quoted, *_] = explain(logs.trtexec("FAILED", f"[E] Cannot fetch {url}")).findings
    assert "Cannot fetch" in quoted.message and "ter2" not in quoted.message and "hun" not in quoted.message


@pytest.mark.parametrize("name", backends.built_in())
def test_every_signature_can_be_worded(name):
    for signature in backends.get(name).signatures:
        fields = {field for _, field, *_ in string.Formatter().parse(signature.message + signature.advice)}
        assert fields - {None} <= re.compile(signature.pattern).groupindex.keys(), signature


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 9000), max_size=8))
def test_windows_lose_and_repeat_no_match(gaps):
    log = "".join(" " * gap + "n" * 1500 + "," for gap in gaps)
    assert [len(match[0]) for match in Signature("x", "n+", "").matches(log)] == [1500] * len(gaps)


def test_no_pattern_sees_an_endless_line_whole():
    [first, *_] = Signature("x", "a.*", "").matches("a" * 1_000_000)
    assert len(first[0]) <= 5 * diagnosis.LONGEST_MATCH


def test_the_command_reads_files_and_pipes(project):
    (project.folder / "log").write_bytes(b"\xff" + logs.DEEPSTREAM.encode())
    assert "(300 times)" in project.cli("explain", "log")
    process = project.start("explain", "-", "--json", stdin=subprocess.PIPE)
    first, *_ = json.loads(process.communicate(logs.OPEN_DIMENSIONS)[0])
    assert list(first) == ["code", "severity", "message", "count"] and process.returncode == 0
    assert "Cannot read the log" in project.cli("explain", "absent", exit_code=2)
