"""Tencent's ncnn, through pnnx."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from orchestrator.backends.base import Artifact, Backend, Conversion, Inference
from orchestrator.backends.ncnn.signatures import SIGNATURES
from orchestrator.diagnosis import Finding
from orchestrator.manifest import Binding
from orchestrator.recipe import Section

_FILES = ["model.ncnn.param", "model.ncnn.bin"]
# In the example program that pnnx writes, which is the only place where it says this.
_BATCH_AXIS = re.compile(r"\b((?:in|out)\d+)\.numpy\((?:\), )?batch_index=(\d+)")
_NO_BATCH = "233"


class NcnnOptions(Section):
    optlevel: Literal[0, 1, 2] = Field(2, description="How much pnnx optimises the graph")


class Ncnn(Backend):
    Options = NcnnOptions
    signatures = SIGNATURES

    def convert(self, step: Conversion) -> Artifact:
        flags = [f"fp16={step.precision == 'fp16':d}", f"optlevel={step.options.optlevel}"]
        ran = step.script("convert.py", ["model.onnx", *flags])
        step.require(ran, "model.ncnn.param", "model_ncnn.py")
        found = _BATCH_AXIS.findall((step.folder / "model_ncnn.py").read_text(encoding="utf-8"))
        return Artifact(
            _FILES,
            _numbered(step.input_bindings(), "in"),
            _numbered(step.output_bindings(), "out"),
            details={"batch_index": {name: int(axis) for name, axis in found if axis != _NO_BATCH}},
        )

    def infer(self, step: Inference) -> None:
        outputs = [binding.artifact_name for binding in step.artifact.outputs]
        step.script("infer.py", {"outputs": outputs, **step.artifact.details})

    def other_options(
        self, options: NcnnOptions, findings: Sequence[Finding]
    ) -> Iterator[tuple[str, NcnnOptions]]:
        if options.optlevel == 2:
            yield "optlevel: 1", NcnnOptions(optlevel=1)


def _numbered(bindings: list[Binding], stem: str) -> list[Binding]:
    """pnnx names tensors by their place. A Mat has at least one dimension, and 32-bit elements."""
    return [
        binding.model_copy(
            update={
                "artifact_name": f"{stem}{number}",
                "artifact_dtype": "int32" if "int" in binding.dtype and stem == "in" else "float32",
                "artifact_shape": [1] if binding.shape == [] else None,
            }
        )
        for number, binding in enumerate(bindings)
    ]


BACKEND = Ncnn()
