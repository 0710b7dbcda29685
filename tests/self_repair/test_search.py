"""Faults that no toolchain lists, with the real converters."""

from dataclasses import replace

import numpy as np
import onnx

from orchestrator import toolchains
from orchestrator.limits import Limits
from tests.support import need, noise, onnx_model


def attention_blocks(seed):
    """Three blocks, each with a Softmax over the channels."""
    block = """
        c{n} = Conv<pads = [1, 1, 1, 1]>(x{n}, w{n})
        r{n} = Tanh(c{n})
        s{n} = Softmax<axis = 1>(r{n})
        g{n} = Mul(s{n}, c{n})
        x{next} = Add(g{n}, x{n})
    """
    body = "".join(block.format(n=n, next=n + 1) for n in range(3))
    weights = {f"w{n}": noise(4, 4, 3, 3, seed=10 * seed + n) / 4 for n in range(3)}
    return onnx_model(f"(float[1, 4, 8, 8] x0) => (float[1, 4, 8, 8] x3) {{ {body} }}", **weights)


def test_an_unlisted_fault_is_found_repaired_and_remembered(project, monkeypatch):
    need("openvino-2021.4")
    unaware = replace(toolchains.get("openvino-2021.4"), limits=Limits())
    monkeypatch.setattr(toolchains, "get", lambda name: unaware)

    manifest = project.convert(attention_blocks(seed=1), unaware.name)
    *_, failed, last = manifest.attempts
    assert (manifest.status, failed.findings[0].code) == ("verified", "wrong-answer")
    assert "narrows the fault to Softmax" in failed.findings[-1].message
    assert any("3 Softmax" in line for line in last.repairs)
    assert "logs/bisection.log" in manifest.records and "repro/minimal.onnx" not in manifest.records

    retrained = project.convert(attention_blocks(seed=2), unaware.name)
    assert (retrained.status, len(retrained.attempts), retrained.repairs) == ("verified", 1, manifest.repairs)


def beyond_32_bits():
    text = """(float[1, 8] x) => (float[1, 8] y) {
        a = Tanh(x)  b = Mul(a, hundred)  c = Cast<to = 7>(b)  d = Abs(c)
        e = Add(d, big)
        f = Cast<to = 1>(e)  g = Log(f)  y = Add(g, a)
    }"""
    return onnx_model(text, big=np.array(2**40), hundred=np.float32(100))


def test_a_fault_that_nothing_cures_leaves_a_reproduction(project):
    need("openvino")
    manifest = project.convert(beyond_32_bits(), "openvino")
    assert (manifest.status, manifest.files) == ("failed", [])
    assert "narrows the fault to Add" in manifest.reason and "from [1, 8] to [1, 8]" in manifest.reason
    assert "tried in vain" in manifest.reason and "convert run repro/recipe.yaml" in manifest.reason

    folder = project.out / "model/openvino/repro"
    assert [node.op_type for node in onnx.load(folder / "minimal.onnx").graph.node] == ["Add"]
    [again] = project.run(folder / "recipe.yaml")
    assert (again.status, again.attempts) == ("failed", 1) and "wrong answers" in again.reason


def test_the_budget_ends_the_search(project):
    need("openvino")
    manifest = project.convert(beyond_32_bits(), {"toolchain": "openvino", "budget": {"seconds": 0.001}})
    assert (manifest.status, len(manifest.attempts)) == ("failed", 1)
    assert "logs/bisection.log" not in manifest.records
