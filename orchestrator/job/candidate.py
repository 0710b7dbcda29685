"""One way to try a job: the original model, repaired to meet some limits, and the converter's options."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import onnx_ir as ir

from orchestrator.backends.base import Artifact
from orchestrator.backends.tensorflow.graph import FrozenGraph
from orchestrator.errors import ModelError, RepairRefused
from orchestrator.graph import files, ports
from orchestrator.job.baseline import Baseline
from orchestrator.job.repaired import once
from orchestrator.limits import Limits
from orchestrator.manifest import Binding, Reduction
from orchestrator.normalize import checking
from orchestrator.normalize.pipeline import repair
from orchestrator.recipe import Precision, Shape, Tolerance
from orchestrator.samples.generate import Sample
from orchestrator.samples.specs import InputSpec
from orchestrator.verify.bindings import from_artifact, to_artifact
from orchestrator.verify.compare import Comparison
from orchestrator.verify.reference import Runner

# These change what the file says about shapes, and no node or weight.
_DECLARING = {"pin-shapes", "stale-shapes"}


@dataclass(frozen=True)
class Approach:
    limits: Limits
    options: Any
    changed_options: tuple[str, ...] = ()  # in words, for the manifest
    rung: int = 0  # how many layers stay in fp32, as a step in `Reducer.rungs`
    in_fp32: bool = False  # whatever the target asks for: a control, which is never the result


@dataclass
class Candidate:
    model: ir.Model
    baseline: Baseline  # less the samples that a pinned batch cannot take
    repairs: list[str]
    names: dict[str, str]  # the inputs and outputs that were renamed, from the original's name
    tensorflow: FrozenGraph | None = None  # what is converted, where `model` only stands for it
    precision: Precision = "fp32"
    reduction: Reduction | None = None
    kept: Sequence[ir.Node] = ()  # those that stay in fp32, in the graph as it was before it was reduced
    rung: int = 0

    @property
    def inputs(self) -> list[InputSpec]:
        """What the recipe says of each input, under the repaired model's names and types."""
        dtypes = {port.name: port.dtype for port in ports.inputs(self.model)}
        named = ((self.names.get(spec.name, spec.name), spec) for spec in self.baseline.inputs)
        return [replace(spec, name=name, dtype=dtypes[name]) for name, spec in named if name in dtypes]

    def samples(self) -> Iterator[Sample]:
        """The baseline's samples, under the repaired model's names and types."""
        return self._fed(self.baseline.samples)

    def calibration(self) -> Iterator[Sample]:
        return self._fed(self.baseline.for_tuning().samples)

    def check(self, saved: Path) -> None:
        """Refuse repairs that change the answers, before any converter sees them."""
        names = list(dict.fromkeys(line.partition(":")[0] for line in self.repairs))
        if _DECLARING.issuperset(names):
            return
        baseline = self.baseline
        comparison = None if baseline.unrunnable else self.compare(saved)
        has_plugin = any(head.candidates for head in baseline.heads)
        if comparison is None or (has_plugin and comparison.verdict == "unsettled"):
            # What goes into each custom operator, and what is made of its results, can be compared all the same.
            shapes, frozen = _pins(baseline, files.load(baseline.model))
            comparison = checking.check(
                baseline.model, saved, inputs=baseline.given, names=self.names, shapes=shapes, frozen=frozen
            )
        if comparison.verdict == "mismatch":
            raise RepairRefused(
                f"The repairs ({', '.join(names)}) would change the model's answers: {comparison.reason}"
            )

    def bind(self, artifact: Artifact) -> Artifact:
        """The artifact, with bindings that start from the original model rather than the repaired one."""
        inputs, outputs = self._from_original(artifact.inputs), self._from_original(artifact.outputs)
        return replace(artifact, inputs=inputs, outputs=outputs)

    def compare(
        self, saved: Path, precision: Precision = "fp32", tolerance: Tolerance | None = None
    ) -> Comparison:
        """Judge a graph that has this one's inputs and outputs."""
        outputs = self._bindings(ports.outputs(self.model))
        try:
            run = Runner(saved, "the repaired model")
            pairs = zip(self.samples(), self.baseline.answers, strict=True)
            answers = (from_artifact(run(sample), outputs, truth) for sample, truth in pairs)
            return self.baseline.judge(answers, precision, tolerance=tolerance)
        except ModelError as error:
            return Comparison("mismatch", str(error))

    def _fed(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        inputs = self._bindings(ports.inputs(self.model))
        return (to_artifact(sample, inputs) for sample in samples)

    def _bindings(self, side: list[ports.Port]) -> list[Binding]:
        return self._from_original([Binding.unchanged(port.name, port.dtype, port.shape) for port in side])

    def _from_original(self, bindings: list[Binding]) -> list[Binding]:
        dtypes = {spec.name: spec.dtype for spec in self.baseline.inputs}
        dtypes |= {port.name: port.dtype for port in self.baseline.outputs}
        originals = {self.names.get(name, name): name for name in dtypes}
        # Weights that the model lists as inputs are no concern of the caller's.
        named = ((originals[binding.name], binding) for binding in bindings if binding.name in originals)
        return [binding.model_copy(update={"name": name, "dtype": dtypes[name]}) for name, binding in named]


def prepare(baseline: Baseline, limits: Limits) -> Candidate:
    """Repair a fresh copy of the original."""
    if limits.static_shapes:
        baseline = baseline.with_batch_of_one()
        if dynamic := [spec.name for spec in baseline.inputs if spec.profile]:
            raise RepairRefused(
                f"This toolchain needs fixed shapes, so '{dynamic[0]}' cannot stay dynamic. Give it one shape."
            )
    if baseline.graph and baseline.converts_as_it_is(limits):
        return _as_it_is(baseline, baseline.graph)
    baseline = baseline.as_onnx()
    model = files.load(baseline.model)
    shapes, frozen = _pins(baseline, model)
    make = partial(repair, model, limits, shapes=shapes, frozen=frozen)
    repaired = once(baseline.folder, [asdict(limits), shapes], make) if baseline.is_shared else make()
    return Candidate(repaired.model, baseline, [*baseline.steps, *repaired.repairs], repaired.names)


def _pins(baseline: Baseline, model: ir.Model) -> tuple[dict[str, Shape], Sample]:
    """The shapes to pin in the original model, and the inputs to freeze."""
    declared = {port.name: port for port in ports.inputs(model)}
    shapes = {
        spec.name: spec.shape
        for spec in baseline.inputs
        if not (spec.profile or declared[spec.name].is_static)
    }
    frozen = {spec.name: next(iter(baseline.samples))[spec.name] for spec in baseline.inputs if spec.frozen}
    return shapes, frozen


def _as_it_is(baseline: Baseline, graph: FrozenGraph) -> Candidate:
    interface = files.load(baseline.model)
    for value, spec in zip(interface.graph.inputs, baseline.inputs, strict=True):
        value.shape = value.shape if spec.profile else ir.Shape(spec.shape)
    return Candidate(interface, baseline, [], {}, graph)
