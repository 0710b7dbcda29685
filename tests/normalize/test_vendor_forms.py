import numpy as np
import pytest

from orchestrator.normalize import vendor_forms
from tests.edge.cases import CASES, IMAGE, NUMBERED, case
from tests.graphs import answers, assert_close, ops, sample
from tests.normalize.support import equivalent, repaired
from tests.support import ROOT


def test_every_form_has_a_case_and_is_documented():
    assert CASES.keys() >= vendor_forms.REPAIRS.keys()
    manual = (ROOT / "docs/edge.md").read_text()
    assert [name for name in vendor_forms.REPAIRS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(("name", "model"), NUMBERED.values(), ids=NUMBERED)
def test_a_form_keeps_the_answers(name, model):
    result, lines = repaired(model, repairs=(name,))
    assert any(line.startswith(f"{name}: ") for line in lines)
    for seed in range(3):
        feeds = sample(model, seed=seed)
        assert_close(answers(result, feeds), answers(model, feeds))


@pytest.mark.parametrize(("name", "model"), NUMBERED.values(), ids=NUMBERED)
def test_all_forms_together_keep_the_answers(name, model):
    equivalent(model, repairs=tuple(CASES))


@pytest.mark.parametrize("model", CASES["dequantize"])
def test_no_integers_are_left_of_a_quantized_model(model):
    result, _ = repaired(model, repairs=("dequantize",))
    assert [kind for kind in ops(result) if kind == "Cast" or "Q" in kind or "Integer" in kind] == []
    assert [entry.domain for entry in result.opset_import] == [""]


def test_top_k_picks_no_place_twice_among_equals_and_infinities():
    model = case(IMAGE, "v, y = TopK(x, k)", k=[7])
    feeds = {"x": np.random.default_rng(0).choice([-np.inf, 0, 1], (1, 4, 6, 8))}
    assert "TopK" not in ops(equivalent(model, feeds, lacks_ops=("TopK",)))
