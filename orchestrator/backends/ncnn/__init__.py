"""Tencent's ncnn, through pnnx."""

import re

from orchestrator.backends.base import Artifact, Backend, Conversion, Inference
from orchestrator.backends.ncnn.signatures import SIGNATURES
from orchestrator.manifest import Binding

_FILES = ["model.ncnn.param", "model.ncnn.bin"]
# In the example program that pnnx writes, which is the only place where it says this.
_BATCH_AXIS = re.compile(r"\b((?:in|out)\d+)\.numpy\((?:\), )?batch_index=(\d+)")
_NO_BATCH = "233"
_MOST_AXES = 4


class Ncnn(Backend):
    signatures = SIGNATURES

    def convert(self, step: Conversion) -> Artifact:
        from orchestrator.graph.ranks import narrow_ports

        narrowed = narrow_ports(step.folder / "model.onnx", step.model, _MOST_AXES)
        ran = step.script("convert.py", ["model.onnx", f"fp16={step.precision == 'fp16':d}"])
        step.require(ran, "model.ncnn.param", "model_ncnn.py")
        found = _BATCH_AXIS.findall((step.folder / "model_ncnn.py").read_text(encoding="utf-8"))
        return Artifact(
            _FILES,
            _numbered(step.input_bindings(), "in", narrowed),
            _numbered(step.output_bindings(), "out", narrowed),
            details={"batch_index": {name: int(axis) for name, axis in found if axis != _NO_BATCH}},
        )

    def infer(self, step: Inference) -> None:
        outputs = [binding.artifact_name for binding in step.artifact.outputs]
        step.script("infer.py", {"outputs": outputs, **step.artifact.details})


def _numbered(bindings: list[Binding], stem: str, narrowed: dict[str, list[int]]) -> list[Binding]:
    """pnnx names tensors by their place. A Mat has at least one dimension, and 32-bit elements."""
    return [
        binding.model_copy(
            update={
                "artifact_name": f"{stem}{number}",
                "artifact_dtype": "int32" if "int" in binding.dtype and stem == "in" else "float32",
                "artifact_shape": [1] if binding.shape == [] else narrowed.get(binding.name),
            }
        )
        for number, binding in enumerate(bindings)
    ]


BACKEND = Ncnn()
