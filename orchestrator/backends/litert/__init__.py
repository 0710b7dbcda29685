"""LiteRT, once TensorFlow Lite, through onnx2tf."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from orchestrator import diagnosis
from orchestrator.backends.base import Artifact, Backend, Conversion
from orchestrator.backends.litert.signatures import SIGNATURES
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.manifest import Binding
from orchestrator.recipe import Section


class LiteRtOptions(Section):
    channels_last: bool = Field(False, description="Take every input of four dimensions as NHWC, not NCHW")
    optimize_layout: bool = Field(True, description="Remove the transpositions between convolutions")


class LiteRt(Backend):
    Options = LiteRtOptions
    signatures = SIGNATURES

    def convert(self, step: Conversion) -> Artifact:
        options: LiteRtOptions = step.options
        inputs = [_laid_out(binding, options) for binding in step.input_bindings()]
        settings = {
            "keep": [binding.name for binding in inputs if not binding.permutation],
            "optimize_layout": options.optimize_layout,
            "fp16": step.precision == "fp16",
        }
        ran = step.script("convert.py", settings)
        step.require(ran, "model.tflite")
        found = step.reply()
        inputs = [_bind(binding, found) for binding in inputs if binding.name in found]
        outputs = [_bind(binding, found) for binding in step.output_bindings()]
        return Artifact(["model.tflite"], inputs, outputs)

    def other_options(
        self, options: LiteRtOptions, findings: Sequence[Finding]
    ) -> Iterator[tuple[str, LiteRtOptions]]:
        if options.optimize_layout:
            yield "optimize_layout: false", options.model_copy(update={"optimize_layout": False})


def _laid_out(binding: Binding, options: LiteRtOptions) -> Binding:
    is_moved = options.channels_last and len(binding.shape or ()) == 4
    return binding.model_copy(update={"permutation": [0, 2, 3, 1]}) if is_moved else binding


def _bind(binding: Binding, dtypes: dict[str, str]) -> Binding:
    if binding.name not in dtypes:
        message = f"the artifact has lost the name of the output '{binding.name}'"
        raise StepFailed(Finding(diagnosis.NEEDS_REPAIR, "error", message, subject="plain-names"))
    shape = [1] if binding.shape == [] else None
    return binding.model_copy(update={"artifact_dtype": dtypes[binding.name], "artifact_shape": shape})


BACKEND = LiteRt()
