"""Cutting a graph into pieces that can be converted and judged like whole models."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import onnx_ir as ir

from orchestrator.errors import ModelError
from orchestrator.graph import files, ports
from orchestrator.job.baseline import Baseline
from orchestrator.job.candidate import Candidate
from orchestrator.normalize.facts import Facts
from orchestrator.normalize.nodes import is_op, subgraphs
from orchestrator.samples.generate import Sample
from orchestrator.samples.specs import InputSpec
from orchestrator.store import disk
from orchestrator.verify.reference import Runner

_SAMPLES = 4


class Pieces:
    """`steps` are the nodes that compute on the inputs' values, in order. The rest is brought along as needed."""

    def __init__(self, candidate: Candidate, folder: Path) -> None:
        self._model, self._baseline, self._folder = candidate.model, candidate.baseline, folder
        self.facts = Facts(self._model)
        graph = self._model.graph
        self._fed = [value for value in graph.inputs if value.name not in graph.initializers]
        self._live = set(self._fed)  # these change with the inputs' values...
        self._dependent = set(self._fed)  # ...and these with their values or shapes
        self.steps: list[ir.Node] = []
        for node in graph:
            if not self._dependent.isdisjoint(_reads(node)):
                self._dependent.update(node.outputs)
            if not self._live.isdisjoint(_reads(node)) and not is_op(node, "Shape", "Size"):
                self._live.update(node.outputs)
                self.steps.append(node)
        self._last_read = {value: n for n, node in enumerate(self.steps) for value in _reads(node)}
        self._last_read |= dict.fromkeys(graph.outputs, len(self.steps))
        samples = list(itertools.islice(candidate.samples(), _SAMPLES))
        self._samples = [sample for sample in samples if _shapes(sample) == _shapes(samples[0])]

    def widths(self) -> list[int]:
        changes = [0] * (len(self.steps) + 2)
        for number, node in enumerate(self.steps):
            for value in filter(self._last_read.__contains__, node.outputs):
                changes[number + 1] += 1
                changes[self._last_read[value] + 1] -= 1
        return list(itertools.accumulate(changes))[: len(self.steps)]

    def ancestry(self, last: ir.Node) -> list[ir.Node]:
        """The steps that lead to `last`, and `last` itself."""
        wanted, found = set(last.outputs), []
        for node in reversed(self.steps):
            if not wanted.isdisjoint(node.outputs):
                wanted.update(_reads(node))
                found.append(node)
        return found[::-1]

    def prefix(self, length: int) -> Baseline:
        """Only what crosses the cut is an output: exposing more would change what a converter fuses."""
        nodes = self.steps[:length]
        made = (value for node in nodes for value in node.outputs)
        return self._cut(nodes, [value for value in made if self._last_read.get(value, -1) >= length])

    def group(self, nodes: Sequence[ir.Node]) -> Baseline:
        read = {value for node in nodes for value in _reads(node)}
        made = (value for node in nodes for value in node.outputs)
        return self._cut(nodes, [value for value in made if value in self._last_read and value not in read])

    def _cut(self, nodes: Sequence[ir.Node], outputs: list[ir.Value]) -> Baseline:
        """The piece as a model of its own, fed with the values that the reference computes for its inputs."""
        made = {value for node in nodes for value in node.outputs}
        read = dict.fromkeys(value for node in nodes for value in _reads(node))
        inputs = [value for value in read if value in self._dependent and value not in made]
        samples = self._values_of(inputs)
        folder = disk.fresh(self._folder / "piece")
        piece = self._extract(inputs, outputs)
        _describe(piece.graph.inputs, samples[0])
        files.save(piece, folder / "piece.onnx")
        answers = list(map(Runner(folder / "piece.onnx"), samples))
        _describe(piece.graph.outputs, answers[0])
        files.save(piece, folder / "piece.onnx")
        # A size that is computed from a shape is a constant to the converter, as it was in the whole.
        specs = [
            InputSpec(port.name, port.dtype, samples[0][port.name].shape, frozen=value not in self._live)
            for port, value in zip(ports.inputs(piece), inputs, strict=True)
        ]
        baseline = Baseline(
            folder / "piece.onnx", folder, specs, ports.outputs(piece), self._baseline.precision
        )
        baseline.samples.extend(samples)
        baseline.answers.extend(answers)
        return replace(baseline, chosen=list(range(len(samples))))

    def _values_of(self, values: list[ir.Value]) -> list[Sample]:
        known = self._samples
        if inner := [value for value in values if value not in self._fed]:
            path = disk.fresh(self._folder / "front") / "front.onnx"
            files.save(self._extract(self._fed, inner), path)
            run = Runner(path)
            known = [sample | run(sample) for sample in known]
        names = [str(value.name) for value in values]
        alike = (sample for sample in known if _shapes(sample) == _shapes(known[0]))
        return [{name: sample[name] for name in names} for sample in alike]

    def _extract(self, inputs: list[ir.Value], outputs: list[ir.Value]) -> ir.Model:
        graph = ir.convenience.extract(self._model.graph, inputs, outputs)
        functions = list(self._model.functions.values())
        return ir.Model(graph, ir_version=max(4, self._model.ir_version), functions=functions)


def _reads(node: ir.Node) -> Iterator[ir.Value]:
    for reader in (node, *(inner for body in subgraphs(node) for inner in body.all_nodes())):
        yield from filter(None, reader.inputs)


def _shapes(sample: Sample) -> list[tuple[int, ...]]:
    return [getattr(array, "shape", ()) for array in sample.values()]


def _describe(values: Sequence[ir.Value], arrays: Sample) -> None:
    for value in values:
        array = arrays[str(value.name)]
        if isinstance(array, list):
            raise ModelError(f"'{value.name}' is a sequence, which cannot cross a cut")
        value.type, value.shape = ir.TensorType(ir.DataType.from_numpy(array.dtype)), ir.Shape(array.shape)
