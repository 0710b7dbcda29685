"""From a failed attempt to the nodes at fault, and on to limits under which the converter gets them right."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import partial

import onnx_ir as ir

from orchestrator import diagnosis
from orchestrator.diagnosis import Finding
from orchestrator.errors import ModelError, RepairRefused
from orchestrator.job.attempt import Outcome
from orchestrator.job.baseline import Baseline
from orchestrator.job.budget import OutOfBudget, Spending
from orchestrator.job.candidate import Approach, Candidate
from orchestrator.job.localize.bisect import Verdict, first_failing, shortest_tail
from orchestrator.job.localize.pieces import Pieces
from orchestrator.job.trial import Trials
from orchestrator.limits import Limits, Rewrite
from orchestrator.normalize import variants
from orchestrator.normalize.cures import OLDEST_OPSET, with_repairs
from orchestrator.normalize.nodes import label
from orchestrator.normalize.pipeline import REPAIRS

_SUSPECTS = 4  # kinds of node in a group that are rewritten, from its end


@dataclass
class Fault:
    """The smallest piece found that fails, and what became of it."""

    nodes: Sequence[ir.Node]
    piece: Baseline
    limits: Limits  # under which it failed
    failure: Finding
    probes: int
    tried: list[str] = field(default_factory=list)
    cure: str | None = None

    @property
    def finding(self) -> Finding:
        nodes = [
            *map(label, self.nodes[:3]),
            *["..."] * (len(self.nodes) > 4),
            *map(label, self.nodes[3:][-1:]),
        ]
        shapes = [str(list(spec.shape)) for spec in self.piece.inputs]
        results = [str(list(port.shape or ())) for port in self.piece.outputs]
        message = f"bisection narrows the fault to {', '.join(nodes)}, from {', '.join(shapes)} to {', '.join(results)}"
        tried = f"tried in vain: {', '.join(self.tried)}" if self.tried else "no other form of it is known"
        outcome = f"it converts after {self.cure}" if self.cure else tried
        return Finding("localized", "error", f"{message}; {outcome}", subject=self.nodes[-1].op_type)


def is_alike(one: Finding, other: Finding) -> bool:
    """Whether two failures look like one fault. Sizes and numbers change with the cut, the words do not."""
    if one.code != other.code or one.code != diagnosis.UNEXPLAINED:
        return (one.code, one.subject) == (other.code, other.subject)
    first, second = (re.sub(r"[\d.,\[\]() ]+", " ", finding.message) for finding in (one, other))
    crashes = ["crashed" in words.partition(":")[0] for words in (first, second)]
    return all(crashes) or SequenceMatcher(None, first, second).ratio() > 0.75


class Search:
    def __init__(self, trials: Trials, spending: Spending, candidate: Candidate, failed: Approach) -> None:
        self._trials, self._spending, self._failed = trials, spending, failed
        self._opset = candidate.model.opset_imports.get("", OLDEST_OPSET)
        # A folder of its own, since a search waits, with its piece, while those of later attempts run.
        self._pieces = Pieces(candidate, trials.bench.order.folder / "pieces" / str(spending.attempts))
        # The pieces come from a graph that has had its rewrites.
        self._limits = replace(failed.limits, rewrites=())
        self._failures: dict[ir.Node, Finding] = {}

    def localize(self, failure: Finding) -> Fault | None:
        """None if no piece shows the failure, as when it comes of an open dimension."""
        pieces, probes_before = self._pieces, self._spending.probes
        if not pieces.steps:
            return None

        def prefix_fails(length: int) -> Verdict:
            found = self._probe(partial(pieces.prefix, length))
            if isinstance(found, Finding):
                self._failures[pieces.steps[length - 1]] = found
            return self._verdict(found, failure)

        length = first_failing(pieces.widths(), prefix_fails)
        last = pieces.steps[length - 1]
        failure = self._failures.get(last, failure)
        for line in dict.fromkeys(map(tuple, (pieces.ancestry(last), pieces.steps[:length]))):
            size = shortest_tail(len(line), partial(self._tail_fails, line, failure))
            if size is not None:
                probes = self._spending.probes - probes_before
                return Fault(line[-size:], pieces.group(line[-size:]), self._limits, failure, probes)
        return None

    def mend(self, fault: Fault) -> Iterator[Approach]:
        """Approaches to the whole model, each of which has just worked on the failing piece."""
        seen: set[str] = set()
        self._trials.prepare(fault.piece, replace(self._failed, limits=self._limits), seen)
        for name, change in self._changes(fault.nodes):
            try:
                outcome = self._try(fault.piece, change(self._limits), seen)
            except OutOfBudget:
                return
            if outcome and outcome.artifact:
                fault.cure = name
                yield replace(self._failed, limits=change(self._failed.limits))
                fault.cure = None
            if outcome:
                fault.tried.append(name)

    def _changes(self, nodes: Sequence[ir.Node]) -> Iterator[tuple[str, Callable[[Limits], Limits]]]:
        """Those that leave the piece as it is cost no probe."""
        suspects = list({variants.kind_of(node, self._pieces.facts): node for node in nodes[::-1]}.items())
        for name in REPAIRS:
            if name != "simplify":
                yield name, partial(_with_repair, name)
        for form in variants.FORMS:
            for kind, node in suspects[:_SUSPECTS]:
                beside = {
                    other.op_type for other in (*node.predecessors(), *node.successors()) if other in nodes
                }
                yield (
                    f"{form} for {node.op_type}",
                    partial(_with_rewrite, Rewrite(form, kind, tuple(sorted(beside)))),
                )
        for op_type in dict.fromkeys(node.op_type for _, node in suspects[:_SUSPECTS]):
            yield f"decomposing {op_type}", partial(_without_op, op_type)
        for opset in (13, OLDEST_OPSET):
            if opset < self._opset:
                yield f"opset {opset}", partial(replace, max_opset=opset)
        if self._opset < 13 <= (self._limits.max_opset or 13):
            yield "opset 13", partial(replace, min_opset=13)
        yield "simplify", partial(_with_repair, "simplify")

    def _tail_fails(self, line: Sequence[ir.Node], failure: Finding, size: int) -> Verdict:
        return self._verdict(self._probe(partial(self._pieces.group, line[-size:])), failure)

    def _probe(self, cut: Callable[[], Baseline]) -> Finding | bool:
        """How the piece fails; or True if it converts well, and False if it cannot be put to the test."""
        try:
            outcome = self._try(cut(), self._limits, set())
        except (ModelError, ValueError):  # no model can be made of this cut
            return False
        return outcome is not None and (True if outcome.artifact else outcome.findings[0])

    def _verdict(self, found: Finding | bool, failure: Finding) -> Verdict:
        if not isinstance(found, Finding):
            return False if found else None
        if is_alike(found, failure):
            return True
        # A wrong answer is another fault's turn, while the search is for a refusal.
        return False if found.code == diagnosis.WRONG_ANSWER else None

    def _try(self, piece: Baseline, limits: Limits, seen: set[str]) -> Outcome | None:
        approach = replace(self._failed, limits=limits)
        try:
            candidate = self._trials.prepare(piece, approach, seen)
        except RepairRefused:
            return None
        if candidate is None:
            return None
        self._spending.start_probe()
        return self._trials.run(candidate, approach, "logs/bisection.log")


def _with_repair(name: str, limits: Limits) -> Limits:
    return with_repairs(limits, name)


def _with_rewrite(rewrite: Rewrite, limits: Limits) -> Limits:
    return replace(limits, rewrites=(*limits.rewrites, rewrite))


def _without_op(op_type: str, limits: Limits) -> Limits:
    return replace(limits, lacks_ops=(*limits.lacks_ops, op_type))
