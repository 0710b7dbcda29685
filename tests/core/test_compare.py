import numpy as np
import pytest

from orchestrator.recipe import Tolerance
from orchestrator.verify.compare import TOLERANCES, compare, tolerance_for
from tests.support import noise


def answers(scale=1.0, offset=0.0):
    return [
        {name: noise(1, 24, 24, seed=2 * number + index) * scale + offset for index, name in enumerate("ab")}
        for number in range(4)
    ]


def changed(expected, change):
    return [{**answer, "a": change(answer["a"]).astype(answer["a"].dtype)} for answer in expected]


def one_nan(array):
    array = array.copy()
    array.flat[7] = np.nan
    return array


FAULTS = {
    "scaled": lambda array: array * 1.25,
    "negated": lambda array: -array,
    "transposed": lambda array: array.transpose(0, 2, 1),
    "zero": np.zeros_like,
    "nan": one_nan,
    "infinite": lambda array: np.full_like(array, np.inf),
    "reshaped": lambda array: array[0],
}


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("scale", [1e6, 1, 1e-12, 1e-30])
def test_wrong_answers_are_caught_however_tiny(scale, precision):
    expected, tolerance = answers(scale), TOLERANCES[precision]
    assert (
        compare(expected, changed(expected, lambda array: array * (1 + 1e-6)), tolerance).verdict == "match"
    )
    wrong = {name: changed(expected, fault) for name, fault in FAULTS.items()}
    wrong["swapped"] = [{"a": answer["b"], "b": answer["a"]} for answer in expected]
    wrong["missing"] = [{"b": answer["b"]} for answer in expected]
    wrong["retyped"] = [{**answer, "a": answer["a"].astype(np.float64)} for answer in expected]
    wrong["cut short"] = expected[:3]
    wrong["stuck"] = expected[:1] * 4
    assert {
        name: compare(expected, actual, tolerance).verdict for name, actual in wrong.items()
    } == dict.fromkeys(wrong, "mismatch")


def test_one_wrong_element_among_many_is_caught():
    expected = [{"a": noise(1_000_000, seed=seed)} for seed in range(2)]
    assert "largest error" in compare(expected, changed(expected, lambda a: a + 0.05 * (a == a[5]))).reason


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_wrong_scores_do_not_hide_beside_large_boxes(precision):
    scales = np.array([640, 640, 640, 640, 0.1], np.float32)
    expected = [{"a": noise(1, 100, 5, seed=seed) * scales} for seed in range(4)]
    actual = changed(expected, lambda array: array * [1, 1, 1, 1, 0])
    assert "worst channel" in compare(expected, actual, TOLERANCES[precision]).reason


def test_a_small_signal_on_a_large_offset_is_still_checked():
    expected = answers(scale=0.01, offset=1000)
    assert compare(expected, changed(expected, FAULTS["transposed"])).verdict == "mismatch"


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, bool])
def test_whole_numbers_must_be_equal(dtype):
    expected = [{"a": (noise(40, seed=seed) > 0).astype(dtype)} for seed in range(4)]
    assert compare(expected, expected).verdict == "match"
    assert compare(expected, changed(expected, lambda a: np.r_[a[0] == 0, a[1:]])).verdict == "mismatch"


def test_large_whole_numbers_are_not_compared_as_floats():
    expected = [{"a": np.array([2**60 + seed * 2**50])} for seed in range(4)]
    assert compare(expected, changed(expected, lambda array: array + 1)).verdict == "mismatch"


@pytest.mark.parametrize("constant", [np.zeros(9), np.ones(9), np.eye(9)[2], np.full(9, np.nan), np.zeros(0)])
def test_constant_outputs_prove_nothing(constant):
    expected = [{"a": constant.astype(np.float32)}] * 4
    assert compare(expected, expected).verdict == "unsettled"
    beside_a_lively_one = [{**answer, **expected[0]} for answer in answers()]
    comparison = compare(beside_a_lively_one, beside_a_lively_one)
    assert (comparison.verdict, [error.decisive for error in comparison.errors]) == ("match", [False, True])


def test_a_saturated_output_fails_only_on_a_gross_difference():
    expected = [{"a": np.zeros(9, np.float32)}] * 4
    assert compare(expected, changed(expected, lambda array: array + 1e-9)).verdict == "unsettled"
    assert compare(expected, changed(expected, lambda array: array + 0.5)).verdict == "mismatch"


def test_the_references_own_noise_widens_the_tolerance_only_so_far():
    expected = answers()

    def off_by(share, seed):
        return changed(expected, lambda array: array + share * noise(*array.shape, seed=seed))

    assert compare(expected, off_by(2e-3, 98)).verdict == "mismatch"
    assert compare(expected, off_by(2e-3, 98), nudged=lambda: off_by(2e-3, 99)).verdict == "match"
    assert compare(expected, off_by(5e-2, 98), nudged=lambda: off_by(2e-3, 99)).verdict == "mismatch"
    # Noise this large could hide a fault, so the output that needs it cannot be vouched for.
    assert compare(expected, off_by(0.3, 98), nudged=lambda: off_by(0.3, 99)).verdict == "unsettled"


def test_a_recipe_sets_its_own_tolerance():
    expected = answers()
    actual = changed(expected, lambda array: array * 1.005)
    assert compare(expected, actual, tolerance_for("fp32", Tolerance(relative=0.01))).verdict == "match"
    assert compare(expected, actual, tolerance_for("fp16", Tolerance(relative=0.001))).verdict == "mismatch"
