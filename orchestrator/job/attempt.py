"""One attempt: convert a candidate, run the artifact, and compare its answers."""

from dataclasses import dataclass, field
from typing import Any

from orchestrator import diagnosis
from orchestrator.backends.base import Artifact
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.job.bench import Bench
from orchestrator.job.candidate import Candidate
from orchestrator.manifest import Status
from orchestrator.verify.compare import Comparison


@dataclass
class Outcome:
    status: Status
    reason: str | None = None
    artifact: Artifact | None = None
    findings: list[Finding] = field(default_factory=list)
    comparison: Comparison | None = None


def attempt(bench: Bench, candidate: Candidate, options: Any) -> Outcome:
    """The candidate's graph is laid out on the bench already."""
    try:
        artifact = candidate.bind(bench.convert(candidate, options))
        outcome = _verify(bench, candidate, artifact, options)
    except StepFailed as failure:
        outcome = Outcome("failed", str(failure), findings=list(failure.findings))
    outcome.findings = list(dict.fromkeys([*outcome.findings, *bench.warnings]))
    return outcome


def _verify(bench: Bench, candidate: Candidate, artifact: Artifact, options: Any) -> Outcome:
    baseline, target = candidate.baseline, bench.order.job.target
    if artifact.cannot_run:
        return Outcome("built", artifact.cannot_run, artifact)
    answers = bench.infer(artifact, candidate, options)
    if baseline.unrunnable:
        return Outcome(
            "built", f"It runs, but has nothing to be compared with: {baseline.unrunnable}", artifact
        )
    comparison = baseline.judge(
        answers, candidate.precision, bench.backend.computes_in, tolerance=target.tolerance
    )
    if comparison.verdict == "mismatch":
        finding = Finding(
            diagnosis.WRONG_ANSWER, "error", f"the artifact gives wrong answers: {comparison.reason}"
        )
        return Outcome("failed", finding.message, findings=[finding], comparison=comparison)
    if comparison.verdict == "unsettled":
        reason = f"It runs, but {comparison.reason}, which proves nothing. Give the recipe real `samples`."
        return Outcome("built", reason, artifact, comparison=comparison)
    return Outcome("verified", None, artifact, comparison=comparison)
