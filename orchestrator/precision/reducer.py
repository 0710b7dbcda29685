"""One model at one reduced precision: what must stay fp32, what else may, and the graph for a converter."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx_ir as ir

from orchestrator.errors import RepairRefused
from orchestrator.normalize.editor import Editor
from orchestrator.precision import halves, quantize, risks, search, study
from orchestrator.samples.generate import Sample
from orchestrator.store import disk
from orchestrator.verify.measures import Errors
from orchestrator.verify.reference import Runner

_PROBING_SAMPLES = 8  # enough to rank layers

# Gives what was stored under a name, or else computes and stores it. It must bear being JSON.
Memo = Callable[[str, Callable[[], Any]], Any]


@dataclass
class Reducer(ABC):
    model: ir.Model  # is left as it is
    form: str
    samples: Callable[[], Iterable[Sample]]
    tolerance: Errors
    folder: Path
    memo: Memo

    @property
    @abstractmethod
    def layers(self) -> list[str]:
        """The nodes that can be reduced or kept."""

    @abstractmethod
    def simulated(self, model: ir.Model, layers: Collection[str]) -> ir.Model:
        """A copy that onnxruntime runs with the roundings of these layers."""

    @abstractmethod
    def applied(self, kept: Collection[str]) -> ir.Model:
        """What the converter gets: `model` itself, if its own flags do all the work."""

    @property
    def at_risk(self) -> dict[str, str]:
        """The layers that are kept from the start, and why."""
        return {}

    def rungs(self) -> Iterator[dict[str, str]]:
        """Ever more layers to keep. Sensitivity is measured only if the first rung does not do."""
        yield self.at_risk
        groups = search.groups([layer for layer in self.layers if layer not in self.at_risk])
        topic = f"harms {self.form} {astuple(self.tolerance)}"
        harms = self.memo(topic, lambda: self._harms(groups))
        for kept in search.ladder(dict(zip(map(tuple, groups), harms, strict=True))):
            yield self.at_risk | dict.fromkeys(kept, "the answers are sensitive to it")

    @cached_property
    def ranges(self) -> dict[str, study.Range]:
        return dict(
            self.memo("ranges", lambda: study.measure_ranges(self._part, self.samples(), self.folder))
        )

    @cached_property
    def _part(self) -> ir.Model:
        return study.smooth_part(self.model)

    def _harms(self, groups: Sequence[Sequence[str]]) -> list[float]:
        """What each group alone does to the answers, on the samples that suffer most from all together."""
        exact = study.runner(self._part, disk.fresh(self.folder / "exact"))

        def rounded(layers: Collection[str]) -> Runner:
            return study.runner(self.simulated(self._part, layers), disk.fresh(self.folder / "rounded"))

        whole = rounded([layer for group in groups for layer in group])
        samples = heapq.nlargest(
            _PROBING_SAMPLES, self.samples(), lambda it: search.harm([exact(it)], [whole(it)], self.tolerance)
        )
        expected = list(map(exact, samples))
        return [search.harm(expected, map(rounded(group), samples), self.tolerance) for group in groups]


class Halver(Reducer):
    @property
    def rounds_arithmetic(self) -> bool:
        return self.form in ("typed-graph", "named-layers")

    @cached_property
    def layers(self) -> list[str]:
        nodes = halves.halvable(Editor(self.model))
        if self.form == "all-weights":
            return [study.key(node) for node in nodes if halves.has_parts(node)]
        return [study.key(node) for node in nodes if self.rounds_arithmetic or any(risks.stored_floats(node))]

    @cached_property
    def at_risk(self) -> dict[str, str]:
        if self.form == "all-weights":
            return {key: why for key, why in risks.in_weights(self.model).items() if key in self.layers}
        halvable = set(map(study.key, halves.halvable(Editor(self.model))))
        return {
            key: why for key, why in risks.in_arithmetic(self.model, self.ranges).items() if key in halvable
        }

    def simulated(self, model: ir.Model, layers: Collection[str]) -> ir.Model:
        halves.simulate(copy := model.clone(), layers, arithmetic=self.rounds_arithmetic)
        return copy

    def applied(self, kept: Collection[str]) -> ir.Model:
        model = self.model
        if self.form == "typed-graph":
            halves.retype(model := model.clone(), {*self.layers} - {*kept})
        elif self.form == "all-weights" and kept:
            halves.split_weights(model := model.clone(), kept)
        return model


class Quantizer(Reducer):
    @cached_property
    def layers(self) -> list[str]:
        return [study.key(node) for node in quantize.quantizable(self.model, self.ranges)]

    def simulated(self, model: ir.Model, layers: Collection[str]) -> ir.Model:
        return quantize.quantized(model, layers, self.ranges, self.form)

    def applied(self, kept: Collection[str]) -> ir.Model:
        if not self.layers:
            raise RepairRefused(
                "The model has no fp32 Conv, Gemm or MatMul with weights to quantize. Use fp32."
            )
        if not (layers := {*self.layers} - {*kept}):
            raise RepairRefused(
                "No layer can be int8 within the tolerance. Use fp16, or a wider `tolerance`."
            )
        return self.simulated(self.model, layers)
