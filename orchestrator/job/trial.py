"""Trying an approach on a model or on a piece of one, with its log kept."""

import shutil
from dataclasses import dataclass, replace

from orchestrator.job import reduction
from orchestrator.job.attempt import Outcome, attempt
from orchestrator.job.baseline import Baseline
from orchestrator.job.bench import Bench
from orchestrator.job.candidate import Approach, Candidate, prepare
from orchestrator.store import digests


@dataclass
class Trials:
    bench: Bench

    def prepare(self, baseline: Baseline, approach: Approach, seen: set[str]) -> Candidate | None:
        """Lay the checked candidate out on the bench, unless the same bytes have been tried the same way."""
        bench = self.bench
        bench.tell("repairing the graph")
        precision = "fp32" if approach.in_fp32 else bench.order.job.target.precision
        candidate = replace(prepare(baseline, approach.limits), precision=precision)
        bench.lay_out(candidate.model)
        graph = digests.of_data([digests.of_file(path) for path in sorted(bench.graph.parent.iterdir())])
        state = digests.of_data([graph, approach.options.model_dump(mode="json"), approach.rung])
        if state in seen:
            return None
        seen.add(state)
        bench.tell("checking the repairs")
        candidate.check(bench.graph)
        if precision == "fp32":
            return candidate
        reduced = reduction.reduced(bench, candidate, graph, approach.rung)
        if reduced and reduced.model is not candidate.model:
            bench.lay_out(reduced.model)
        return reduced

    def run(self, candidate: Candidate, approach: Approach, log: str) -> Outcome:
        """The converter's commands and output are added to `log` among the job's results."""
        kept = self.bench.order.result / log
        kept.parent.mkdir(exist_ok=True)
        try:
            return attempt(self.bench, candidate, approach.options)
        finally:
            self.bench.log.touch()
            with self.bench.log.open("rb") as written, kept.open("ab") as file:
                shutil.copyfileobj(written, file)
