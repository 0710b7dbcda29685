"""`param.yaml` and `dataset.yaml`, which tell TI's Edge AI apps how to feed a model and read its answers."""

from typing import Any

from orchestrator.backends.base import Conversion
from orchestrator.backends.tidl.options import FORMATTERS, Deploy
from orchestrator.backends.tidl.provider import refuse
from orchestrator.manifest import Binding

MODEL = "model/model.onnx"
_TYPES = {"float32": "float", "float64": "double"}


def describe(step: Conversion, soc: str) -> dict[str, Any]:
    """The content of each file, by its name. TI's apps take only models of one image."""
    deploy: Deploy = step.options.deploy
    if len(step.inputs) != 1 or len(step.inputs[0].shape) != 4:
        if deploy != Deploy():
            refuse(
                "TI's apps feed one image of 4 dimensions, which this model does not take. Remove `deploy`."
            )
        return {}
    shape, deploy = step.inputs[0].shape, _with_preprocess(deploy, step)
    layout = deploy.layout or ("NHWC" if shape[3] <= 4 < shape[1] else "NCHW")
    channels, height, width = (shape[layout.index(axis)] for axis in "CHW")
    for key in ("mean", "scale"):
        if (given := getattr(deploy, key)) is not None and len(given) != channels:
            refuse(f"deploy.{key} has {len(given)} numbers. Give one for each of the {channels} channels.")
    crop = height if height == width else [height, width]
    task = deploy.task or _task(step)
    offset = _numbered(deploy.label_offset) if isinstance(deploy.label_offset, list) else deploy.label_offset
    if task != "detection" and not isinstance(offset, int):
        refuse(f"TI's apps take a map of labels only for detection. For {task}, make label_offset a number.")
    param = {
        "task_type": task,
        "preprocess": {
            "resize": list(deploy.resize) if isinstance(deploy.resize, tuple) else deploy.resize or crop,
            "crop": crop,
            "data_layout": layout,
            "reverse_channels": deploy.reverse_channels,
            "resize_with_pad": deploy.resize_with_pad,
            "pad_color": deploy.pad_color,
        },
        "session": {
            "session_name": "onnxrt",
            "target_device": soc.upper(),
            "model_folder": "model",
            "model_path": MODEL,
            "artifacts_folder": "artifacts",
            "input_data_layout": layout,
            "input_optimization": False,  # true would make the apps ignore the next two
            "input_mean": deploy.mean or [0.0] * channels,
            "input_scale": deploy.scale or [1.0] * channels,
            "input_details": [_details(binding) for binding in step.input_bindings()],
            "output_details": [_details(binding) for binding in step.output_bindings()],
        },
        # The loaders read the offset under `metric`; TI's own tools write it in both places.
        "postprocess": {**(_boxes(deploy) if task == "detection" else {}), "label_offset_pred": offset},
        "metric": {"label_offset_pred": offset},
    }
    if deploy.categories is None:
        return {"param.yaml": param}
    names = _numbered(deploy.categories) if isinstance(deploy.categories, list) else deploy.categories
    categories = [{"id": number, "name": name, "supercategory": name} for number, name in names.items()]
    return {"param.yaml": param, "dataset.yaml": {"categories": categories}}


def _with_preprocess(deploy: Deploy, step: Conversion) -> Deploy:
    """The recipe's `preprocess` answers what `deploy` leaves open. Both multiply by their scale."""
    if not (image := step.inputs[0].image):
        return deploy
    implied = Deploy(
        mean=image.mean,
        scale=image.scale,
        reverse_channels=image.is_bgr,
        layout="NCHW" if image.layout == "nchw" else "NHWC",
        resize=image.rule.shorter_side,
        resize_with_pad=image.rule.resize == "letterbox",
        pad_color=image.rule.pad if image.rule.resize == "letterbox" else 0,
    )
    return implied.model_copy(update=deploy.model_dump(exclude_defaults=True))


def _task(step: Conversion) -> str:
    suppresses = any(node.op_type == "NonMaxSuppression" for node in step.model.graph.all_nodes())
    if suppresses or step.options.detection or step.options.deploy.formatter:
        return "detection"
    extents = [size for size in (step.outputs[0].shape or ())[1:] if size != 1]
    return "segmentation" if len(extents) > 1 else "classification"


def _boxes(deploy: Deploy) -> dict[str, Any]:
    formatter = None
    if deploy.formatter:
        sources, places = FORMATTERS[deploy.formatter]
        formatter = {"name": deploy.formatter, "src_indices": sources, "dst_indices": places}
    return {
        "formatter": formatter,
        "normalized_detections": deploy.normalized_detections,
        "resize_with_pad": deploy.resize_with_pad,
        "shuffle_indices": None,
        "ignore_index": None,
    }


def _details(binding: Binding) -> dict[str, Any]:
    dtype = _TYPES.get(binding.dtype, binding.dtype)
    return {"name": binding.name, "shape": binding.shape, "type": f"tensor({dtype})"}


def _numbered(items: list[Any]) -> dict[int, Any]:
    return dict(enumerate(items))
