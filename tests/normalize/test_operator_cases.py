from collections import defaultdict

import pytest

from orchestrator.normalize.rules import DECOMPOSITIONS
from tests.normalize.operator_cases import cases


def outcomes(chosen, limits_for):
    names = defaultdict(list)
    for case in chosen:
        names[case.repair(**limits_for(case))].append(case.name)
    assert {kind: names[kind] for kind in ("wrong", "unloadable") if names[kind]} == {}
    return names


def test_each_case_lowers_to_opset_11_or_is_refused():
    names = outcomes((case for case in cases() if case.runs), lambda case: {"max_opset": 11, "max_ir": 6})
    assert len(names["right"]) > 10 * len(names["refused"])
    assert {"test_softmax_axis_0", "test_logsoftmax_axis_1", "test_hardmax_axis_0"} <= set(names["right"])


def test_forms_too_new_for_onnxruntime_lower_as_well():
    wanted = ("Einsum", "Gemm", "GatherND", "Log1p", "Expm1", "MeanVarianceNormalization", "Scatter")
    chosen = (case for case in cases() if case.op_type.startswith(wanted) and not case.runs)
    assert len(outcomes(chosen, lambda case: {"max_opset": 11, "max_ir": 6})["right"]) > 40


def test_each_decomposition_is_right_or_refuses():
    chosen = [case for case in cases() if case.op_type in DECOMPOSITIONS and case.runs]
    names = outcomes(chosen, lambda case: {"lacks_ops": (case.op_type,), "max_opset": 18})
    done = {case.op_type for case in chosen if case.name in names["right"]}
    assert done == {case.op_type for case in chosen}


@pytest.mark.slow
@pytest.mark.parametrize(
    "limits", [{"max_opset": 13}, {"max_opset": 17}, {"lacks_types": ("int64", "bool", "uint8")}]
)
def test_other_limits(limits):
    assert len(outcomes((case for case in cases() if case.runs), lambda case: limits)["right"]) > 850
