"""OpenVINO IR, through `ovc` or the Model Optimizer (`mo`) before it."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator import diagnosis, toolchains
from orchestrator.backends.base import Artifact, Backend, Conversion
from orchestrator.backends.openvino import detectors
from orchestrator.backends.openvino.commands import FIRST_WITHOUT_MO, convert_command
from orchestrator.backends.openvino.options import Options
from orchestrator.backends.openvino.signatures import NEXT_TRANSFORMATIONS, SIGNATURES
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.manifest import Binding
from orchestrator.recipe import Precision
from orchestrator.toolchains import Toolchain

_WITH_TENSORFLOW = "-tf"  # mo needs TensorFlow to read a graph, so each of its toolchains has a twin


class OpenVino(Backend):
    Options = Options
    signatures = SIGNATURES

    def check(self, toolchain: Toolchain, precision: Precision, options: Any) -> Toolchain:
        if options.transformations_config and _year(toolchain) >= FIRST_WITHOUT_MO:
            raise ValueError("ovc takes no transformations_config. Remove it, or use openvino-2024.6")
        if options.transformations_config and options.through_onnx:
            raise ValueError("transformations_config applies to the TensorFlow graph. Remove through_onnx")
        return toolchain

    def reads_weight_files(self, toolchain: Toolchain) -> bool:
        return _year(toolchain) >= FIRST_WITHOUT_MO

    def files(self, options: Any) -> list[str]:
        return list(filter(None, [options.pipeline_config, options.own_transformations]))

    def pipeline_config(self, options: Any) -> str | None:
        name: str | None = options.pipeline_config
        return name

    def reads_tensorflow(self, options: Any) -> bool:
        return not options.through_onnx

    def for_tensorflow(self, toolchain: Toolchain, options: Any) -> Toolchain:
        if options.through_onnx or _year(toolchain) >= FIRST_WITHOUT_MO:
            return toolchain
        twin = toolchains.get(toolchain.name.removesuffix(_WITH_TENSORFLOW) + _WITH_TENSORFLOW)
        return replace(twin, limits=toolchain.limits, image=toolchain.image)

    def other_options(self, options: Any, findings: Sequence[Finding]) -> Iterator[tuple[str, Any]]:
        for name in (finding.subject for finding in findings if finding.code == NEXT_TRANSFORMATIONS):
            yield (
                f"transformations_config: tried {name} next",
                options.model_copy(update={"transformations_config": name}),
            )

    def convert(self, step: Conversion) -> Artifact:
        graph, year = step.tensorflow, _year(step.toolchain)
        has_mo = year < FIRST_WITHOUT_MO
        pipeline = graph.pipeline if graph and has_mo else None
        artifact = Artifact(["model.xml", "model.bin"], step.input_bindings(), step.output_bindings())
        if reverse := step.options.reverse_input_channels:
            _reverse_channels(step, artifact)
        flags = ["--reverse_input_channels"] if reverse and has_mo else []
        if graph:
            shutil.copyfile(graph.whole if pipeline else graph.path, step.folder / "model.pb")
        if graph and pipeline:
            more, artifact.details["transformations_config"] = detectors.flags(step, graph, pipeline, year)
            flags += more
        elif step.options.transformations_config:
            detectors.refuse(
                "transformations_config is for an Object Detection API graph with its `pipeline_config`"
            )
        elif graph and year < 2022:
            flags += _shape_flags(step, graph.inputs)

        model = "model.pb" if graph else "model.onnx"
        is_mixed = step.precision == "fp16" and bool(step.in_fp32)
        step.stage_scripts()
        ran = step.run(*convert_command(year, "fp32" if is_mixed else step.precision, model), *flags)
        step.require(ran, "model.xml")
        (step.folder / "model.bin").touch()  # a graph with no weights may get none
        if is_mixed:
            from orchestrator.backends.openvino.halving import halve

            halve(step.folder, step.model, step.in_fp32)

        tensors = {**graph.inputs, **graph.outputs} if graph else {}
        names = [tensors.get(port.name, port.name) for port in (*artifact.inputs, *artifact.outputs)]
        found, transposed = _describe(step, names), bool(graph) and year < 2022
        # An input that nothing reads is dropped.
        artifact.inputs = _bind(artifact.inputs, found["inputs"], tensors, transposed)
        if pipeline:
            artifact.outputs = detectors.bindings(artifact.outputs, _table(found["outputs"]), pipeline)
            artifact.notes.append(detectors.NOTE)
        else:
            artifact.outputs = _bind(artifact.outputs, found["outputs"], tensors, transposed)
        bound = {binding.name for binding in artifact.outputs}
        if lost := [port.name for port in step.outputs if port.name not in bound]:
            raise _lost(f"the name of the output '{lost[0]}'")
        if reverse and not has_mo:
            step.script(
                "reverse.py", {b.artifact_name: b.reversed_axis for b in artifact.inputs if b.reversed_axis}
            )
        return artifact


def _year(toolchain: Toolchain) -> int:
    return int(toolchain.version[:4])


def _describe(step: Conversion, names: list[str]) -> Any:
    if _year(step.toolchain) < 2022:
        step.script("describe.py", names)
        return step.reply()
    from orchestrator.backends.openvino import ports

    try:
        return ports.read(step.folder / "model.xml")
    except SyntaxError:  # a name with a character that XML cannot hold
        raise _lost("its form as XML") from None


def _reverse_channels(step: Conversion, artifact: Artifact) -> None:
    """Record in the bindings which axis of each image is reversed."""
    likely = (3, 1) if step.tensorflow else (1, 3)
    axes = {
        spec.name: [axis for axis in likely if spec.shape[axis] == 3]
        for spec in step.inputs
        if len(spec.shape) == 4
    }
    images = [binding for binding in artifact.inputs if axes.get(binding.name)]
    if not images:
        detectors.refuse("reverse_input_channels needs an input with three channels, as NCHW or NHWC")
    for binding in images:
        binding.reversed_axis = axes[binding.name][0]
        artifact.notes.append(f"'{binding.name}' takes its channels in reverse: BGR, if the model took RGB.")


def _shape_flags(step: Conversion, tensors: Mapping[str, str]) -> list[str]:
    """mo 2021 takes no open batch."""
    shapes = (
        f"{tensors[spec.name].removesuffix(':0')}[{' '.join(map(str, spec.shape))}]" for spec in step.inputs
    )
    return ["--input", ",".join(shapes)]


def _bind(
    bindings: list[Binding], found: Mapping[str, Any], tensors: Mapping[str, str], transposed: bool
) -> list[Binding]:
    """`transposed` is for mo 2021, which turns most of TensorFlow's tensors from NHWC to NCHW."""
    bound = []
    for binding in bindings:
        tensor = tensors.get(binding.name, binding.name)
        if port := found.get(tensor) or (tensors and found.get(tensor.removesuffix(":0"))):
            update = {key: port[key] for key in ("artifact_name", "artifact_dtype")}
            if transposed and len(port["shape"]) >= 4:
                update["permutation"] = _channels_first(binding, port["shape"])
            bound.append(binding.model_copy(update=update))
    return bound


def _channels_first(binding: Binding, shape: list[int]) -> list[int] | None:
    order = [0, len(shape) - 1, *range(1, len(shape) - 1)]
    declared = binding.shape or ["?"] * len(shape)
    fits = all(declared[axis] in (size, "?") for axis, size in zip(order, shape, strict=True))
    return order if fits else None


def _table(outputs: Mapping[str, Any]) -> Any:
    for port in outputs.values():
        if (port["shape"] or [7])[-1] == 7:
            return port
    raise _lost("its detections")


def _lost(what: str) -> StepFailed:
    return StepFailed(
        Finding(diagnosis.NEEDS_REPAIR, "error", f"the IR has lost {what}", subject="plain-names")
    )


BACKEND = OpenVino()
