"""A TensorFlow source: described, run, frozen and taken to ONNX in TensorFlow's own toolchain."""

import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.backends import tensorflow
from orchestrator.backends.base import Step
from orchestrator.backends.tensorflow.graph import (
    BOXES,
    CLASSES,
    COUNT,
    DETECTIONS,
    SCORES,
    FrozenGraph,
    Pipeline,
)
from orchestrator.diagnosis import StepFailed
from orchestrator.errors import ModelError
from orchestrator.executors.session import Ran
from orchestrator.job import sessions
from orchestrator.job.order import Order
from orchestrator.recipe import Input
from orchestrator.samples.folder import SampleFolder
from orchestrator.samples.generate import Sample
from orchestrator.samples.specs import InputSpec
from orchestrator.store import disk
from orchestrator.verify.detections import Head

OPSET = 17
LOG = "logs/tensorflow.log"


@dataclass
class TensorFlow:
    order: Order

    @cached_property
    def interface(self) -> ir.Model:
        """The model as one opaque ONNX node, so that its inputs and outputs are handled like any others."""
        with self._step("read") as step:
            step.script("describe.py", self._settings)
            inputs, outputs = ([_value(*port) for port in side] for side in step.reply())
        node = ir.Node("tensorflow", "Graph", [], outputs=outputs)
        graph = ir.Graph(
            inputs, outputs, nodes=[node], opset_imports={"": OPSET, "tensorflow": 1}, name="model"
        )
        return ir.Model(graph, ir_version=8)

    @property
    def is_detector(self) -> bool:
        return set(DETECTIONS) <= {value.name for value in self.interface.graph.outputs}

    @cached_property
    def pipeline(self) -> Pipeline | None:
        path = self.order.fingerprint.pipeline
        return Pipeline(path.read_text("utf-8", "replace")) if path and self.is_detector else None

    def inputs(self) -> dict[str, Input]:
        """The recipe's, which may write `image:0` for `image`, and the size that a detector's pipeline gives."""
        inputs = {name.removesuffix(":0"): given for name, given in self.order.job.recipe.inputs.items()}
        if self.pipeline and (size := self.pipeline.fixed_size):
            name = str(self.interface.graph.inputs[0].name)
            given = inputs.get(name, Input())
            inputs[name] = given.model_copy(update={"shape": given.shape or (1, *size, 3)})
        return inputs

    def heads(self) -> list[Head]:
        pipeline = self.pipeline or Pipeline("")
        limits = (
            pipeline.number("batch_non_max_suppression", f"{key}_threshold") for key in ("score", "iou")
        )
        return [Head(BOXES, SCORES, CLASSES, COUNT, next(limits), next(limits))] if self.is_detector else []

    def run(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        with self._step("run") as step:
            if len(SampleFolder(step.folder / "samples").extend(samples)):
                step.script("infer.py", self._settings)
                yield from SampleFolder(step.folder / "answers")

    def freeze(self, inputs: Sequence[InputSpec], sample: Sample, folder: Path) -> FrozenGraph:
        """One graph for every converter, whichever form the model came in."""
        shapes = {spec.name: _shape(spec) for spec in inputs if not spec.frozen}
        with self._step("freeze") as step:
            SampleFolder(step.folder / "samples").put(0, {s.name: sample[s.name] for s in inputs if s.frozen})
            step.script("freeze.py", {**self._settings, "shapes": shapes, "whole": bool(self.pipeline)})
            for name in ("graph.pb", "whole.pb") if self.pipeline else ("graph.pb",):
                disk.copy(step.folder / name, folder / name)
            found = step.reply()
        return FrozenGraph(folder / "graph.pb", pipeline=self.pipeline, whole=folder / "whole.pb", **found)

    def to_onnx(self, graph: FrozenGraph, path: Path) -> str:
        """Returns what was done, in words."""
        with self._step("convert to ONNX") as step:
            disk.copy(graph.path, step.folder / "graph.pb")
            step.script("to_onnx.py", {"inputs": graph.inputs, "outputs": graph.outputs, "opset": OPSET})
            disk.copy(step.folder / "model.onnx", path)
            return f"tf2onnx: version {step.reply()} took the graph to ONNX opset {OPSET}"

    @property
    def _settings(self) -> dict[str, Any]:
        source = self.order.job.recipe.source
        return {
            "saved_model": self.order.fingerprint.is_saved_model,
            "outputs": source.outputs,
            "signature": source.signature,
            "detections": DETECTIONS,
            "per_detection": ["detection_masks", "detection_keypoints"],
        }

    @contextmanager
    def _step(self, task: str) -> Iterator[Step]:
        """A fresh folder in the toolchain, with a copy of the model in `source/`."""
        order, found = self.order, self.order.fingerprint
        assert order.reference
        session = sessions.warm(order, order.reference)
        folder = disk.fresh(session.workspace / "reference")
        disk.copy(found.model, folder / "source" / tensorflow.SAVED_MODEL)
        for name in found.origin.weights:
            disk.copy(found.model.parent / name, folder / "source" / name)

        def execute(argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> Ran:
            ran = session.run(argv, folder, folder / "log", order.job.target.timeout_s, env)
            self._keep_log((folder / "log").read_bytes())
            return ran

        try:
            yield Step(tensorflow.BACKEND, order.reference.toolchain, "fp32", None, folder, {}, execute)
        except StepFailed as failure:
            message = f"TensorFlow cannot {task} {found.origin.uri}: {str(failure).removesuffix('.')}."
            raise ModelError(message) from None
        finally:
            shutil.rmtree(folder)

    def _keep_log(self, text: bytes) -> None:
        (self.order.result / LOG).parent.mkdir(parents=True, exist_ok=True)
        with (self.order.result / LOG).open("ab") as file:
            file.write(text)
        if LOG not in self.order.manifest.records:
            self.order.manifest.records.append(LOG)


def with_inputs(interface: ir.Model, names: Collection[str]) -> ir.Model:
    for value in [value for value in interface.graph.inputs if value.name not in names]:
        interface.graph.inputs.remove(value)
    return interface


def _value(name: str, dtype: str, shape: list[int | None] | None) -> ir.Value:
    kind = ir.TensorType(ir.DataType.from_numpy(np.dtype(dtype)))
    return ir.Value(name=name, type=kind, shape=None if shape is None else ir.Shape(shape))


def _shape(spec: InputSpec) -> Sequence[int | None]:
    if not spec.profile:
        return spec.shape
    return [
        low if low == high else None for low, high in zip(spec.profile.min, spec.profile.max, strict=True)
    ]
