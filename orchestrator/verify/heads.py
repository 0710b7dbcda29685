"""Finding the detections among the outputs of a model that ends in NonMaxSuppression."""

from dataclasses import dataclass

import onnx_ir as ir

from orchestrator.verify.detections import Arrays, Head


@dataclass(frozen=True)
class Suppression:
    outputs: list[str]  # those that depend on it
    iou_threshold: float | None = None
    score_threshold: float | None = None

    @classmethod
    def of(cls, model: ir.Model) -> "Suppression":
        nodes = [node for node in model.graph if node.op_type == "NonMaxSuppression"]
        after, pending = set(nodes), list(nodes)
        while pending:
            pending += (new := set(pending.pop().successors()) - after)
            after |= new
        outputs = [str(value.name) for value in model.graph.outputs if value.producer() in after]
        return cls(outputs, *map(_number, nodes[0].inputs[3:])) if len(nodes) == 1 else cls(outputs)

    def heads(self, answer: Arrays) -> list[Head]:
        """Labels, with boxes and scores apart or in five columns. With anything else, order matters."""
        labels = [name for name in self.outputs if answer[name].dtype.kind in "iu"]
        if len(labels) != 1 or len(rows := answer[labels[0]].shape) not in (1, 2):
            return []
        floats = {answer[name].shape: name for name in self.outputs if answer[name].dtype.kind == "f"}
        for boxes, scores in (((*rows, 5), (*rows, 5)), ((*rows, 4), rows)):
            if floats.keys() == {boxes, scores} and len(self.outputs) == len(floats) + 1:
                limits = self.score_threshold, self.iou_threshold
                return [Head(floats[boxes], floats[scores], labels[0], None, *limits, padded=False)]
        return []


def _number(value: ir.Value | None) -> float | None:
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return float(tensor.numpy().item()) if tensor is not None and tensor.size == 1 else None
