"""Alibaba's MNN."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from orchestrator.backends.base import Artifact, Backend, Conversion
from orchestrator.backends.mnn.signatures import SIGNATURES
from orchestrator.diagnosis import WRONG_ANSWER, Finding
from orchestrator.manifest import Binding
from orchestrator.recipe import Section

_NO_WINOGRAD = (
    "It was run with the hint WINOGRAD_MEMORY_LEVEL at 0. Set that too, or convolutions round more coarsely."
)


class MnnOptions(Section):
    approximate_gelu: bool = Field(False, description="Faster, and off by about 5e-3 in a transformer")
    matmul_as_conv: bool = Field(True, description="Run a product with constant weights as a convolution")
    native_rnn: bool = Field(False, description="Keep LSTM and GRU as operators, in place of loops")
    winograd: bool = Field(True, description="Verify with the runtime's faster and coarser convolutions")


class Mnn(Backend):
    Options = MnnOptions
    signatures = SIGNATURES

    def convert(self, step: Conversion) -> Artifact:
        options: MnnOptions = step.options
        ran = step.script(
            "convert.py",
            [
                *("-f", "ONNX", "--modelFile", "model.onnx", "--MNNModel", "model.mnn", "--bizCode", "MNN"),
                *("--useGeluApproximation", f"{options.approximate_gelu:d}"),
                *("--convertMatmulToConv", f"{options.matmul_as_conv:d}"),
                *["--useOriginRNNImpl"] * options.native_rnn,
                *["--fp16"] * (step.precision == "fp16"),
            ],
        )
        step.require(ran, "model.mnn")
        if "Converted Success!" not in ran.log:
            raise step.failure(ran, "the converter did not finish")
        # It drops an input that nothing reads.
        step.script("describe.py")
        inputs = [binding for binding in step.input_bindings() if binding.name in step.reply()]
        files = [name for name in ("model.mnn", "model.mnn.weight") if (step.folder / name).exists()]
        outputs = list(map(_narrowed, step.output_bindings()))
        notes = [] if options.winograd else [_NO_WINOGRAD]
        return Artifact(files, list(map(_narrowed, inputs)), outputs, notes=notes)

    def other_options(
        self, options: MnnOptions, findings: Sequence[Finding]
    ) -> Iterator[tuple[str, MnnOptions]]:
        if options.winograd and findings[0].code == WRONG_ANSWER:
            yield "winograd: false", options.model_copy(update={"winograd": False})
        elif options.matmul_as_conv:
            yield "matmul_as_conv: false", options.model_copy(update={"matmul_as_conv": False})


def _narrowed(binding: Binding) -> Binding:
    """MNN has no other types than these."""
    if binding.dtype in ("uint8", "int8"):
        return binding
    dtype = "float32" if "float" in binding.dtype else "int32"
    return binding.model_copy(update={"artifact_dtype": dtype})


BACKEND = Mnn()
