"""Repair, convert, verify and diagnose, until the artifact is right or nothing is left to try."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace

from orchestrator import diagnosis
from orchestrator.errors import RepairRefused, Unavailable
from orchestrator.executors.session import Session
from orchestrator.job import baseline, notes, reduction
from orchestrator.job.attempt import Outcome
from orchestrator.job.baking import baked
from orchestrator.job.bench import Bench
from orchestrator.job.budget import OutOfBudget, Spending
from orchestrator.job.candidate import Approach, Candidate
from orchestrator.job.ideas import Ideas
from orchestrator.job.lessons import Lessons
from orchestrator.job.localize import reproduction
from orchestrator.job.order import Order
from orchestrator.job.trial import Trials
from orchestrator.job.worker import Tell
from orchestrator.manifest import Attempt, File, Manifest
from orchestrator.normalize.cures import Traits
from orchestrator.store import digests, disk


class Loop:
    def __init__(self, order: Order, session: Session, tell: Tell) -> None:
        self._order, self._manifest, self._tell = order, order.manifest, tell
        self._bench = Bench(order, session, lambda step: tell(f"{self._stage}: {step}"))
        self._trials = Trials(self._bench)
        self._spending = Spending(order.job.target.budget)
        self._stage = ""
        self._refusals: list[str] = []
        self._spent: str | None = None  # the part of the budget that ran out

    def run(self) -> Manifest:
        manifest, result = self._manifest, disk.fresh(self._order.result)
        self._bench.session.start()  # it loads the converter while the reference runs
        self._tell("running the original model")
        self._baseline = baseline.obtain(self._order)
        try:
            if self._order.job.target.bake:
                lacks_bytes = "uint8" in self._order.job.toolchain.limits.lacks_types
                self._baseline = baked(self._baseline, "float32" if lacks_bytes else "uint8")
            self._ideas = Ideas(self._trials, self._spending, self._baseline)
            self._search()
        except RepairRefused as refusal:
            self._refusals.append(str(refusal))
        except OutOfBudget as spent:
            self._spent = str(spent)
        except Unavailable as error:
            manifest.status, manifest.reason = "unavailable", str(error)
        finally:
            self._bench.clear()
        if manifest.files:
            shutil.rmtree(result / "repro", ignore_errors=True)
        elif manifest.status == "failed":
            manifest.reason = self._why_failed()
        manifest.records = sorted({*disk.files_in(result)} - {file.path for file in manifest.files})
        manifest.seconds = round(self._spending.elapsed, 3)
        return manifest

    def _search(self) -> None:
        """Depth first: what a failure suggests is tried before what an earlier one did."""
        job, lessons = self._order.job, Lessons(self._order, self._baseline.model)
        plain = Approach(reduction.first_limits(job), job.options)
        pending: list[Iterator[Approach]] = [filter(None, [lessons.recall(), plain])]
        tried: list[Approach] = []
        seen: set[str] = set()
        while pending:
            self._stage = f"after attempt {self._spending.attempts}"
            if (approach := next(pending[-1], None)) is None:
                pending.pop()
                continue
            if approach in tried:
                continue
            tried.append(approach)
            self._spending.require_attempt()
            self._stage = f"attempt {self._spending.attempts + 1}"
            try:
                candidate = self._trials.prepare(self._baseline, approach, seen)
            except RepairRefused as refusal:
                self._refusals.append(str(refusal))
                continue
            if candidate is None:
                continue
            approach = replace(approach, rung=candidate.rung)
            attempt = self._attempt(candidate, approach)
            if attempt.outcome == "verified" and attempt.number > 1:
                lessons.remember(approach)
            if attempt.outcome != "failed" or _is_final(attempt):
                return
            pending.append(self._ideas.after(approach, attempt, Traits.of(candidate.model)))

    def _attempt(self, candidate: Candidate, approach: Approach) -> Attempt:
        self._spending.attempts += 1
        started, log = time.monotonic(), f"logs/attempt-{self._spending.attempts}.log"
        outcome = self._trials.run(candidate, approach, log)
        attempt = Attempt(
            number=self._spending.attempts,
            repairs=[*candidate.repairs, *notes.on_reduction(candidate), *approach.changed_options],
            outcome=outcome.status,
            findings=outcome.findings,
            log=log,
            seconds=round(time.monotonic() - started, 3),
        )
        self._manifest.attempts.append(attempt)
        self._manifest.repairs = attempt.repairs
        self._manifest.reduction = candidate.reduction
        if (comparison := outcome.comparison) and comparison.errors:
            self._manifest.errors, self._manifest.agreement = comparison.errors, comparison.agreement
        elif outcome.artifact:
            self._manifest.errors, self._manifest.agreement = [], None
        if outcome.artifact:
            self._keep(outcome, candidate, approach)
        return attempt

    def _keep(self, outcome: Outcome, candidate: Candidate, approach: Approach) -> None:
        artifact, manifest, result = outcome.artifact, self._manifest, self._order.result
        assert artifact
        for name in artifact.files:
            (result / name).parent.mkdir(parents=True, exist_ok=True)
            path = (self._bench.artifact / name).rename(result / name)
            manifest.files.append(File(path=name, sha256=digests.of_file(path), size=path.stat().st_size))
        manifest.status, manifest.reason = outcome.status, outcome.reason
        manifest.inputs, manifest.outputs = artifact.inputs, artifact.outputs
        manifest.details, manifest.latency_ms = artifact.details, self._bench.latency_ms
        manifest.options = approach.options.model_dump(mode="json")
        manifest.samples = len(candidate.baseline.chosen) if manifest.errors else 0
        for spec in candidate.baseline.inputs:
            if image := spec.image:
                settled = {
                    "input": spec.name,
                    "layout": image.layout,
                    "mean": image.mean,
                    "scale": image.scale,
                }
                manifest.preprocess = image.rule.model_dump(mode="json") | settled
        manifest.notes = [*candidate.baseline.notes, *artifact.notes]
        if self._baseline.has_open_batch:
            is_open = candidate.baseline.has_open_batch
            manifest.notes.append("The batch stays open." if is_open else "The open batch became 1.")
        manifest.notes += notes.on_result(manifest)

    def _why_failed(self) -> str:
        if not self._manifest.attempts:
            return self._refusals[0]
        last = self._manifest.attempts[-1]
        if _is_final(last):
            return last.findings[0].message
        if fault := self._ideas.unsolved:
            parts = [fault.failure.message, fault.finding.message]
            parts.append(f"repro/ holds that piece alone, and `{reproduction.COMMAND}` shows the fault")
        else:
            parts = [last.findings[0].message, *(f"no repair applies: {why}" for why in self._refusals[:1])]
            parts.append(f"see {last.log}")
        if self._spent and last.number > 1:
            parts.append(
                f"the search stopped after {last.number} attempts: raise budget.{self._spent} to go on"
            )
        return " ".join(map(_sentence, parts))


def _is_final(attempt: Attempt) -> bool:
    return any(
        finding.code in diagnosis.FINAL and finding.severity == "error" for finding in attempt.findings
    )


def _sentence(text: str) -> str:
    """With a capital, unless it starts with the name of a tool or a file."""
    is_prose = text.startswith(("the ", "no ", "see ", "bisection ", "output ", "input "))
    return f"{text[0].upper() if is_prose else text[0]}{text[1:].removesuffix('.')}."
