"""The samples that a job is judged on, and the original model's answers to them."""

import itertools
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from orchestrator.errors import ModelError
from orchestrator.graph import files, ports
from orchestrator.job.order import Order
from orchestrator.recipe import Precision, Tolerance
from orchestrator.samples import real
from orchestrator.samples.folder import SampleFolder
from orchestrator.samples.generate import Sample, generate
from orchestrator.samples.specs import InputSpec, resolve
from orchestrator.store import disk
from orchestrator.verify import plugins
from orchestrator.verify.compare import ROUNDING, Answers, Comparison, compare, tolerance_for
from orchestrator.verify.detections import Head, compare_detections
from orchestrator.verify.heads import Suppression
from orchestrator.verify.reference import Runner, nudged_answers, own_precision

REAL_SAMPLES = 32
_ROUND = 4  # generated samples; a round covers min, opt and max
_ROUNDS = 3
_COARSER: tuple[Precision, ...] = ("fp32", "fp16", "int8")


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
    calibration_files: list[Path] = field(default_factory=list)
    heads: list[Head] = field(default_factory=list)  # detections, which are compared by matching
    is_shared: bool = False  # whether other targets will use it

    @property
    def samples(self) -> SampleFolder:
        return SampleFolder(self.folder / "samples", self.chosen)

    @property
    def answers(self) -> SampleFolder:
        return SampleFolder(self.folder / "answers", self.chosen)

    @property
    def has_open_batch(self) -> bool:
        return any(spec.open_batch for spec in self.inputs)

    def calibration(self) -> Iterator[Sample]:
        """Every other real sample. The rest are for verification."""
        return itertools.islice(real.read(self.calibration_files, self.inputs), 1, None, 2)

    def with_batch_of_one(self) -> "Baseline":
        inputs = [spec.with_batch_of_one() for spec in self.inputs]
        return replace(
            self, inputs=inputs, chosen=[n for n in self.chosen if n not in self.doubled], doubled=[]
        )

    def judge(
        self, answers: Answers, *precisions: Precision, tolerance: Tolerance | None = None
    ) -> Comparison:
        """Compare answers that were computed at the coarsest of these precisions."""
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
        folder = self.folder / f"nudged-{len(self.chosen)}"
        with disk.locked(self.folder):
            if len(SampleFolder(folder)) < len(self.chosen):
                answers = nudged_answers(self.model, self.samples, ROUNDING[self.precision])
                SampleFolder(disk.fresh(folder)).extend(answers)
        return SampleFolder(folder)


def obtain(order: Order) -> Baseline:
    """Made by the first of a recipe's targets to ask, and shared with the rest."""
    folder = order.shared / order.fingerprint.baseline
    folder.mkdir(parents=True, exist_ok=True)
    with disk.locked(folder):
        if not (folder / "baseline").exists():
            (folder / "baseline").write_bytes(pickle.dumps(_make(order, disk.fresh(folder / "data"))))
        baseline: Baseline = pickle.loads((folder / "baseline").read_bytes())
        return baseline


def _make(order: Order, folder: Path) -> Baseline:
    path = order.fingerprint.model
    model = files.load(path)
    inputs = resolve(model, order.job.recipe.inputs)
    baseline = Baseline(path, folder, inputs, ports.outputs(model), own_precision(model))
    baseline.is_shared = len(order.job.recipe.targets) > 1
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
    if run and baseline.has_open_batch and not _takes_two(run, inputs):
        baseline = baseline.with_batch_of_one()
        baseline.notes.append("The open batch became 1, because the model itself runs with no other.")
    if order.fingerprint.samples:
        given = real.read(order.fingerprint.samples, baseline.inputs)
        if order.job.target.precision == "int8":
            baseline.calibration_files, given = order.fingerprint.samples, itertools.islice(given, 0, None, 2)
        _record(baseline, run, itertools.islice(given, REAL_SAMPLES))
        _record(baseline, run, real.stretched(list(itertools.islice(baseline.samples, 2)), baseline.inputs))
    else:
        _record_generated(baseline, run)
    return baseline


def _takes_two(run: Runner, inputs: Sequence[InputSpec]) -> bool:
    try:
        run(next(itertools.islice(generate(inputs), _ROUND - 1, None)))
    except ModelError:
        return False
    return True


def _record_generated(baseline: Baseline, run: Runner | None) -> None:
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


def _record(baseline: Baseline, run: Runner | None, samples: Iterable[Sample]) -> list[int]:
    """Add samples with their answers. Returns the numbers of those that led to no NaN."""
    clean = []
    for number, sample in enumerate(samples, len(baseline.chosen)):
        answer = run(sample) if run else {}
        baseline.samples.put(number, sample)
        baseline.answers.put(number, answer)
        baseline.chosen.append(number)
        if any(spec.open_batch and len(sample[spec.name]) > 1 for spec in baseline.inputs):
            baseline.doubled.append(number)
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
