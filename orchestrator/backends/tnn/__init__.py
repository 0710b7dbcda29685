"""Tencent's TNN, through `converter.py onnx2tnn`, in either generation of its image."""

from dataclasses import replace
from typing import Any

from orchestrator import diagnosis
from orchestrator.backends.base import Artifact, Backend, Conversion, Inference
from orchestrator.backends.tnn.signatures import SIGNATURES
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.manifest import Binding
from orchestrator.recipe import Precision
from orchestrator.toolchains import Toolchain

_FILES = ["model.tnnproto", "model.tnnmodel"]


class Tnn(Backend):
    signatures = SIGNATURES

    def check(self, toolchain: Toolchain, precision: Precision, options: Any) -> Toolchain:
        if precision != "fp16":
            return toolchain
        limits = replace(toolchain.limits, repairs=(*toolchain.limits.repairs, "half-safe"))
        return replace(toolchain, limits=limits)

    def convert(self, step: Conversion) -> Artifact:
        _make_outputs_dumpable(step)
        # Without -debug every cause of failure is dropped. -optimize and -align fail silently.
        ran = step.script("convert2tnn.py", ["-v", "v1", "-debug", *["-half"] * (step.precision == "fp16")])
        # The shell keeps only the low byte of TNN's status, so many a failure exits with 0.
        findings = diagnosis.read_log(ran.log, SIGNATURES)
        if "status: 0" not in ran.log or any(finding.severity == "error" for finding in findings):
            raise step.failure(ran, "converter.py did not finish")
        step.require(ran, *_FILES)
        return Artifact(list(_FILES), *_bindings(step))

    def infer(self, step: Inference) -> None:
        from orchestrator.backends.tnn.model_check import ModelCheck

        step.answers.extend(map(ModelCheck(step).run, step.samples))


def _make_outputs_dumpable(step: Conversion) -> None:
    """`model_check` crashes on an output of rank 0, and its older generation cannot print truths."""
    import onnx_ir as ir

    from orchestrator.graph import files

    graph, before = step.model.graph, len(step.model.graph)

    def append(index: int, op_type: str, settings: dict[str, Any], **described: Any) -> None:
        old = graph.outputs[index]
        new = ir.Value(name=old.name, **{"type": old.type, "shape": old.shape, **described})
        old.name = f"{old.name}_before_{op_type}"
        graph.append(ir.node(op_type, [old], settings, outputs=[new], name=f"{new.name}_by_{op_type}"))
        graph.outputs[index] = new

    for index, port in enumerate(step.outputs):
        if port.dtype == "bool":
            append(index, "Cast", {"to": int(ir.DataType.FLOAT)}, type=ir.TensorType(ir.DataType.FLOAT))
        if port.shape == ():
            append(index, "Unsqueeze", {"axes": [0]}, shape=ir.Shape([1]))
    if len(graph) > before:
        files.save(step.model, step.folder / "model.onnx", external=False)


def _bindings(step: Conversion) -> tuple[list[Binding], list[Binding]]:
    from orchestrator.backends.tnn import formats

    found = formats.read_interface(step.folder / _FILES[0])
    inputs = []
    for binding in step.input_bindings():
        if binding.name in found.inputs:  # one that nothing reads is dropped
            shape, dtype = found.inputs[binding.name]
            if list(shape) != binding.shape:
                raise _changed(f"gave the input '{binding.name}' the shape {list(shape)}")
            inputs.append(binding.model_copy(update={"artifact_dtype": dtype}))
    if extra := sorted(found.inputs.keys() - {binding.name for binding in inputs}):
        raise _changed(f"made '{extra[0]}' an input")
    outputs = step.output_bindings()
    if lost := [binding.name for binding in outputs if binding.name not in found.outputs]:
        raise _changed(f"dropped the output '{lost[0]}'")
    for binding in outputs:
        binding.artifact_dtype = "int32" if "int" in binding.dtype else "float32"
        binding.artifact_shape = [1] if binding.shape == [] else None
    return inputs, outputs


def _changed(what: str) -> StepFailed:
    return StepFailed(Finding(diagnosis.UNEXPLAINED, "error", f"the converter {what}"))


BACKEND = Tnn()
