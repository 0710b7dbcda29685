"""On random graphs, each repair keeps the answers, is idempotent, and gives the same bytes twice."""

import os
import subprocess
import sys

import pytest

from orchestrator.normalize import vendor_forms
from orchestrator.normalize.pipeline import REPAIRS
from orchestrator.normalize.vendor_forms import tnn
from tests.graphs import answers, assert_close, ops, opset_of, random_model, sample
from tests.normalize.support import repaired
from tests.support import ROOT

NEW_OPERATORS = ("Gelu", "HardSwish", "Mish", "LayerNormalization", "GroupNormalization", "Einsum", "Pow")
OWN_REPAIRS = [name for name in REPAIRS if name not in vendor_forms.REPAIRS | tnn.RULES]
LIMITS = {
    **{name: {"repairs": (name,)} for name in OWN_REPAIRS},
    **{f"opset {opset}": {"max_opset": opset} for opset in (11, 13, 17)},
    "raise": {"min_opset": 23},
    "ir": {"max_ir": 7},
    "types": {"lacks_types": ("int64", "float64", "bool")},
    "decompose": {"lacks_ops": NEW_OPERATORS},
    "straight": {"lacks_ops": ("If", "Loop"), "shapes": {"t0": (3, 4, 6)}},
    "static": {"static_shapes": True, "shapes": {"t0": (3, 4, 6)}},
    "all": {
        "max_opset": 11,
        "max_ir": 6,
        "lacks_types": ("int64",),
        "repairs": ("plain-names", "stale-shapes"),
    },
}


@pytest.mark.parametrize("name", LIMITS)
def test_repair(name):
    limits = LIMITS[name]
    for seed in range(25 if name not in OWN_REPAIRS else 6):
        model = random_model(seed)
        result, _ = repaired(model, **limits)
        for batch in (3,) if "shapes" in limits else (1, 3):
            feeds = sample(model, batch, seed)
            assert_close(answers(result, feeds), answers(model, feeds), 1e-4)
        assert opset_of(result) == limits.get("max_opset", limits.get("min_opset", 21))
        assert not set(ops(result)).intersection(limits.get("lacks_ops", ()))
        assert repaired(model, **limits)[0] == result, seed
        assert repaired(result, **limits) == (result, []), seed


def test_limits_that_are_met_change_nothing():
    model = random_model(1)
    assert repaired(model, max_ir=10, min_opset=13, max_opset=21, lacks_ops=("Det",)) == (
        repaired(model)[0],
        [],
    )


def test_the_bytes_do_not_depend_on_the_process():
    script = f"""
import hashlib
from tests.graphs import random_model
from tests.normalize.support import repaired
result = repaired(random_model(3, blocks=40), **{LIMITS["all"]})[0]
print(hashlib.sha256(result.SerializeToString()).hexdigest())
"""
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(printed) == 1
