"""ONNX's own operator tests, as models with one live input. benchmarks/lowering.py counts them too."""

import functools
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto

from orchestrator.errors import ModelError, RepairRefused
from tests.graphs import answers, assert_close
from tests.normalize.support import repaired

_PLAIN = {getattr(TensorProto, name) for name in ("FLOAT", "INT32", "INT64", "INT8", "UINT8", "BOOL")}


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    feeds: dict
    expected: list

    @property
    def op_type(self):
        return self.model.graph.node[-1].op_type

    @functools.cached_property
    def runs(self):
        """Whether onnxruntime reproduces the case as it is."""
        return self.judge(self.model) == "right"

    def judge(self, model):
        try:
            assert_close(answers(model, self.feeds), self.expected)
        except ModelError:
            return "unloadable"
        except AssertionError:
            return "wrong"
        return "right"

    def repair(self, **limits):
        try:
            return self.judge(repaired(self.model, **limits)[0])
        except RepairRefused:
            return "refused"


@functools.cache
def cases():
    """Those above opset 11 with plain tensors. Every input after the first is frozen."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collected = collect_testcases(None)
    found = []
    for case in collected:
        graph = case.model.graph
        new = any(entry.domain == "" and entry.version > 11 for entry in case.model.opset_import)
        plain = all(value.type.tensor_type.elem_type in _PLAIN for value in (*graph.input, *graph.output))
        if not (new and plain) or "_expanded" in case.name or "training" in case.name:
            continue
        given, expected = ([_array(tensor) for tensor in side] for side in case.data_sets[0])
        feeds = {value.name: array for value, array in zip(graph.input, given, strict=True)}
        graph.initializer.extend(onnx.numpy_helper.from_array(feeds[v.name], v.name) for v in graph.input[1:])
        del graph.input[1:]
        found.append(Case(case.name, case.model, feeds, expected))
    return found


def _array(tensor):
    return onnx.numpy_helper.to_array(tensor) if isinstance(tensor, TensorProto) else np.asarray(tensor)
