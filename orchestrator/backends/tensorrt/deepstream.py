"""The engine's name and the nvinfer config with which DeepStream loads it rather than build its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from orchestrator import diagnosis
from orchestrator.backends.base import Conversion
from orchestrator.backends.tensorrt.options import DeepStream, Property
from orchestrator.diagnosis import Finding, StepFailed

if TYPE_CHECKING:
    from orchestrator.samples.images import ImageInput

CONFIG = "config_infer.txt"

_NETWORK_MODES = {"fp32": 0, "int8": 1, "fp16": 2}
_DETECTOR, _RAW_TENSORS = 0, 100
_NO_CLUSTERING = 4
_RGB, _BGR, _GREY = 0, 1, 2
_CHANNELS = (1, 3, 4)


@dataclass(frozen=True)
class Deployment:
    engine: str
    properties: dict[str, Property]
    notes: list[str]

    @property
    def config(self) -> str:
        lines = [f"{key}={_text(value)}" for key, value in self.properties.items()]
        return "\n".join(["[property]", *lines, ""])


def plan(step: Conversion, wanted: DeepStream) -> Deployment:
    if not step.inputs or len(step.inputs[0].shape) != 4:
        message = "DeepStream needs a batch of images as the model's first input. Remove `deepstream`."
        raise StepFailed(Finding(diagnosis.BAD_SETTING, "error", message))
    image, dla = step.inputs[0], step.options.dla_core
    batch = image.profile.max[0] if image.profile and not image.open_batch else image.shape[0]
    channels_last = image.shape[1] not in _CHANNELS and image.shape[3] in _CHANNELS
    if image.image:
        channels_last = image.image.layout == "nhwc"
    channels, height, width = (image.shape[axis] for axis in ((3, 1, 2) if channels_last else (1, 2, 3)))
    device = f"gpu{wanted.gpu_id}" if dla is None else f"dla{dla}"
    engine = f"{wanted.onnx_name}_b{batch}_{device}_{step.precision}.engine"
    # With no onnx-file, an engine that does not load is an error at once, not a long rebuild.
    properties: dict[str, Property] = {
        "model-engine-file": engine,
        "batch-size": batch,
        "network-mode": _NETWORK_MODES[step.precision],
        "gpu-id": wanted.gpu_id,
        **({} if dla is None else {"enable-dla": 1, "use-dla-core": dla}),
        "gie-unique-id": 1,
        "infer-dims": [channels, height, width],
        "network-input-order": int(channels_last),
        "model-color-format": _GREY if channels == 1 else _RGB,
        **(_input_properties(image.image, wanted) if image.image else {}),
        **_output_properties(step, wanted),
        **wanted.properties,
    }
    notes = list(_differences(image.image)) if image.image else []
    if "net-scale-factor" not in properties:
        notes.append("DeepStream will feed pixels as 0 to 255. If the model needs others, add `preprocess`.")
    if step.inputs[1:] and "custom-lib-path" not in properties:
        notes.append("DeepStream fills only the first input. The others need a custom-lib-path.")
    return Deployment(engine, properties, notes)


def _input_properties(image: ImageInput, wanted: DeepStream) -> dict[str, Property]:
    """nvinfer computes net-scale-factor * (pixel - offsets)."""
    if len(set(image.scale)) > 1 and "net-scale-factor" not in wanted.properties:
        message = (
            "DeepStream has one scale for all channels, and `preprocess` has three. Move the scale into the "
            f"model, or accept their mean with `net-scale-factor: {fmean(image.scale):.6f}` in `properties`."
        )
        raise StepFailed(Finding(diagnosis.BAD_SETTING, "error", message))
    letterbox = image.rule.resize == "letterbox"
    return {
        "net-scale-factor": image.scale[0],
        "offsets": [*image.mean],
        **({"model-color-format": _BGR} if image.is_bgr else {}),
        "maintain-aspect-ratio": letterbox,
        **({"symmetric-padding": 1} if letterbox else {}),
    }


def _differences(image: ImageInput) -> Iterator[str]:
    if image.rule.resize == "crop":
        yield "DeepStream stretches each frame, where `preprocess` crops it. Crop before nvinfer."
    if image.rule.resize == "letterbox" and image.rule.pad:
        yield f"DeepStream pads with black, where `preprocess` pads with {image.rule.pad}."


def _output_properties(step: Conversion, wanted: DeepStream) -> dict[str, Property]:
    """nvinfer's own parser knows few detectors, so without the user's it hands the tensors on."""
    if "parse-bbox-func-name" not in wanted.properties:
        return {"network-type": _RAW_TENSORS, "output-tensor-meta": 1}
    if any("NMS" in node.op_type or node.op_type == "NonMaxSuppression" for node in step.model.graph):
        return {"network-type": _DETECTOR, "cluster-mode": _NO_CLUSTERING}
    return {"network-type": _DETECTOR}


def _text(value: Property) -> str:
    if isinstance(value, list):
        return ";".join(map(_text, value))
    return str(int(value) if isinstance(value, bool) else value).replace("\\", "\\\\")
