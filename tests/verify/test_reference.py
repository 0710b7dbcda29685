import numpy as np
import onnx
import pytest
from onnx import parser

from orchestrator.errors import RepairRefused
from orchestrator.graph import files, ports
from orchestrator.job.baseline import Baseline
from orchestrator.job.candidate import Candidate
from orchestrator.samples.specs import resolve
from orchestrator.verify.reference import Runner


def graph(body):
    header = '<ir_version: 8, opset_import: ["": 13, "acme": 1]> g (float[2, 8] x) => (float[2, 8] y)'
    return parser.parse_model(f"{header} {{ {body} }}")


def test_nodes_may_share_a_name(tmp_path):
    model = graph("a = Neg(x) y = Relu(a)")
    for node in model.graph.node:
        node.name = "same"
    onnx.save(model, tmp_path / "model.onnx")
    assert (Runner(tmp_path / "model.onnx")({"x": np.full((2, 8), -3, "f")})["y"] == 3).all()


def test_repairs_are_checked_around_a_custom_operator(tmp_path):
    for name, first in {"original": "Neg(x)", "right": "Neg(x)", "wrong": "Abs(x)"}.items():
        onnx.save(graph(f"a = {first} b = acme.Frob(a) y = Relu(b)"), tmp_path / name)
    model = files.load(tmp_path / "original")
    baseline = Baseline(
        tmp_path / "original", tmp_path, resolve(model, {}), ports.outputs(model), "fp32", "Frob"
    )
    candidate = Candidate(model, baseline, ["some-repair: done"], {})
    candidate.check(tmp_path / "right")
    with pytest.raises(RepairRefused, match=r"some-repair.*Frob"):
        candidate.check(tmp_path / "wrong")
