"""Building `preprocess` into the model, so that every converter gets it the same way."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from orchestrator.errors import RepairRefused
from orchestrator.graph import files
from orchestrator.job.baseline import Baseline
from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.editor import Editor
from orchestrator.recipe import Preprocess, Profile, Shape
from orchestrator.samples.folder import SampleFolder
from orchestrator.samples.images import ImageInput
from orchestrator.samples.specs import InputSpec
from orchestrator.store import disk


def baked(baseline: Baseline, dtype: str) -> Baseline:
    """With a model and samples that take pixels of this type. The answers stay the original's."""
    baseline = baseline.as_onnx()
    [(spec, image)] = [(spec, spec.image) for spec in baseline.inputs if spec.image]
    folder = baseline.folder / f"baked-{dtype}"
    with disk.locked(baseline.folder):
        if not (folder / "done").exists():
            disk.fresh(folder)
            _save_pixels(baseline, spec.name, image, dtype, SampleFolder(folder / "samples"))
            (folder / "answers").symlink_to(baseline.answers.path)
            files.save(
                _with_preprocessing(files.load(baseline.model), spec.name, image, dtype),
                folder / "model.onnx",
            )
            (folder / "done").touch()
    pixels = _pixel_input(spec, image, dtype)
    colours = "RGB" if image.channels == 3 else "grey"
    step = f"bake: '{spec.name}' takes {colours} pixels from 0 to 255, as {dtype} [batch, height, width, channels]"
    return replace(
        baseline,
        model=folder / "model.onnx",
        folder=folder,
        inputs=[pixels if other is spec else other for other in baseline.inputs],
        given={name: given for name, given in baseline.given.items() if name != spec.name},
        steps=[*baseline.steps, step],
    )


def _save_pixels(baseline: Baseline, name: str, image: ImageInput, dtype: str, folder: SampleFolder) -> None:
    for number in range(len(everything := SampleFolder(baseline.samples.path))):
        sample = everything[number]
        if (pixels := image.pixels(sample[name])) is None:
            raise RepairRefused(
                f"A sample of '{name}' holds values that `preprocess` makes of no image, so a baked artifact "
                "cannot be given it. Check `mean` and `scale`, or use the images themselves as `samples`."
            )
        folder.put(number, sample | {name: pixels.astype(dtype)})


def _with_preprocessing(model: ir.Model, name: str, image: ImageInput, dtype: str) -> ir.Model:
    editor = Editor(model)
    [value] = [value for value in model.graph.inputs if value.name == name]
    own_type = ir.DataType.from_numpy(np.dtype(image.dtype))
    entry = ir.Node("", "Identity", [value])
    entry.outputs[0].name = editor.fresh(f"{name}_preprocessed")
    for reader, index in list(value.uses()):
        if reader is not entry:
            reader.replace_input_with(index, entry.outputs[0])
    model.graph.insert_before(model.graph[0], entry)
    value.dtype = ir.DataType.from_numpy(np.dtype(dtype))
    value.shape = value.shape and ir.Shape([value.shape[image.layout.index(axis)] for axis in "nhwc"])
    editor.refresh()

    def preprocess(op: Builder, _: ir.Node) -> Outputs:
        axis = image.layout.index("c")
        tensor = op.transpose(op.cast(value, ir.DataType.FLOAT), ["nhwc".index(it) for it in image.layout])
        if image.is_bgr:
            tensor = op.Concat(*op.several("Split", 3, tensor, axis=axis, split=[1, 1, 1])[::-1], axis=axis)
        along = [-1 if it == "c" else 1 for it in image.layout]
        if any(image.mean):
            tensor = op.Sub(tensor, np.reshape(image.mean, along))
        if set(image.scale) != {1}:
            tensor = op.Mul(tensor, np.reshape(image.scale, along))
        return op.cast(tensor, own_type)

    editor.rewrite(entry, preprocess)
    model.ir_version = max(model.ir_version, 4)  # before it, every constant is an input too
    return model


def _pixel_input(spec: InputSpec, image: ImageInput, dtype: str) -> InputSpec:
    def channels_last(shape: Shape) -> Shape:
        return tuple(shape[image.layout.index(axis)] for axis in "nhwc")

    profile = spec.profile and Profile(**{bound: channels_last(shape) for bound, shape in spec.profile})
    rule = Preprocess(**image.rule.model_dump(include={"resize", "shorter_side", "pad", "interpolation"}))
    pixels = replace(image, rule=rule, layout="nhwc", dtype=dtype)
    return replace(spec, dtype=dtype, shape=channels_last(spec.shape), profile=profile, image=pixels)
