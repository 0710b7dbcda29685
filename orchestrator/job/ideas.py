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
from orchestrator.job.reduction import form_of
from orchestrator.job.trial import Trials
from orchestrator.limits import Limits
from orchestrator.manifest import Attempt
from orchestrator.normalize.cures import Traits, cures, lacking_operators, last_resorts, tidied


class Ideas:
    def __init__(self, trials: Trials, spending: Spending, baseline: Baseline) -> None:
        self._trials, self._spending, self._baseline = trials, spending, baseline
        self._failures: list[tuple[Limits, Finding]] = []
        self._searched: list[Finding] = []  # failures that a search has given up on
        self._right_in_fp32: list[Approach] = []
        self.unsolved: Fault | None = None
        job = trials.bench.order.job
        self._precision = job.target.precision
        # Its fp32 path then tells nothing of its int8 one.
        self._vendor_quantizes = self._precision == "int8" and not form_of(job)

    def after(self, failed: Approach, attempt: Attempt, graph: Traits) -> Iterator[Approach]:
        """Lazy: the search for a fault starts only when everything before it has been tried."""
        failure = attempt.findings[0]
        for limits in cures(attempt.findings, failed.limits, graph):
            yield replace(failed, limits=limits)
        by_degrees = self._is_rounding(failed, failure)
        if by_degrees:
            yield replace(failed, rung=failed.rung + 1)
        in_vain = (failed.limits, failure) in self._failures
        self._failures.append((failed.limits, failure))
        for change, options in self._trials.bench.backend.other_options(failed.options, attempt.findings):
            yield replace(failed, options=options, changed_options=(*failed.changed_options, change))
        # After the same failure as with other options, the search goes on from those.
        if by_degrees or in_vain:
            return
        # An operator that the log names is in every tidier graph too, but the tool may refuse just one form of it.
        # One that the tool names in its own terms, or makes by fusing others, is a fault like any other.
        if not graph.operators.isdisjoint(lacking_operators(failure)):
            yield from self._by_bisection(failed, attempt, failure)
            return
        for limits in tidied(failed.limits):
            yield replace(failed, limits=limits)
        yield from self._by_bisection(failed, attempt, failure)
        for limits in last_resorts(failed.limits, graph):
            yield replace(failed, limits=limits)

    def _is_rounding(self, failed: Approach, failure: Finding) -> bool:
        """Whether wrong answers come of the precision, which goes wrong by degrees and not at one node."""
        if self._precision == "fp32" or failure.code != diagnosis.WRONG_ANSWER:
            return False
        if self._vendor_quantizes or not self._spending.has_probes:
            return True
        control = replace(failed, in_fp32=True, rung=0)
        if control not in self._right_in_fp32:
            self._spending.start_probe()
            candidate = self._trials.prepare(self._baseline, control, set())
            if candidate and self._trials.run(candidate, control, "logs/fp32.log").artifact:
                self._right_in_fp32.append(control)
        return control in self._right_in_fp32

    def _by_bisection(self, failed: Approach, attempt: Attempt, failure: Finding) -> Iterator[Approach]:
        # A piece's own rounding errors would pass for the fault.
        in_fp32 = self._precision == "int8" or failure.code == diagnosis.WRONG_ANSWER
        searched = any(is_alike(failure, other) for other in self._searched)
        if searched or self._vendor_quantizes or self._baseline.unrunnable or not self._spending.has_probes:
            return
        try:
            candidate = prepare(self._baseline, failed.limits)
            if candidate.tensorflow:
                return
            search = Search(self._trials, self._spending, candidate, replace(failed, in_fp32=in_fp32, rung=0))
            fault = search.localize(failure)
        except (OutOfBudget, RepairRefused):
            return
        if fault is None:
            self._searched.append(failure)
            return
        told = len(attempt.findings)
        for approach in search.mend(fault):
            attempt.findings[told:] = [fault.finding]
            yield replace(failed, limits=approach.limits)
        attempt.findings[told:] = [fault.finding]
        self._searched.append(failure)
        if self.unsolved is None:
            self.unsolved = fault
            order = self._trials.bench.order
            reproduction.write(fault, order.job, order.result / "repro")
