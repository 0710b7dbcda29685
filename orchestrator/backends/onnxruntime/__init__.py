"""ONNX Runtime's own `.ort` format, which its minimal and mobile builds need."""

from orchestrator.backends.base import Artifact, Backend, Conversion
from orchestrator.backends.onnxruntime.signatures import SIGNATURES

_OPERATORS = "model.required_operators.config"


class OnnxRuntime(Backend):
    signatures = SIGNATURES

    def convert(self, step: Conversion) -> Artifact:
        converter = "onnxruntime.tools.convert_onnx_models_to_ort"
        ran = step.run("python", "-m", converter, "model.onnx", "--optimization_style", "Fixed")
        step.require(ran, "model.ort", _OPERATORS)
        # Its comments hold the path of the scratch folder.
        lines = (step.folder / _OPERATORS).read_bytes().splitlines(keepends=True)
        (step.folder / _OPERATORS).write_bytes(b"".join(line for line in lines if not line.startswith(b"#")))
        return Artifact(["model.ort", _OPERATORS], step.input_bindings(), step.output_bindings())


BACKEND = OnnxRuntime()
