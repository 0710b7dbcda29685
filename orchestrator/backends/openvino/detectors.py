"""Object Detection API models in mo, which replaces their resize and their post-processing."""

from typing import NoReturn

from orchestrator import diagnosis
from orchestrator.backends.base import Conversion
from orchestrator.backends.tensorflow.graph import BOXES, CLASSES, COUNT, SCORES, FrozenGraph, Pipeline
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.errors import suggest
from orchestrator.manifest import Binding

# A row of DetectionOutput is image, label, score, xmin, ymin, xmax, ymax. TensorFlow puts y first.
_COLUMNS = {COUNT: [0], CLASSES: [1], SCORES: [2], BOXES: [4, 3, 6, 5]}
NOTE = (
    "mo removed the detector's resize, and merged its outputs into one table [1, 1, N, 7] of image, label, score, "
    "xmin, ymin, xmax, ymax. A row whose image is -1 ends it."
)


def refuse(message: str) -> NoReturn:
    raise StepFailed(Finding(diagnosis.BAD_SETTING, "error", message))


def flags(step: Conversion, graph: FrozenGraph, pipeline: Pipeline, year: int) -> tuple[list[str], str]:
    """mo's flags, and the name of the transformations file in them."""
    if others := [port.name for port in step.outputs if port.name not in _COLUMNS]:
        refuse(
            f"mo's form of '{others[0]}' cannot be verified. Keep only {', '.join(_COLUMNS)} in `source.outputs`"
        )
    shape = step.inputs[0].shape
    if step.inputs[0].profile or (pipeline.fixed_size and shape[1:3] != pipeline.fixed_size):
        wanted = list((1, *pipeline.fixed_size, 3) if pipeline.fixed_size else shape)
        refuse(f"mo removes the detector's resize, so '{step.inputs[0].name}' must have the shape {wanted}")
    (step.folder / "pipeline.config").write_text(pipeline.text, encoding="utf-8")
    if name := step.options.own_transformations:
        path = step.files[name]
    else:
        settings = {"year": year, "nodes": graph.nodes, "family": _family(pipeline)}
        step.script("transformations.py", {**settings, "name": step.options.transformations_config})
        path, name, shipped = "transformations.json", step.reply()["chosen"], step.reply()["shipped"]
        if name is None:
            refuse(
                "none of mo's transformations files fits the graph. Name one in `transformations_config`, "
                "or use the toolchain `openvino`, which needs none"
            )
        if name not in shipped:
            refuse(f"mo has no {name}. {suggest(name, shipped)} For a file of your own, write ./{name}")
    return [
        *("--transformations_config", path),
        *("--tensorflow_object_detection_api_pipeline_config", "pipeline.config"),
        *("--input_shape", str(list(shape)).replace(" ", "")),
    ], name


def bindings(outputs: list[Binding], table: dict[str, str], pipeline: Pipeline) -> list[Binding]:
    # TensorFlow counts classes from 1 whether or not 0 is the background.
    offset = int(pipeline.says("add_background_class", "false"))
    return [
        binding.model_copy(
            update={
                "artifact_name": table["artifact_name"],
                "artifact_dtype": table["artifact_dtype"],
                "detection_columns": _COLUMNS[binding.name],
                "offset": offset if binding.name == CLASSES else 0,
            }
        )
        for binding in outputs
    ]


def _family(pipeline: Pipeline) -> str:
    if pipeline.has("faster_rcnn"):
        return "rfcn" if pipeline.has("rfcn_box_predictor") else "faster_rcnn"
    return "efficient_det" if pipeline.says("type", "efficientnet") else "ssd"
