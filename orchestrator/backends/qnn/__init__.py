"""A context binary for Qualcomm's Hexagon NPU, through onnxruntime's QNN provider."""

from typing import Literal

from pydantic import Field

from orchestrator.backends.base import Artifact, Backend, Conversion, Inference
from orchestrator.backends.qnn.signatures import SIGNATURES
from orchestrator.recipe import Section


class QnnOptions(Section):
    soc_model: int = Field(43, gt=0, description="Qualcomm's number for the chip")
    htp_arch: int = Field(73, gt=0, description="The version of its Hexagon processor")
    optimization: Literal[0, 1, 2, 3] = Field(0, description="The compiler's effort; 0 is its own default")


class Qnn(Backend):
    Options = QnnOptions
    signatures = SIGNATURES
    computes_in = "fp16"

    def convert(self, step: Conversion) -> Artifact:
        (step.folder / "model.onnx").rename(step.folder / "source.onnx")
        ran = step.script("convert.py", _provider_options(step.options))
        files = ["model.onnx", "model_qnn.bin"]
        step.require(ran, *files)
        inputs = [binding for binding in step.input_bindings() if binding.name in step.reply()]
        return Artifact(files, inputs, step.output_bindings())

    def infer(self, step: Inference) -> None:
        step.script("infer.py", _provider_options(step.options))


def _provider_options(options: QnnOptions) -> dict[str, str]:
    return {
        "soc_model": str(options.soc_model),
        "htp_arch": str(options.htp_arch),
        "htp_graph_finalization_optimization_mode": str(options.optimization),
    }


BACKEND = Qnn()
