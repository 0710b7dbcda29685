"""The verdict on a set of answers. docs/verification.md gives the reasoning."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

import numpy as np

from orchestrator.manifest import Agreement, OutputError
from orchestrator.recipe import Tolerance
from orchestrator.verify.measures import Errors, Tally

Answers = Iterable[Mapping[str, np.ndarray]]

TOLERANCES = {
    "fp32": Errors(relative=1e-4, largest=1e-3, part=5e-3, response=2e-2),
    "fp16": Errors(relative=2e-2, largest=5e-2, part=2e-1, response=2e-1),
    "int8": Errors(relative=1e-1, largest=3e-1, part=7e-1, response=5e-1),
}
# The size of a few rounding errors in a model's own arithmetic. In a quantized model it flips some roundings.
ROUNDING = {"fp32": 1e-6, "fp16": 1e-3, "int8": 1e-3}
_NOISE_MARGIN = 4
_TOO_NOISY = 0.25  # an allowance this wide would let a wrongly scaled output through
_NEARLY_ZERO = 1e-6

_CALLED = {
    "relative": "relative error",
    "largest": "largest error",
    "part": "error in its worst channel",
    "response": "error relative to its response to the input",
}


@dataclass
class Comparison:
    verdict: Literal["match", "mismatch", "unsettled"]
    reason: str | None = None
    errors: list[OutputError] = field(default_factory=list)
    agreement: Agreement | None = None


def tolerance_for(precision: str, own: Tolerance | None = None) -> Errors:
    """A precision's tolerance. A recipe's own `relative` scales the other measures along with it."""
    usual = TOLERANCES[precision]
    if own is None:
        return usual
    scale = (own.relative or usual.relative) / usual.relative
    return Errors(
        relative=own.relative or usual.relative,
        largest=own.largest or usual.largest * scale,
        part=usual.part * max(scale, 1),
        response=max(usual.response, min(usual.response * scale, 0.7)),
    )


def compare(
    expected: Answers,
    actual: Answers,
    tolerance: Errors = TOLERANCES["fp32"],
    *,
    nudged: Callable[[], Answers] | None = None,
    inputs_vary: bool = True,
) -> Comparison:
    """Judge `actual` against `expected`, which must bear being read twice.

    `nudged` gives the reference's answers under rounding noise. It runs only if the tolerance is missed.
    """
    tallies: dict[str, Tally] = defaultdict(Tally)
    answers = iter(actual)
    for number, truth in enumerate(expected):
        answer = next(answers, {})
        for name, array in truth.items():
            if problem := _unlike(array, answer.get(name)):
                return Comparison("mismatch", f"output '{name}' {problem} on sample {number}")
            tallies[name].add(array, answer[name])

    noise: dict[str, Tally] = defaultdict(Tally)
    if nudged and any(_excess(tally.errors(), tolerance) for tally in tallies.values()):
        for truth, answer in zip(expected, nudged(), strict=True):
            for name, array in truth.items():
                if not _unlike(array, answer[name]):
                    noise[name].add(array, answer[name])

    errors, problems, doubtful = [], [], []
    for name, tally in tallies.items():
        allowed = _widened(tolerance, noise[name].errors())
        excess = _excess(tally.errors(), allowed)
        if tally.peak == 0 and tally.worst < _NEARLY_ZERO:
            excess = None
        if excess:
            problems.append(f"output '{name}' has {excess}")
        too_noisy = allowed.relative > max(_TOO_NOISY, tolerance.relative)
        lively = tally.is_lively(inputs_vary=inputs_vary)
        if lively and too_noisy and _excess(tally.errors(), tolerance):
            doubtful.append(name)
        decisive = lively and name not in doubtful
        errors.append(_record(name, tally, allowed, decisive))
    if problems:
        more = f" (and {len(problems) - 1} more outputs differ)" if problems[1:] else ""
        return Comparison("mismatch", problems[0] + more, errors)
    if doubtful:
        return Comparison(
            "unsettled", f"output '{doubtful[0]}' is mostly rounding noise on the samples", errors
        )
    if not any(error.decisive for error in errors):
        return Comparison("unsettled", "every output is constant or saturated on the samples", errors)
    return Comparison("match", None, errors)


def _unlike(expected: np.ndarray, actual: np.ndarray | None) -> str | None:
    """A difference that no tolerance excuses."""
    if actual is None:
        return "is missing"
    if actual.shape != expected.shape:
        return f"has shape {list(actual.shape)}, not {list(expected.shape)}"
    if actual.dtype != expected.dtype:
        return f"has type {actual.dtype}, not {expected.dtype}"
    if expected.dtype.kind not in "fiub":
        return "is not numeric, so it cannot be compared"
    odd = ~(np.isfinite(expected) & np.isfinite(actual))
    if odd.any() and not np.array_equal(expected[odd], actual[odd], equal_nan=True):
        return "has NaN or infinite values that differ from the model's"
    return None


def _widened(tolerance: Errors, noise: Errors) -> Errors:
    own = asdict(noise)
    return Errors(
        **{name: max(limit, _NOISE_MARGIN * own[name]) for name, limit in asdict(tolerance).items()}
    )


def _excess(errors: Errors, allowed: Errors) -> str | None:
    limits = asdict(allowed)
    for name, error in asdict(errors).items():
        if not error <= limits[name]:
            return f"{_CALLED[name]} {error:.2g}, above the tolerance of {limits[name]:.2g}"
    return None


def _record(name: str, tally: Tally, allowed: Errors, decisive: bool) -> OutputError:
    errors = tally.errors()
    # JSON has no infinity, which is the ratio to an output of zeros.
    relative, largest, tolerance = np.nan_to_num([errors.relative, errors.largest, allowed.relative]).tolist()
    return OutputError(
        output=name,
        relative=relative,
        largest=largest,
        absolute=tally.worst,
        tolerance=tolerance,
        decisive=decisive,
    )
