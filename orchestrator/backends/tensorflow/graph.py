"""What a backend that reads TensorFlow itself is told of the model."""

import re
from dataclasses import dataclass
from pathlib import Path

# The outputs of every graph that the Object Detection API exports.
BOXES, SCORES, CLASSES, COUNT = DETECTIONS = (
    "detection_boxes",
    "detection_scores",
    "detection_classes",
    "num_detections",
)


@dataclass(frozen=True)
class Pipeline:
    """A detector's `pipeline.config`."""

    text: str

    def has(self, block: str) -> bool:
        return re.search(rf"\b{block}\s*:?\s*\{{", self._settings) is not None

    def number(self, block: str, key: str) -> float | None:
        found = re.search(
            rf"\b{block}\s*:?\s*\{{[^}}]*?\b{key}\s*:\s*(\d*\.?\d+(?:e[-+]?\d+)?)", self._settings
        )
        return float(found[1]) if found else None

    def says(self, key: str, word: str) -> bool:
        return re.search(rf"\b{key}\s*:\s*[\"']?\w*{word}", self._settings) is not None

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        """The height and width that every image is resized to, if there is one such size."""
        height, width = (self.number("fixed_shape_resizer", side) for side in ("height", "width"))
        if self.says("pad_to_max_dimension", "true"):
            height = width = self.number("keep_aspect_ratio_resizer", "max_dimension")
        return (int(height), int(width)) if height and width else None

    @property
    def _settings(self) -> str:
        return re.sub(r"#.*", "", self.text)


@dataclass(frozen=True)
class FrozenGraph:
    path: Path  # with only what its outputs need
    inputs: dict[str, str]  # from the model's names to the graph's tensors, such as "image:0"
    outputs: dict[str, str]
    # For a detector that came with its pipeline.config:
    pipeline: Pipeline | None
    whole: Path  # with every node, as mo's transformations expect
    nodes: list[str]
