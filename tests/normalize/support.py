"""Repairing a ModelProto, and holding the result to the original's answers."""

import onnx
import onnx_ir as ir

from orchestrator.limits import Limits
from orchestrator.normalize.pipeline import repair
from tests.graphs import answers, assert_close, sample


def repaired(model, shapes=None, frozen=None, **limits):
    """The repaired copy, which ONNX's checker accepts, and the lines that say what was done."""
    copy = ir.from_proto(onnx.load_from_string(model.SerializeToString()))
    result = repair(copy, Limits(**limits), shapes=shapes or {}, frozen=frozen or {})
    proto = ir.to_proto(result.model)
    onnx.checker.check_model(proto, full_check=True)
    return proto, result.repairs


def equivalent(model, feeds=None, tolerance=1e-5, **options):
    """The repaired copy, which must differ from the model and give its answers."""
    result, lines = repaired(model, **options)
    assert lines
    feeds = feeds or sample(model)
    assert_close(answers(result, feeds), answers(model, feeds), tolerance)
    return result
