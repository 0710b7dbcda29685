"""Detections compared by matching. docs/detections.md gives the reasoning.

Two correct runtimes list boxes in different orders, and settle ties and near misses differently.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from orchestrator.manifest import OutputError
from orchestrator.verify.compare import Answers, Comparison
from orchestrator.verify.measures import Errors

Arrays = Mapping[str, np.ndarray]

# Detections are rows of four corner coordinates, in either order of the axes, then these.
SCORE, LABEL = 4, 5
_USUAL_OVERLAP = 0.3  # few detectors suppress a box that overlaps less


@dataclass(frozen=True)
class Head:
    """Which of a model's outputs hold its detections, and what is known of how it picks them."""

    boxes: str  # [images, rows, 4]; for one image the first axis may be absent
    scores: str  # [images, rows], or the boxes' name if they have the score in a fifth column
    labels: str | None = None
    count: str | None = None  # of the rows in use. Without it, rows of score 0 or label -1 are padding
    score_threshold: float | None = None
    iou_threshold: float | None = None
    across_labels: bool = False  # a box suppresses those of other labels too
    padded: bool = True  # the model gives a fixed number of rows, so a full list may have been cut
    # An entry that only the reference's answers have: [images, rows, 6], the detections before suppression.
    candidates: str | None = None

    @property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.boxes, self.scores, self.labels, self.count))))


class _Differs(Exception):
    pass


def compare_detections(
    expected: Answers,
    actual: Answers,
    heads: Sequence[Head],
    tolerance: Errors,
    compare_rest: Callable[[Answers, Answers], Comparison],
    *,
    inputs_vary: bool = True,
) -> Comparison:
    """Match each head's detections, and leave the other outputs to `compare_rest`."""
    matchers = [_Matcher(head, tolerance) for head in heads]

    def matched_on_the_way() -> Iterator[Arrays]:
        answers = iter(actual)
        for number, truth in enumerate(expected):
            answer = next(answers, {})
            try:
                for matcher in matchers:
                    matcher.add(truth, answer)
            except _Differs as difference:
                raise _Differs(f"on sample {number}, {difference}") from None
            yield answer

    try:
        rest = compare_rest(WithoutHeads(expected, heads), matched_on_the_way())
    except _Differs as difference:
        return Comparison("mismatch", str(difference))
    errors = [error for matcher in matchers for error in matcher.errors(inputs_vary)] + rest.errors
    if rest.verdict == "mismatch":
        return Comparison("mismatch", rest.reason, errors)
    if problem := next(filter(None, (matcher.problem() for matcher in matchers)), None):
        return Comparison("mismatch", problem, errors)
    if doubt := next(filter(None, (matcher.doubt(inputs_vary) for matcher in matchers)), None):
        return Comparison("unsettled", doubt, errors)
    return Comparison("match", None, errors)


@dataclass(frozen=True)
class WithoutHeads:
    """Answers less their detections. It bears being read as often as they do."""

    answers: Answers
    heads: Sequence[Head]

    def __iter__(self) -> Iterator[Arrays]:
        taken = {name for head in self.heads for name in (*head.outputs, head.candidates)}
        return ({name: answer[name] for name in answer if name not in taken} for answer in self.answers)


