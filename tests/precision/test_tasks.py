import numpy as np
import pytest

from orchestrator.errors import UsageError
from orchestrator.recipe import Task
from orchestrator.verify import tasks
from orchestrator.verify.compare import Comparison
from tests.support import noise


def judged(truth, answer, **keys):
    score = tasks.Score(tasks.settle(Task(**keys), truth))
    list(score.watch([truth], [answer]))
    return score.added_to(Comparison("match"))


def test_classes_must_agree_though_the_tensors_are_close():
    truth = np.tile(np.float32([0.5, 0.49, 0.01]), (100, 1))
    answer = truth.copy()
    answer[:3] = [0.49, 0.5, 0.01]
    result = judged({"y": truth}, {"y": answer}, kind="classification")
    assert (result.verdict, result.agreement.share) == ("mismatch", 0.97)
    assert judged({"y": truth}, {"y": answer}, kind="classification", top_k=2).agreement.share == 1
    assert judged({"y": truth}, {"y": answer}, kind="classification", agreement=0.97).verdict == "match"


def as_head(head, corners, scores):
    corners, scores = np.float32([corners]), np.float32([scores])
    centred = np.concatenate(
        [(corners[..., :2] + corners[..., 2:]) / 2, corners[..., 2:] - corners[..., :2]], -1
    )
    if head == "yolov8":
        return {"y": np.concatenate([centred, scores], -1).swapaxes(1, 2)}
    if head == "yolov5":
        return {"y": np.concatenate([centred, np.ones_like(scores[..., :1]), scores], -1)}
    return {"boxes": corners, "scores": scores}


@pytest.mark.parametrize("head", ["corners", "yolov5", "yolov8"])
def test_detections_are_matched(head):
    boxes = [[0, 0, 10, 10], [0, 0, 10, 11], [50, 50, 60, 60]]
    truth = as_head(head, boxes, [[0.9, 0], [0.89, 0], [0, 0.51]])

    def share(corners, scores):
        return judged(truth, as_head(head, corners, scores), kind="detection", head=head).agreement.share

    assert share(boxes, [[0.88, 0], [0.9, 0], [0, 0.49]]) == 1  # a tie, and a near miss of the threshold
    assert share(boxes, [[0.9, 0], [0.89, 0], [0, 0.2]]) == 2 / 3
    assert share(boxes, [[0.9, 0], [0.89, 0], [0.51, 0]]) == 2 / 4
    assert share([*boxes[:2], [55, 55, 65, 65]], [[0.9, 0], [0.89, 0], [0, 0.51]]) == 2 / 4


def test_nothing_found_on_either_side_proves_nothing():
    empty = as_head("corners", [[0, 0, 1, 1]] * 3, [[0.99, 0.01]] * 3)
    assert judged(empty, empty, kind="detection", background=0).verdict == "unsettled"
    blank = {"y": np.zeros((1, 1, 8, 8), np.float32)}
    assert judged(blank, blank, kind="segmentation").verdict == "unsettled"


@pytest.mark.parametrize("axis", [1, 3])
def test_masks_overlap_by_their_foreground(axis):
    labels, other = np.zeros((2, 1, 20, 20), int)
    labels[:, :2, :5], other[:, :2, :4] = 2, 2
    truth, answer = ({"y": np.moveaxis(np.eye(3, dtype=np.float32)[it], 3, axis)} for it in (labels, other))
    result = judged(truth, answer, kind="segmentation")
    assert (result.verdict, result.agreement.share) == ("mismatch", 0.8)


def test_a_task_that_fits_no_output_or_several_says_so():
    with pytest.raises(UsageError, match="Give it `output`"):
        tasks.settle(Task(kind="classification"), {"a": noise(1, 5), "b": noise(1, 7)})
    with pytest.raises(UsageError, match=r"'a' is \[1, 5\]"):
        tasks.settle(Task(kind="segmentation"), {"a": noise(1, 5)})
