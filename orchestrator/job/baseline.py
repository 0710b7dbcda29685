"""The samples that a job is judged on, and the original model's answers to them."""

import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from orchestrator import backends
from orchestrator.backends.tensorflow.graph import FrozenGraph
from orchestrator.errors import ModelError, RepairRefused, UsageError
from orchestrator.graph import files, ports
from orchestrator.job.order import Order
from orchestrator.job.tensorflow import TensorFlow, with_inputs
from orchestrator.limits import Limits
from orchestrator.recipe import Input, Precision, Task, Tolerance
from orchestrator.samples import real
from orchestrator.samples.folder import SampleFolder
from orchestrator.samples.generate import Sample, generate
from orchestrator.samples.specs import InputSpec, resolve, with_image
from orchestrator.store import digests, disk
from orchestrator.verify import plugins, tasks
from orchestrator.verify.compare import ROUNDING, Answers, Comparison, compare, tolerance_for
from orchestrator.verify.detections import Head, compare_detections
from orchestrator.verify.heads import Suppression
from orchestrator.verify.reference import Runner, nudged_answers, nudger, own_precision

REAL_SAMPLES = 32
INT8_SAMPLES = 200  # half calibrate, and half verify
_FEWEST_INT8_SAMPLES = 4
_ROUND = 4  # generated samples; a round covers min, opt and max
_ROUNDS = 3
_COARSER: tuple[Precision, ...] = ("fp32", "fp16", "int8")

Run = Callable[[Iterable[Sample]], Iterator[Sample]]


@dataclass
class Baseline:
    model: Path
    folder: Path
    inputs: list[InputSpec]
    outputs: list[ports.Port]
    precision: str  # the model's own
    unrunnable: str | None = None  # why there are no answers
    notes: list[str] = field(default_factory=list)
    chosen: list[int] = field(default_factory=list)  # the samples in use
    doubled: list[int] = field(default_factory=list)  # those that try an open batch with two
    inputs_vary: bool = True
    calibrating: list[int] = field(default_factory=list)  # for int8: real samples that are never chosen
    task: Task | None = None
    heads: list[Head] = field(default_factory=list)  # detections, which are compared by matching
    given: dict[str, Input] = field(default_factory=dict)  # the recipe's own words on the inputs
    is_shared: bool = False  # whether other targets will use it
    # For a TensorFlow source, until `as_onnx`. `model` then has only its inputs and outputs.
    graph: FrozenGraph | None = None
    tensorflow: TensorFlow | None = None  # belongs to one job, and is not stored
    steps: list[str] = field(default_factory=list)  # how the source became `model`

    @property
    def samples(self) -> SampleFolder:
        return SampleFolder(self.folder / "samples", self.chosen)

    @property
    def answers(self) -> SampleFolder:
        return SampleFolder(self.folder / "answers", self.chosen)

    @property
    def has_open_batch(self) -> bool:
        return any(spec.open_batch for spec in self.inputs)

    def for_tuning(self) -> "Baseline":
        """With the samples that a precision may be fitted to."""
        return replace(self, chosen=self.calibrating or self.chosen)

    def with_batch_of_one(self) -> "Baseline":
        inputs = [spec.with_batch_of_one() for spec in self.inputs]
        chosen = [number for number in self.chosen if number not in self.doubled]
        return replace(self, inputs=inputs, chosen=chosen, doubled=[])

    def converts_as_it_is(self, limits: Limits) -> bool:
        """Whether the converter gets the TensorFlow graph. Repairs need ONNX, so further limits mean that."""
        assert self.tensorflow and self.graph
        job = self.tensorflow.order.job
        if job.target.precision == "int8":
            return False
        # A detector's interface depends on the route, so that is never changed unasked.
        stays = limits == job.toolchain.limits or self.graph.pipeline is not None
        return stays and backends.get(job.toolchain.backend).reads_tensorflow(job.options)

    def as_onnx(self) -> "Baseline":
        """With the ONNX form of a TensorFlow source as its model. The answers stay TensorFlow's."""
        if not (self.tensorflow and self.graph):
            return self
        path, done = self.folder / "tf2onnx.onnx", self.folder / "tf2onnx.txt"
        with disk.locked(self.folder):
            if not done.exists():
                try:
                    done.write_text(self.tensorflow.to_onnx(self.graph, path))
                except ModelError as error:
                    raise RepairRefused(str(error)) from None
        return replace(self, model=path, graph=None, steps=[done.read_text()])

    def judge(
        self, answers: Answers, *precisions: Precision, tolerance: Tolerance | None = None
    ) -> Comparison:
        """Compare answers that were computed at the coarsest of these precisions."""
        if self.task is None:
            return self._compare(answers, precisions, tolerance)
        score = tasks.Score(self.task)
        return score.added_to(self._compare(score.watch(self.answers, answers), precisions, tolerance))

    def _compare(
        self, answers: Answers, precisions: Sequence[Precision], tolerance: Tolerance | None
    ) -> Comparison:
        # A quantized model is held to fp32, widened by what its own flipped roundings do.
        own = "fp16" if self.precision == "fp16" else "fp32"
        precision = max(own, *precisions, "fp32", key=_COARSER.index)
        allowed = tolerance_for(precision, tolerance)
        by_element = partial(compare, tolerance=allowed, nudged=self._nudged, inputs_vary=self.inputs_vary)
        if not self.heads:
            return by_element(self.answers, answers)
        if self.precision == "int8":  # nothing widens the tolerance of a match
            allowed = tolerance_for("int8", tolerance)
        return compare_detections(
            self.answers, answers, self.heads, allowed, by_element, inputs_vary=self.inputs_vary
        )

    def _nudged(self) -> SampleFolder:
        folder = self.folder / f"nudged-{digests.of_data([self.model.name, self.chosen])}"
        with disk.locked(self.folder):
            if len(SampleFolder(folder)) < len(self.chosen):
                step = ROUNDING[self.precision]
                if self.tensorflow and self.graph:  # its weights are out of reach
                    nudge = nudger(step)
                    answers = self.tensorflow.run(
                        {name: nudge(sample[name]) for name in sample} for sample in self.samples
                    )
                else:
                    answers = nudged_answers(self.model, self.samples, step)
                SampleFolder(disk.fresh(folder)).extend(answers)
        return SampleFolder(folder)


