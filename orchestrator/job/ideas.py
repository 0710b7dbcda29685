"""What to try after a failed attempt, best first."""

from collections.abc import Iterator
from dataclasses import replace

from orchestrator import diagnosis
from orchestrator.diagnosis import Finding
from orchestrator.errors import RepairRefused
from orchestrator.job.baseline import Baseline
from orchestrator.job.budget import OutOfBudget, Spending
from orchestrator.job.candidate import Approach, prepare
from orchestrator.job.localize import reproduction
from orchestrator.job.localize.search import Fault, Search, is_alike
from orchestrator.job.trial import Trials
from orchestrator.limits import Limits
from orchestrator.manifest import Attempt
from orchestrator.normalize.cures import Traits, cures, lacking_operators, last_resorts, tidied


class Ideas:
    def __init__(self, trials: Trials, spending: Spending, baseline: Baseline) -> None:
        self._trials, self._spending, self._baseline = trials, spending, baseline
        self._failures: list[tuple[Limits, Finding]] = []
        self._searched: list[Finding] = []  # failures that a search has given up on
        self.unsolved: Fault | None = None

    def after(self, failed: Approach, attempt: Attempt, graph: Traits) -> Iterator[Approach]:
        """Lazy: the search for a fault starts only when everything before it has been tried."""
        failure = attempt.findings[0]
        for limits in cures(attempt.findings, failed.limits, graph):
            yield replace(failed, limits=limits)
        in_vain = (failed.limits, failure) in self._failures
        self._failures.append((failed.limits, failure))
        for change, options in self._trials.bench.backend.other_options(failed.options, attempt.findings):
            yield replace(failed, options=options, changed_options=(*failed.changed_options, change))
        if in_vain:  # the same failure as with other options, so the search goes on from those
            return
        # An operator that the tool lacks, and that no cure could replace, is in every form of the graph.
        # One that the tool names in its own terms, or makes by fusing others, is a fault to search for.
        if not graph.operators.isdisjoint(lacking_operators(failure)):
            return
        for limits in tidied(failed.limits):
            yield replace(failed, limits=limits)
        yield from self._by_bisection(failed, attempt, failure)
        for limits in last_resorts(failed.limits, graph):
            yield replace(failed, limits=limits)

    def _by_bisection(self, failed: Approach, attempt: Attempt, failure: Finding) -> Iterator[Approach]:
        precision = self._trials.bench.order.job.target.precision
        # Reduced precision goes wrong by degrees, and not at one node.
        by_degrees = precision == "int8" or (precision == "fp16" and failure.code == diagnosis.WRONG_ANSWER)
        searched = any(is_alike(failure, other) for other in self._searched)
        if by_degrees or searched or self._baseline.unrunnable or not self._spending.has_probes:
            return
        try:
            candidate = prepare(self._baseline, failed.limits)
            if candidate.tensorflow:
                return
            search = Search(self._trials, self._spending, candidate, failed)
            fault = search.localize(failure)
        except (OutOfBudget, RepairRefused):
            return
        if fault is None:
            self._searched.append(failure)
            return
        told = len(attempt.findings)
        for approach in search.mend(fault):
            attempt.findings[told:] = [fault.finding]
            yield approach
        attempt.findings[told:] = [fault.finding]
        self._searched.append(failure)
        if self.unsolved is None:
            self.unsolved = fault
            order = self._trials.bench.order
            reproduction.write(fault, order.job, order.result / "repro")
