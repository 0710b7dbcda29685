"""OpenVINO IR, through `ovc` or the Model Optimizer (`mo`) before it."""

from typing import Any

from orchestrator import diagnosis
from orchestrator.backends.base import Artifact, Backend, Conversion
from orchestrator.backends.openvino.commands import convert_command
from orchestrator.backends.openvino.signatures import SIGNATURES
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.manifest import Binding


class OpenVino(Backend):
    signatures = SIGNATURES

    def convert(self, step: Conversion) -> Artifact:
        ran = step.run(*convert_command(step.toolchain.version, step.precision))
        step.require(ran, "model.xml")
        (step.folder / "model.bin").touch()  # a graph with no weights may get none
        inputs, outputs = step.input_bindings(), step.output_bindings()
        step.script("describe.py", [binding.name for binding in (*inputs, *outputs)])
        found = step.reply()
        for binding in outputs:
            if binding.name not in found["outputs"]:
                message = f"the IR has lost the name of the output '{binding.name}'"
                raise StepFailed(Finding(diagnosis.NEEDS_REPAIR, "error", message, subject="plain-names"))
        # An input that nothing reads is dropped.
        return Artifact(
            ["model.xml", "model.bin"], _bind(inputs, found["inputs"]), _bind(outputs, found["outputs"])
        )


def _bind(bindings: list[Binding], found: dict[str, Any]) -> list[Binding]:
    return [binding.model_copy(update=found[binding.name]) for binding in bindings if binding.name in found]


BACKEND = OpenVino()
