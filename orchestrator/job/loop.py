"""Repair, convert, verify and diagnose, until the artifact is right or nothing is left to try."""

import time
from collections.abc import Iterator
from dataclasses import replace

from orchestrator import diagnosis
from orchestrator.errors import RepairRefused, Unavailable
from orchestrator.executors.session import Session
from orchestrator.job import baseline
from orchestrator.job.attempt import Outcome, attempt
from orchestrator.job.bench import Bench
from orchestrator.job.candidate import Approach, Candidate, prepare
from orchestrator.job.order import Order
from orchestrator.job.worker import Tell
from orchestrator.manifest import Attempt, File, Manifest
from orchestrator.normalize.cures import cures, guesses
from orchestrator.store import digests, disk


class Loop:
    def __init__(self, order: Order, session: Session, tell: Tell) -> None:
        self._order, self._manifest, self._tell = order, order.manifest, tell
        self._bench = Bench(order, session, lambda step: tell(f"attempt {len(self._outcomes) + 1}: {step}"))
        self._started = time.monotonic()
        self._outcomes: list[Outcome] = []
        self._refusals: list[str] = []
        self._seen: set[str] = set()

    def run(self) -> Manifest:
        job = self._order.job
        disk.fresh(self._order.result)
        self._bench.session.start()  # it loads the converter while the reference runs
        self._tell("running the original model")
        self._baseline = baseline.obtain(self._order)
        try:
            self._search(Approach(job.toolchain.limits, job.options))
        except Unavailable as error:
            self._manifest.status, self._manifest.reason = "unavailable", str(error)
        else:
            if not self._manifest.files:
                self._manifest.reason = self._why_failed()
        finally:
            self._bench.clear()
        self._manifest.seconds = round(time.monotonic() - self._started, 3)
        return self._manifest

    def _search(self, first: Approach) -> None:
        """Depth first: what a failure suggests is tried before what an earlier one did."""
        ideas: list[Iterator[Approach]] = [iter([first])]
        while ideas and self._within_budget():
            if (approach := next(ideas[-1], None)) is None:
                ideas.pop()
                continue
            try:
                candidate = self._prepare(approach)
            except RepairRefused as refusal:
                self._refusals.append(str(refusal))
                continue
            if candidate is None:
                continue
            outcome = self._attempt(candidate, approach)
            if outcome.artifact or any(finding.code in diagnosis.FINAL for finding in outcome.findings):
                return
            opset = candidate.model.opset_imports.get("", 0)
            ideas.append(self._ideas(approach, outcome, candidate.model.ir_version, opset))

    def _ideas(self, failed: Approach, outcome: Outcome, ir_version: int, opset: int) -> Iterator[Approach]:
        for limits in cures(outcome.findings, failed.limits, ir_version=ir_version, opset=opset):
            yield replace(failed, limits=limits)
        for change, options in self._bench.backend.other_options(failed.options, outcome.findings):
            yield replace(failed, options=options, changed_options=(*failed.changed_options, change))
        if outcome.findings[0].code in (diagnosis.UNEXPLAINED, diagnosis.WRONG_ANSWER):
            for limits in guesses(failed.limits, opset=opset):
                yield replace(failed, limits=limits)

    def _prepare(self, approach: Approach) -> Candidate | None:
        """Lay the checked candidate out on the bench, unless the same bytes have been tried the same way."""
        self._bench.tell("repairing the graph")
        candidate = prepare(self._baseline, approach.limits)
        self._bench.lay_out(candidate.model)
        content = [digests.of_file(path) for path in sorted(self._bench.graph.parent.iterdir())]
        state = digests.of_data([content, approach.options.model_dump(mode="json")])
        if state in self._seen:
            return None
        self._seen.add(state)
        self._bench.tell("checking the repairs")
        candidate.check(self._bench.graph)
        return candidate

    def _attempt(self, candidate: Candidate, approach: Approach) -> Outcome:
        started, number = time.monotonic(), len(self._outcomes) + 1
        log: str | None = f"logs/attempt-{number}.log"
        try:
            outcome = attempt(self._bench, candidate, approach.options)
        finally:
            if log and self._bench.log.exists():
                disk.copy(self._bench.log, self._order.result / log)
                self._manifest.records.append(log)
            else:
                log = None
        self._outcomes.append(outcome)
        repairs = [*candidate.repairs, *approach.changed_options]
        self._manifest.attempts.append(
            Attempt(
                number=number,
                repairs=repairs,
                outcome=outcome.status,
                findings=outcome.findings,
                log=log,
                seconds=round(time.monotonic() - started, 3),
            )
        )
        self._manifest.repairs = repairs
        self._manifest.errors = outcome.errors or self._manifest.errors
        if outcome.artifact:
            self._keep(outcome, candidate, approach)
        return outcome

    def _keep(self, outcome: Outcome, candidate: Candidate, approach: Approach) -> None:
        artifact, manifest, result = outcome.artifact, self._manifest, self._order.result
        assert artifact
        for name in artifact.files:
            (result / name).parent.mkdir(parents=True, exist_ok=True)
            path = (self._bench.artifact / name).rename(result / name)
            manifest.files.append(File(path=name, sha256=digests.of_file(path), size=path.stat().st_size))
        manifest.status, manifest.reason, manifest.errors = outcome.status, outcome.reason, outcome.errors
        manifest.inputs, manifest.outputs, manifest.details = (
            artifact.inputs,
            artifact.outputs,
            artifact.details,
        )
        manifest.options = approach.options.model_dump(mode="json")
        manifest.samples = len(candidate.baseline.chosen) if outcome.errors else 0
        manifest.latency_ms = self._bench.latency_ms
        manifest.notes = [*candidate.baseline.notes, *artifact.notes]
        if self._baseline.has_open_batch:
            is_open = candidate.baseline.has_open_batch
            manifest.notes.append("The batch stays open." if is_open else "The open batch became 1.")
        silent = ", ".join(error.output for error in outcome.errors if not error.decisive)
        if silent and outcome.status == "verified":
            manifest.notes.append(f"Constant or saturated on the samples, so they had no say: {silent}.")

    def _within_budget(self) -> bool:
        budget = self._order.job.target.budget
        in_time = not (self._outcomes and budget.seconds) or time.monotonic() - self._started < budget.seconds
        return in_time and len(self._outcomes) < budget.attempts

    def _why_failed(self) -> str:
        if not self._outcomes:
            return self._refusals[0]
        last = self._outcomes[-1]
        if any(finding.code in diagnosis.FINAL for finding in last.findings):
            return str(last.reason)
        reason = str(last.reason)
        reason = reason[0].upper() + reason[1:] if reason.startswith("the ") else reason
        refused = f" No repair applies: {self._refusals[0]}" if self._refusals else ""
        tried = f" {len(self._outcomes)} attempts were made." if self._outcomes[1:] else ""
        return f"{reason.removesuffix('.')}.{refused}{tried} See logs/attempt-{len(self._outcomes)}.log."
