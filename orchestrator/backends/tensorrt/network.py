"""What both builders need to know of a graph, and say about the engine."""

from typing import Any

from orchestrator.backends.base import Artifact, Conversion
from orchestrator.backends.tensorrt.commands import sizes
from orchestrator.recipe import Profile

ENGINE = "model.engine"


def profiles(step: Conversion) -> dict[str, Profile]:
    return {spec.name: spec.profile for spec in step.inputs if spec.profile}


def describe(step: Conversion, engine: str, narrowed: dict[str, str], **details: Any) -> Artifact:
    """`narrowed` gives the type that the engine binds in place of each one that it lacks."""
    inputs, outputs = step.input_bindings(), step.output_bindings()
    artifact = Artifact([engine], inputs, outputs, details)
    for binding in (*inputs, *outputs):
        if dtype := narrowed.get(binding.dtype):
            binding.artifact_dtype = dtype
            artifact.notes.append(f"The engine binds '{binding.name}' as {dtype}, not {binding.dtype}.")
    for spec in step.inputs:
        if profile := spec.profile:
            artifact.details.setdefault("profiles", {})[spec.name] = profile.model_dump(mode="json")
            wider = " For a larger batch, give its `shape` a min, opt and max." if spec.open_batch else ""
            artifact.notes.append(
                f"The engine takes '{spec.name}' from {sizes(profile.min)} to {sizes(profile.max)}, "
                f"and is tuned for {sizes(profile.opt)}.{wider}"
            )
    return artifact
