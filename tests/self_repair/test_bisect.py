import math
import random

import pytest

from orchestrator.job.localize.bisect import first_failing, shortest_tail


@pytest.mark.parametrize("seed", range(40))
def test_the_first_failing_step_is_found_in_few_probes(seed):
    choose = random.Random(seed)
    widths = [choose.randint(1, 6) for _ in range(choose.choice([1, 2, 7, 300, 5000]))]
    culprit = choose.randint(1, len(widths))
    unclear = {choose.randint(1, len(widths)) for _ in range(2)} - {culprit, culprit - 1}
    probes = []

    def fails(length):
        probes.append(length)
        return None if length in unclear else length >= culprit

    assert first_failing(widths, fails) == culprit
    assert len(probes) <= 2 * math.log2(len(widths)) + 3


@pytest.mark.parametrize("needed", [1, 2, 3, 37, 100, None])
def test_the_shortest_failing_tail_is_found(needed):
    assert shortest_tail(100, lambda size: needed is not None and size >= needed) == needed
