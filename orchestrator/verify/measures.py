"""How far one output's answers are from the reference's, summed up sample by sample."""

import math
from dataclasses import dataclass

import numpy as np

_SMALLEST_PART = 16  # elements; fewer say nothing about a part's scale
_FAINTEST_PART = 1e-4  # of the whole output's scale; anything fainter is measured against this


@dataclass(frozen=True)
class Errors:
    """Each is a ratio, so that tiny outputs are judged like any others."""

    relative: float  # L2 error over L2 norm; for whole numbers, the share that differs
    largest: float  # largest error over largest value
    part: float  # the worst relative error of one sample, channel, row or column: scores beside box corners
    response: float  # L2 error over how much the output moves from one sample to the next


class Tally:
    """The errors of one output."""

    def __init__(self) -> None:
        self.peak = self.worst = 0.0  # largest value and largest error
        self._count = self._differing = self._steps = 0
        self._energy = self._error = self._movement = 0.0
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []
        self._previous: dict[tuple[int, ...], np.ndarray] = {}
        self._low, self._high = math.inf, -math.inf
        self._whole = False

    def add(self, expected: np.ndarray, actual: np.ndarray) -> None:
        """Take one sample's answers: of one shape, and not finite in the same places."""
        if not expected.size:
            return
        self._whole = expected.dtype.kind in "iub"
        if self._whole:
            self._differing += int(np.count_nonzero(expected != actual))
        finite = np.isfinite(expected)
        truth = np.where(finite, expected, 0).astype(np.float64)
        error = np.where(finite, actual, 0) - truth
        self._count += truth.size
        self._low, self._high = min(self._low, truth.min()), max(self._high, truth.max())
        self.peak = max(abs(self._low), abs(self._high))
        self.worst = max(self.worst, float(np.abs(error).max()))
        energies, errors = np.square(truth), np.square(error)
        self._energy += float(energies.sum())
        self._error += float(errors.sum())
        self._parts.append((_part_means(energies), _part_means(errors)))
        if (previous := self._previous.get(truth.shape)) is not None:
            self._movement += float(np.square(truth - previous).sum()) / 2
            self._steps += truth.size
        self._previous[truth.shape] = truth

    def errors(self) -> Errors:
        if not self._count:
            return Errors(0, 0, 0, 0)
        if self._whole:
            share = self._differing / self._count
            return Errors(share, 0, 0, 0)
        floor = _FAINTEST_PART**2 * self._energy / self._count
        part = max(float((errors / np.maximum(own, floor or 1)).max()) for own, errors in self._parts)
        movement = self._movement / self._steps if self._steps else 0
        return Errors(
            relative=_ratio(math.sqrt(self._error), math.sqrt(self._energy)),
            largest=_ratio(self.worst, self.peak),
            part=math.sqrt(part),
            response=math.sqrt(self._error / self._count / movement) if movement else 0,
        )

    def is_lively(self, *, inputs_vary: bool) -> bool:
        """Whether the answers move enough for a match to mean anything."""
        if not self._count:
            return False
        if inputs_vary and self._steps:
            return self._movement / self._steps > 1e-12 * self._energy / self._count
        return bool(self._high > self._low or (self._count == 1 and self.peak not in (0, 1)))


def _part_means(squares: np.ndarray) -> np.ndarray:
    """The mean of the whole tensor, and of each slice along each axis."""
    means = [squares.mean().reshape(1)]
    for axis, size in enumerate(squares.shape):
        if size > 1 and squares.size // size >= _SMALLEST_PART:
            means.append(squares.mean(tuple(other for other in range(squares.ndim) if other != axis)))
    return np.concatenate(means)


def _ratio(error: float, scale: float) -> float:
    return float(error / scale) if scale else math.inf if error else 0.0