def iou(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Intersection over union of boxes along the last axis. The other axes broadcast."""
    (low, high), (other_low, other_high) = (
        (np.minimum(box[..., :2], box[..., 2:4]), np.maximum(box[..., :2], box[..., 2:4]))
        for box in (one, other)
    )
    shared = (np.minimum(high, other_high) - np.maximum(low, other_low)).clip(0).prod(-1)
    union = (high - low).prod(-1) + (other_high - other_low).prod(-1) - shared
    return np.asarray(shared / np.where(union > 0, union, 1))


class _Matcher:
    """One head's detections, matched image by image."""

    def __init__(self, head: Head, tolerance: Errors) -> None:
        self._head, self._tolerance = head, tolerance
        self._iou_slack = min(4 * tolerance.largest, 0.5)
        self._pairs: list[tuple[np.ndarray, np.ndarray]] = []
        self._seen: set[bytes] = set()
        self._images = self._expected = self._swaps = 0

    def add(self, truth: Arrays, answer: Arrays) -> None:
        head = self._head
        for name in head.outputs:
            if name not in answer:
                raise _Differs(f"output '{name}' is missing")
            if answer[name].dtype != truth[name].dtype:
                raise _Differs(f"output '{name}' has type {answer[name].dtype}, not {truth[name].dtype}")
        expected, actual = _table(head, truth), _table(head, answer)
        if len(actual) != len(expected):
            raise _Differs(f"output '{head.boxes}' covers {len(actual)} images, not {len(expected)}")
        room = expected.shape[1] if head.padded else math.inf
        for image in range(len(expected)):
            wanted, got = _in_use(head, truth, expected, image), _in_use(head, answer, actual, image)
            self._match(wanted, got, room, truth[head.candidates][image] if head.candidates else None)
            self._seen.add(wanted.tobytes())
            self._images += 1
            self._expected += len(wanted)

    def _match(self, wanted: np.ndarray, got: np.ndarray, room: float, candidates: np.ndarray | None) -> None:
        threshold = self._head.score_threshold
        slack = self._tolerance.largest * np.abs(wanted[:, SCORE]).max(initial=threshold or 0)
        if len(got) > room:
            raise _Differs(f"there are {len(got)} detections, and the model gives {room} at most")
        missing, extra = np.ones(len(wanted), bool), np.ones(len(got), bool)
        distances = self._distances(wanted[:, None], got[None], slack)
        close = np.argwhere(distances <= 1)
        for one, other in close[distances[distances <= 1].argsort(kind="stable")]:
            if missing[one] and extra[other]:
                missing[one] = extra[other] = False
                self._pairs.append((wanted[one], got[other]))

        # A list of open length, or with no known threshold, may end one detection earlier or later.
        open_end = threshold is None or not self._head.padded
        lowest = np.append(wanted[:, SCORE], got[:, SCORE]).min(initial=math.inf)
        sides = ((wanted, missing, got, extra), (got, extra, wanted, missing))
        for is_extra, (own, lone, others, lone_others) in enumerate(sides):
            cut = others[:, SCORE].min() if 0 < len(others) == room else -math.inf
            for row in own[lone]:
                if is_extra and candidates is not None:
                    distances = self._distances(candidates, row, slack)
                    if distances.min(initial=np.inf) > 1:
                        raise _Differs(f"the model does not detect {_describe(row)}")
                    self._pairs.append((candidates[distances.argmin()], row))
                if row[SCORE] <= cut + slack or (threshold and abs(row[SCORE] - threshold) <= slack):
                    continue
                is_last = open_end and row[SCORE] <= lowest + slack
                if not (is_last or self._may_be_suppressed(row, others, lone_others, slack)):
                    how = "the model does not detect {}" if is_extra else "{} is not detected"
                    raise _Differs(how.format(_describe(row)))
                self._swaps += candidates is None

    def _distances(self, wanted: np.ndarray, got: np.ndarray, slack: float) -> np.ndarray:
        """How far apart detections are, where 1 is as far as is allowed."""
        scores = np.abs(wanted[..., SCORE] - got[..., SCORE]) / (slack or 1)
        boxes = self._box_errors(wanted, got) / self._iou_slack
        distances = np.where(np.maximum(scores, boxes) <= 1, (scores + boxes) / 2, np.inf)
        return np.where(wanted[..., LABEL] == got[..., LABEL], distances, np.inf)

    def _box_errors(self, wanted: np.ndarray, got: np.ndarray) -> np.ndarray:
        """1 - IoU, less the rounding of the coordinates, which alone can halve a small box's IoU."""
        wanted = wanted[..., :4]
        rounding = self._tolerance.relative / 10 * np.abs(wanted).max(-1, keepdims=True)
        drift = got[..., :4] - wanted
        drift -= drift.clip(-rounding, rounding)
        return np.where(drift.any(-1), 1 - iou(wanted, wanted + drift), 0)

    def _may_be_suppressed(self, row: np.ndarray, others: np.ndarray, lone: np.ndarray, slack: float) -> bool:
        """Whether the other side could rightly drop it: for a rival that only it kept, or by a near miss."""
        limit, overlaps = self._head.iou_threshold, iou(row, others)
        margin = self._iou_slack / 2
        rivals = (others[:, SCORE] >= row[SCORE] - slack) & (overlaps >= (limit or _USUAL_OVERLAP) - margin)
        rivals &= self._head.across_labels | (others[:, LABEL] == row[LABEL])
        near_miss = limit is not None and overlaps <= limit + margin
        return bool((rivals & (lone | near_miss)).any())

    def _measured(self) -> dict[str, tuple[float, float, float, float]]:
        """For boxes and scores: the usual, the largest and the absolute error, and the first's tolerance."""
        wanted, got = np.reshape(self._pairs, (-1, 2, 6)).transpose(1, 0, 2)
        boxes, apart = self._box_errors(wanted, got), np.abs(wanted - got)
        scores, worst = wanted[:, SCORE], apart[:, SCORE].max(initial=0)
        return {
            self._head.boxes: (
                boxes.sum() / max(len(boxes), 1),
                boxes.max(initial=0),
                apart[:, :4].max(initial=0),
                self._tolerance.largest,
            ),
            self._head.scores + "[..., 4]" * (self._head.scores == self._head.boxes): (
                float(np.linalg.norm(apart[:, SCORE]) / (np.linalg.norm(scores) or 1)),
                worst / (np.abs(scores).max(initial=0) or 1),
                worst,
                self._tolerance.relative,
            ),
        }

    def problem(self) -> str | None:
        """What is wrong with the detections as a whole, though each alone passed."""
        for name, (usual, _, _, allowed) in self._measured().items():
            if usual > allowed:
                called = "a mean 1 - IoU of" if name == self._head.boxes else "relative error"
                return f"output '{name}' has {called} {usual:.2g}, above the tolerance of {allowed:.2g}"
        # With no candidates to look it up in, a misplaced box looks like a tie that went the other way.
        if self._swaps > self._iou_slack * len(self._pairs):
            return f"{self._swaps} boxes of '{self._head.boxes}' have no partner, more than ties can explain"
        return None

    def doubt(self, inputs_vary: bool) -> str | None:
        if not self._expected:
            return "the model detects nothing in the samples"
        if 2 * len(self._pairs) < self._expected:
            return "most detections in the samples are too near a threshold to compare"
        if inputs_vary and self._images > 1 and len(self._seen) == 1:
            return "the model detects the same in every sample"
        return None

    def errors(self, inputs_vary: bool) -> Iterator[OutputError]:
        for name, (usual, largest, absolute, allowed) in self._measured().items():
            yield OutputError(
                output=name,
                relative=usual,
                largest=largest,
                absolute=absolute,
                tolerance=allowed,
                decisive=not self.doubt(inputs_vary),
            )


def _table(head: Head, answer: Arrays) -> np.ndarray:
    """All rows, as [images, rows, 6]."""
    boxes, scores = answer[head.boxes], answer[head.scores]
    if head.boxes == head.scores and boxes.shape[-1:] == (5,):
        boxes, scores = boxes[..., :4], boxes[..., 4]
    labels = answer[head.labels] if head.labels else np.zeros(scores.shape)
    if not (scores.ndim in (1, 2) and boxes.shape == (*scores.shape, 4) and labels.shape == scores.shape):
        shapes = ", ".join(f"'{name}' is {list(answer[name].shape)}" for name in head.outputs)
        raise _Differs(f"the outputs do not hold one detection a row: {shapes}")
    table = np.concatenate([boxes, scores[..., None], labels[..., None]], -1, dtype=np.float64)
    return table if table.ndim == 3 else table[None]


def _in_use(head: Head, answer: Arrays, table: np.ndarray, image: int) -> np.ndarray:
    """One image's detections, without the padding."""
    rows: np.ndarray = table[image]
    if head.count:
        counts = answer[head.count].ravel().tolist()
        if len(counts) != len(table) or counts[image] not in range(len(rows) + 1):
            raise _Differs(f"output '{head.count}' counts {counts} of {len(rows)} rows")
        rows = rows[: int(counts[image])]
    else:
        rows = rows[(rows[:, SCORE] != 0) & ~(rows[:, LABEL] < 0)]
    if not np.isfinite(rows).all():
        raise _Differs(f"'{head.boxes}' has detections with NaN or infinite values")
    return rows


def _describe(row: np.ndarray) -> str:
    corners = ", ".join(f"{corner:.4g}" for corner in row[:4])
    return f"class {row[LABEL]:g} with score {row[SCORE]:.4g} at [{corners}]"
