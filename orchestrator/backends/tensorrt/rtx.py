"""TensorRT for RTX: a real parser and builder that need no GPU. Loading the engine does."""

from orchestrator import diagnosis
from orchestrator.backends.base import Artifact, Conversion
from orchestrator.backends.tensorrt import network
from orchestrator.diagnosis import Finding, StepFailed


def build(step: Conversion) -> Artifact:
    profiles = {name: profile.model_dump() for name, profile in network.profiles(step).items()}
    settings = {**step.options.model_dump(), "profiles": profiles, "engine": network.ENGINE}
    step.require(step.script("build_rtx.py", settings), network.ENGINE)
    built = step.reply()
    artifact = network.describe(step, network.ENGINE, {"float64": "float32"}, tensorrt_rtx=built["version"])
    for binding in (*artifact.inputs, *artifact.outputs):
        if binding.name not in built["tensors"]:
            message = f"the engine has lost the tensor '{binding.name}'"
            raise StepFailed(Finding(diagnosis.UNEXPLAINED, "error", message))
    artifact.cannot_run = (
        "tensorrt-rtx builds without a GPU, and running the engine needs one, so its answers are unchecked. "
        "Accept that with `verify: optional`, or use tensorrt on a machine with a GPU."
    )
    return artifact
