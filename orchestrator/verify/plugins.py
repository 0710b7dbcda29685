"""TensorRT's EfficientNMS_TRT, which onnxruntime lacks, computed in NumPy from NVIDIA's description of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from orchestrator.errors import ModelError
from orchestrator.verify.detections import LABEL, SCORE, Arrays, Head, iou

EFFICIENT_NMS = "EfficientNMS_TRT"
_CONSIDERED = 4096  # the plugin looks at no more than the best of these in an image


@dataclass(frozen=True)
class EfficientNms:
    inputs: tuple[str, ...]  # boxes, scores, and perhaps anchors
    outputs: tuple[str, ...]  # count, boxes, scores, classes
    score_threshold: float
    iou_threshold: float
    max_output_boxes: int
    background_class: int = -1
    score_activation: int = 0
    box_coding: int = 0
    class_agnostic: int = 0

    @classmethod
    def of(cls, node: ir.Node) -> "EfficientNms":
        inputs = tuple(str(value.name) for value in node.inputs if value is not None)
        try:
            if len(inputs) not in (2, 3) or len(node.outputs) != 4:
                raise ValueError
            settings = {
                name: kind(
                    np.asarray(node.attributes[name].value).item()
                )  # some exporters write a list of one
                for name, kind in cls.__annotations__.items()
                if kind in (int, float) and name in node.attributes
            }
            return cls(inputs, tuple(str(value.name) for value in node.outputs), **settings)
        except (TypeError, ValueError):
            raise ModelError(
                f"The model's {EFFICIENT_NMS} node needs two or three inputs, four outputs, and the attributes "
                "score_threshold, iou_threshold and max_output_boxes. Export it again."
            ) from None

    @property
    def candidates_name(self) -> str:
        return f"{self.outputs[1]} before suppression"

    def candidates(self, tensors: Arrays) -> np.ndarray:
        """Each image's best pairs of a box and a class, best first, whatever the threshold."""
        boxes, scores, *anchors = (tensors[name] for name in self.inputs)
        if scores.ndim != 3 or boxes.shape not in [
            (*scores.shape[:2], *rest, 4) for rest in ([], [1], scores.shape[2:])
        ]:
            raise ModelError(
                f"{EFFICIENT_NMS} cannot take boxes of shape {list(boxes.shape)} with scores of shape "
                f"{list(scores.shape)}."
            )
        images, count, classes = scores.shape
        boxes = self._corners(boxes.astype(np.float32).reshape(images, count, -1, 4), *anchors)
        scores = scores.astype(np.float32)
        if self.score_activation:
            scores = np.exp(-np.logaddexp(0, -scores))
        if 0 <= self.background_class < classes:
            scores[..., self.background_class] = -np.inf
        best = np.argsort(-scores.reshape(images, -1), kind="stable")[:, : 2 * _CONSIDERED]
        image, (place, label) = np.arange(images)[:, None], np.divmod(best, classes)
        return np.dstack([boxes[image, place, label % boxes.shape[2]], scores[image, place, label], label])

    def suppress(self, candidates: np.ndarray, dtype: np.dtype) -> dict[str, np.ndarray]:
        kept = np.zeros((len(candidates), self.max_output_boxes, 6))
        counts = np.zeros((len(candidates), 1), np.int32)
        for image, rows in enumerate(candidates[:, :_CONSIDERED]):
            left = rows[rows[:, SCORE] >= self.score_threshold]
            while len(left) and counts[image, 0] < self.max_output_boxes:
                best, left = left[0], left[1:]
                kept[image, counts[image, 0]] = best
                counts[image] += 1
                rivals = bool(self.class_agnostic) | (left[:, LABEL] == best[LABEL])
                left = left[~(rivals & (iou(best, left) >= self.iou_threshold))]
        found = kept[..., :4].astype(dtype), kept[..., SCORE].astype(dtype), kept[..., LABEL].astype(np.int32)
        return dict(zip(self.outputs, (counts, *found), strict=True))

    def _corners(self, boxes: np.ndarray, anchors: np.ndarray | None = None) -> np.ndarray:
        if anchors is not None:
            anchors = anchors.astype(np.float32)[:, :, None]
            if self.box_coding:
                centres = boxes[..., :2] * anchors[..., 2:] + anchors[..., :2]
                boxes = np.concatenate([centres, np.exp(boxes[..., 2:]) * anchors[..., 2:]], -1)
            else:
                boxes = _ordered(boxes) + _ordered(anchors)
        if not self.box_coding:
            return boxes
        return np.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


def _ordered(boxes: np.ndarray) -> np.ndarray:
    first, second = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)


def nodes(model: ir.Model) -> list[ir.Node]:
    """Exporters put it in the domain `TRT`, or in none."""
    return [node for node in model.graph if node.op_type == EFFICIENT_NMS]


def heads(model: ir.Model) -> Iterator[Head]:
    """The plugin's detections, where they leave the model as they are."""
    for node in nodes(model):
        plugin = EfficientNms.of(node)
        count, boxes, scores, labels = map(_as_output, node.outputs)
        if boxes and scores and labels:
            yield Head(
                boxes,
                scores,
                labels,
                count,
                plugin.score_threshold,
                plugin.iou_threshold,
                across_labels=bool(plugin.class_agnostic),
                candidates=plugin.candidates_name,
            )


def _as_output(value: ir.Value) -> str | None:
    if value.is_graph_output():
        return value.name
    copies = (node.outputs[0] for node in value.consumers() if node.op_type in ("Identity", "Cast"))
    return next(filter(None, map(_as_output, copies)), None)


def keep_before(model: ir.Model) -> None:
    """Cut the model down to what feeds the plugin."""
    feeding = dict.fromkeys(value for node in nodes(model) for value in node.inputs if value is not None)
    model.graph.outputs.clear()
    model.graph.outputs.extend(feeding)
    RemoveUnusedNodesPass()(model)


def keep_after(model: ir.Model, dtypes: dict[str, np.dtype]) -> None:
    """Take the plugin out. Its outputs, of these types, become inputs."""
    for node in nodes(model):
        for value in node.outputs:
            name, kind = value.name, ir.TensorType(ir.DataType.from_numpy(dtypes[str(value.name)]))
            value.name = f"{name} of the plugin"
            given = ir.Value(name=name, type=kind)
            model.graph.inputs.append(given)
            value.replace_all_uses_with(given, replace_graph_outputs=True)
        model.graph.remove(node, safe=True)
    RemoveUnusedNodesPass()(model)
