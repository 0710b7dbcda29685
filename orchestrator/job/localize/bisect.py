"""Narrowing a failure down to a run of consecutive steps, with as few probes as will do."""

from collections.abc import Callable, Sequence

# True: it fails as the whole does. False: it does not. None: it fails in another way, perhaps only for the cut.
Verdict = bool | None
_SKIPS = 3


def first_failing(widths: Sequence[int], fails: Callable[[int], Verdict]) -> int:
    """The length of the shortest prefix that fails. `widths[n]` tensors cross the cut after n steps."""
    good, bad = 0, len(widths)
    unclear: set[int] = set()
    while cuts := [cut for cut in range(good + 1, bad) if cut not in unclear]:
        # Short prefixes convert faster, and narrow cuts disturb a converter least.
        aim, slack = good + (bad - good) * 0.4, (bad - good) / 6
        cut = min(cuts, key=lambda cut: (max(abs(cut - aim), slack), widths[cut], abs(cut - aim)))
        verdict = fails(cut)
        if verdict is None and len(unclear) < _SKIPS:
            unclear.add(cut)
        elif verdict is False:
            good = cut
        else:
            bad = cut
    return bad


def shortest_tail(length: int, fails: Callable[[int], Verdict]) -> int | None:
    """How many of the last steps it takes to fail. Usually few, so the search starts there."""
    good, size = 0, 1
    while not fails(size):
        if size == length:
            return None
        good, size = size, min(2 * size, length)
    while size - good > 1:
        middle = (good + size) // 2
        good, size = (good, middle) if fails(middle) else (middle, size)
    return size
