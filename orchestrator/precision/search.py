"""Which layers to leave in fp32."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from orchestrator.samples.generate import Sample
from orchestrator.verify.compare import Answers
from orchestrator.verify.measures import Errors, Tally

_MOST_GROUPS = 96  # each costs a run of the model
_RUINOUS = 1e12


def groups(layers: Sequence[str]) -> list[Sequence[str]]:
    """Single layers, or in a large model runs of neighbours."""
    size = -(-len(layers) // _MOST_GROUPS) or 1
    return [layers[start : start + size] for start in range(0, len(layers), size)]


def harm(expected: Sequence[Sample], actual: Answers, tolerance: Errors) -> float:
    """Squared errors in units of the tolerance. Independent roundings add up in this measure."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for truth, answer in zip(expected, actual, strict=True):
        for name, array in truth.items():
            if array.shape != answer[name].shape or (np.isfinite(array) != np.isfinite(answer[name])).any():
                return _RUINOUS
            tallies[name].add(array, answer[name])
    errors = [tally.errors() for tally in tallies.values()]
    total = sum((it.relative / tolerance.relative) ** 2 + (it.part / tolerance.part) ** 2 for it in errors)
    return min(total, _RUINOUS)


def ladder(harms: Mapping[Sequence[str], float]) -> Iterator[frozenset[str]]:
    """Ever larger sets of the most harmful layers. Each takes away half of the harm that was left."""
    pending = sorted(harms, key=harms.__getitem__)
    kept: frozenset[str] = frozenset()
    while pending:
        goal = math.fsum(map(harms.__getitem__, pending)) / 2
        while pending and math.fsum(map(harms.__getitem__, pending)) >= goal:
            kept |= set(pending.pop())
        yield kept
