"""Agreement in the terms of a model's task: the same classes, detections or masks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from orchestrator.errors import UsageError, suggest
from orchestrator.manifest import Agreement
from orchestrator.recipe import Task
from orchestrator.verify.compare import Answers, Comparison
from orchestrator.verify.detections import iou

Arrays = Mapping[str, np.ndarray]

_SUPPRESSING_IOU = 0.5
_MATCHING_IOU = 0.7
_SCORE_SLACK = 0.05  # a detection at the threshold may fall just short of it on the other side
_MOST_DETECTIONS = 300


def settle(task: Task, answer: Arrays) -> Task:
    """The task with its outputs named, or an error that says why it does not fit the model."""
    for name in filter(None, (task.output, task.boxes)):
        if name not in answer:
            raise UsageError(f"`task` names '{name}', which is no output. {suggest(name, answer)}")
    shapes = {name: array.shape for name, array in answer.items()}
    boxes = task.boxes
    if task.kind == "detection" and task.head == "corners":
        fitting = [name for name, shape in shapes.items() if len(shape) == 3 and shape[2] == 4]
        boxes = _the_one("boxes", task.boxes, fitting, shapes)
    fitting = [
        name
        for name, shape in shapes.items()
        if name != boxes and _fits(task, shape, shapes.get(boxes or ""))
    ]
    return task.model_copy(
        update={"boxes": boxes, "output": _the_one("output", task.output, fitting, shapes)}
    )


def presumed(sample: Arrays, answer: Arrays) -> Task | None:
    """A model from an image or a signal to one vector is taken for a classifier."""
    takes_signal = any(array.ndim > 2 for array in sample.values())
    vectors = [array for array in answer.values() if array.ndim > 1 and _is_vector(array.shape)]
    if takes_signal and len(vectors) == len(answer) == 1 and vectors[0].dtype.kind == "f":
        return settle(Task(kind="classification"), answer)
    return None


@dataclass
class Score:
    """Sums up agreement while the answers pass by on their way to the comparer."""

    task: Task
    agreeing: int = 0
    total: int = 0

    def watch(self, expected: Answers, actual: Answers) -> Iterator[Arrays]:
        count = {"classification": _classes, "detection": _detections, "segmentation": _masks}[self.task.kind]
        names = list(filter(None, (self.task.output, self.task.boxes)))
        for truth, answer in zip(expected, actual, strict=False):
            # The comparer refuses any other answer.
            if all(name in answer and answer[name].shape == truth[name].shape for name in names):
                with np.errstate(all="ignore"):
                    agreeing, total = count(self.task, truth, answer)
                self.agreeing, self.total = self.agreeing + int(agreeing), self.total + int(total)
            yield answer

    def added_to(self, comparison: Comparison) -> Comparison:
        task = self.task
        measure = {
            "classification": f"top-{task.top_k} agreement",
            "detection": "matched detections",
            "segmentation": "mask overlap",
        }[task.kind]
        share = self.agreeing / self.total if self.total else 0
        agreement = Agreement(measure=measure, share=share, required=task.required, of=self.total)
        comparison = replace(comparison, agreement=agreement if self.total else None)
        if comparison.verdict == "mismatch" or share >= task.required:
            return comparison
        if not self.total:
            return replace(
                comparison,
                verdict="unsettled",
                reason="neither it nor the model finds anything in the samples",
            )
        reason = f"{measure} of {share:.1%}, below the {task.required:.1%} that is required"
        return replace(comparison, verdict="mismatch", reason=reason)


def _the_one(key: str, given: str | None, fitting: Sequence[str], shapes: Mapping[str, Sequence[int]]) -> str:
    if given in fitting or (not given and len(fitting) == 1):
        return given or fitting[0]
    listed = ", ".join(f"'{name}' is {list(shape)}" for name, shape in shapes.items())
    advice = f"Give it `{key}`" if fitting and not given else f"Check its `{key}` and `head`, or remove it"
    raise UsageError(f"`task` does not fit exactly one of the outputs: {listed}. {advice}.")


def _is_vector(shape: Sequence[int]) -> bool:
    return sum(size > 1 for size in shape[1:] or shape) == 1


def _fits(task: Task, shape: Sequence[int], boxes: Sequence[int] | None) -> bool:
    if task.kind == "classification":
        return _is_vector(shape)
    if task.kind == "segmentation":
        return len(shape) in (3, 4)
    if len(shape) != 3:
        return False
    if boxes:
        return shape[:2] == boxes[:2]
    return shape[2] > 5 if task.head == "yolov5" else shape[1] > 4


def _classes(task: Task, truth: Arrays, answer: Arrays) -> tuple[int, int]:
    """How many of the artifact's top k are among the model's, where ties count."""
    wanted, got = (np.atleast_2d(side[str(task.output)]).astype(np.float64) for side in (truth, answer))
    wanted, got = wanted.reshape(len(wanted), -1), got.reshape(len(got), -1)
    least = np.sort(wanted)[:, -task.top_k :][:, :1]
    chosen = np.take_along_axis(wanted, np.argsort(-got, kind="stable")[:, : task.top_k], 1)
    return int(np.count_nonzero(chosen >= least)), chosen.size


def _masks(task: Task, truth: Arrays, answer: Arrays) -> tuple[int, int]:
    """Intersection and union of what is not background."""
    wanted, got = (_labels(side[str(task.output)], task.threshold) for side in (truth, answer))
    return int(np.count_nonzero((wanted == got) & (wanted != 0))), int(np.count_nonzero(wanted | got))


def _labels(mask: np.ndarray, threshold: float) -> np.ndarray:
    if mask.dtype.kind != "f":
        return mask
    if mask.ndim == 3 or 1 in (mask.shape[1], mask.shape[3]):
        return mask > threshold
    # An image's height and width are nearer to each other than either is to the number of classes.
    _, first, middle, last = np.log(mask.shape)
    return np.asarray(mask.argmax(1 if abs(middle - last) <= abs(middle - first) else 3))


def _detections(task: Task, truth: Arrays, answer: Arrays) -> tuple[int, int]:
    """Each side's detections after suppression, looked for among the other's before it."""
    found = total = 0
    for sides in zip(_decoded(task, truth), _decoded(task, answer), strict=True):
        for (boxes, scores), (other_boxes, other_scores) in (sides, sides[::-1]):
            for row, label in _suppressed(boxes, scores, task.threshold):
                rivals = other_boxes[other_scores[:, label] >= task.threshold - _SCORE_SLACK]
                found += bool((iou(boxes[row], rivals) >= _MATCHING_IOU).any())
                total += 1
    return found, total


def _decoded(task: Task, answer: Arrays) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """For each image, corners [boxes, 4] and scores [boxes, classes]."""
    rows = answer[str(task.output)].astype(np.float64)
    if task.boxes:
        boxes, scores = answer[task.boxes].astype(np.float64), rows
    else:
        rows = rows.swapaxes(1, 2) if task.head == "yolov8" else rows
        centres, sizes = rows[..., :2], rows[..., 2:4]
        boxes = np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)
        scores = rows[..., 4:] if task.head == "yolov8" else rows[..., 5:] * rows[..., 4:5]
    if task.background is not None:
        scores[..., task.background : task.background + 1] = -np.inf
    return zip(boxes, scores, strict=True)


def _suppressed(boxes: np.ndarray, scores: np.ndarray, threshold: float) -> Iterator[tuple[int, int]]:
    """The row and class of each box that survives non-maximum suppression."""
    labels, best = scores.argmax(1), scores.max(1)
    rows = np.argsort(-best, kind="stable")[: np.count_nonzero(best >= threshold)]
    for _ in range(_MOST_DETECTIONS):
        if not len(rows):
            return
        first, rows = rows[0], rows[1:]
        yield first, labels[first]
        rows = rows[(labels[rows] != labels[first]) | (iou(boxes[first], boxes[rows]) <= _SUPPRESSING_IOU)]