def obtain(order: Order) -> Baseline:
    """Made by the first of a recipe's targets to ask, and shared with the rest."""
    folder = order.shared / order.fingerprint.baseline
    folder.mkdir(parents=True, exist_ok=True)
    make = _from_tensorflow if order.reference else _from_onnx
    with disk.locked(folder):
        if not (folder / "baseline").exists():
            (folder / "baseline").write_bytes(pickle.dumps(make(order, disk.fresh(folder / "data"))))
        baseline: Baseline = pickle.loads((folder / "baseline").read_bytes())
    baseline.is_shared = len(order.job.recipe.targets) > 1
    baseline.tensorflow = TensorFlow(order) if order.reference else None
    return baseline


def _from_onnx(order: Order, folder: Path) -> Baseline:
    path = order.fingerprint.model
    model = files.load(path)
    inputs = with_image(resolve(model, order.job.recipe.inputs), order.job.recipe.preprocess)
    baseline = Baseline(path, folder, inputs, ports.outputs(model), own_precision(model))
    baseline.given = order.job.recipe.inputs
    baseline.heads = list(plugins.heads(model))
    suppression = Suppression.of(model)
    del model
    try:
        run = Runner(path, candidates=True)
    except ModelError as error:
        baseline.unrunnable = str(error)
        run = None
    if run and suppression.outputs:
        with suppress(ModelError):  # it may take real samples only
            baseline.heads += suppression.heads(run(next(generate(inputs))))
    return _with_answers(baseline, order, partial(map, run) if run else None)


def _from_tensorflow(order: Order, folder: Path) -> Baseline:
    tensorflow = TensorFlow(order)
    interface = tensorflow.interface
    inputs = with_image(resolve(interface, tensorflow.inputs()), order.job.recipe.preprocess)
    halves = any(value.dtype == "float16" for value in ports.inputs(interface) + ports.outputs(interface))
    baseline = Baseline(
        folder / "interface.onnx", folder, inputs, ports.outputs(interface), "fp16" if halves else "fp32"
    )
    baseline.heads = tensorflow.heads()
    baseline = _with_answers(baseline, order, tensorflow.run)
    graph = baseline.graph = tensorflow.freeze(baseline.inputs, next(iter(baseline.samples)), folder)
    baseline.notes += [f"'{spec.name}' was frozen." for spec in baseline.inputs if spec.frozen]
    baseline.inputs = [spec for spec in baseline.inputs if spec.name in graph.inputs]
    files.save(with_inputs(interface, graph.inputs), baseline.model)
    return baseline


