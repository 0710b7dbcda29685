"""What a user should know about an artifact besides its status."""

from collections.abc import Iterator

from orchestrator.job.candidate import Candidate
from orchestrator.manifest import Manifest
from orchestrator.normalize.nodes import tally


def on_reduction(candidate: Candidate) -> Iterator[str]:
    """Lines for the list of repairs."""
    if candidate.reduction and (count := candidate.reduction.calibration_samples):
        yield f"quantize: calibrated on {count} samples"
    if candidate.kept:
        yield f"keep-fp32: {tally(node.op_type for node in candidate.kept)}"


def on_result(manifest: Manifest) -> Iterator[str]:
    silent = ", ".join(error.output for error in manifest.errors if not error.decisive)
    if silent and manifest.status == "verified":
        yield f"Constant or saturated on the samples, so they had no say: {silent}."
    if agreement := manifest.agreement:
        yield f"{agreement.measure.capitalize()}: {agreement.share:.1%} of {agreement.of:,}."
    if manifest.reduction and manifest.reduction.share < 0.5:
        yield f"It stayed mostly fp32: {manifest.reduction.share:.0%} of its weights are {manifest.precision}."