def _with_answers(baseline: Baseline, order: Order, run: Run | None) -> Baseline:
    if run and baseline.has_open_batch and not _takes_two(run, baseline.inputs):
        baseline = baseline.with_batch_of_one()
        baseline.notes.append("The open batch became 1, because the model itself runs with no other.")
    calibrates = order.job.target.precision == "int8"
    if order.fingerprint.samples:
        _record_real(baseline, run, order.fingerprint.samples, calibrates)
    else:
        _record_generated(baseline, run)
    if run and (task := order.job.recipe.task):
        baseline.task = None if task.kind == "none" else tasks.settle(task, baseline.answers[0])
    elif run and calibrates:
        baseline.task = tasks.presumed(baseline.samples[0], baseline.answers[0])
    return baseline


def _record_real(baseline: Baseline, run: Run | None, paths: Sequence[Path], calibrates: bool) -> None:
    reader = real.Reader(paths, baseline.inputs, INT8_SAMPLES if calibrates else REAL_SAMPLES)
    _record(baseline, run, reader)
    count = len(baseline.chosen)
    _record(baseline, run, real.stretched(list(itertools.islice(baseline.samples, 2)), baseline.inputs))
    if skipped := reader.unreadable:
        more = f", and {len(skipped) - 1} more" if skipped[1:] else ""
        baseline.notes.append(f"Left out, as no whole image: {skipped[0].name}{more}.")
    if calibrates:
        if count < _FEWEST_INT8_SAMPLES:
            raise UsageError(
                f"int8 needs at least {_FEWEST_INT8_SAMPLES} different samples, and `samples` has {count}. "
                f"Half calibrate and half verify: {INT8_SAMPLES} are best."
            )
        baseline.calibrating = calibrating_numbers(count)
        baseline.chosen = [number for number in baseline.chosen if number not in baseline.calibrating]


def calibrating_numbers(count: int) -> list[int]:
    """A sample that was stretched to another shape is made of the first two, so those verify."""
    return [number for number in range(count) if number % 4 > 1]


def _takes_two(run: Run, inputs: Sequence[InputSpec]) -> bool:
    try:
        list(run(itertools.islice(generate(inputs), _ROUND - 1, _ROUND)))
    except ModelError:
        return False
    return True


def _record_generated(baseline: Baseline, run: Run | None) -> None:
    """More rounds follow only while some output has not stirred, or the model finds no sample to its taste."""
    samples = generate(baseline.inputs)
    clean: list[int] = []
    for _ in range(_ROUNDS):
        try:
            clean += _record(baseline, run, itertools.islice(samples, _ROUND))
        except ModelError as error:
            raise ModelError(
                f"{error} The samples were generated: check the inputs' shapes, give them a `range` or a "
                "`value`, or name real `samples`."
            ) from None
        # Runtimes differ in what they make of a NaN, so samples that lead to one are used only as a last resort.
        every_shape = not any(spec.profile for spec in baseline.inputs) or {n % _ROUND for n in clean} >= {
            2,
            3,
        }
        usable = replace(baseline, chosen=clean) if len(clean) > 1 and every_shape else None
        if run is None or (usable and all(error.decisive for error in usable.judge(usable.answers).errors)):
            break
    if usable:
        baseline.chosen = clean


def _record(baseline: Baseline, run: Run | None, samples: Iterable[Sample]) -> list[int]:
    """Add samples with their answers. Returns the numbers of those that led to no NaN."""
    clean = []
    first = len(baseline.chosen)
    for number, sample in enumerate(samples, first):
        baseline.samples.put(number, sample)
        baseline.chosen.append(number)
        if any(spec.open_batch and len(sample[spec.name]) > 1 for spec in baseline.inputs):
            baseline.doubled.append(number)
    added = SampleFolder(baseline.samples.path, baseline.chosen[first:])
    for number, answer in enumerate(run(added) if run else [{}] * len(added), first):
        baseline.answers.put(number, answer)
        if not any(array.dtype.kind == "f" and np.isnan(array).any() for array in answer.values()):
            clean.append(number)
    baseline.inputs_vary = any(_differences(iter(baseline.samples), baseline.inputs))
    return clean


def _differences(samples: Iterator[Sample], inputs: Sequence[InputSpec]) -> Iterator[bool]:
    first = next(samples)
    for sample in samples:
        for spec in inputs:
            one, other = first[spec.name], sample[spec.name]
            yield one.shape == other.shape and not np.array_equal(one, other)
