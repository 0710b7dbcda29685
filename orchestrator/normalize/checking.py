"""Whether a repaired model gives the original's answers."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx_ir as ir

from orchestrator.errors import ModelError, UsageError
from orchestrator.graph import files, ports
from orchestrator.normalize.custom import custom_nodes, cut
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.evaluate import Array
from orchestrator.normalize.shapes import freeze, pin, write_shapes
from orchestrator.recipe import Input
from orchestrator.samples.generate import Sample, generate
from orchestrator.samples.specs import resolve
from orchestrator.verify.compare import ROUNDING, TOLERANCES, Comparison, compare
from orchestrator.verify.reference import Runner, nudged_answers, own_precision

_SAMPLES = 4
# Tried in turn for open dimensions. A sample that the original cannot run is passed over.
_OPEN_SIZES = (32, 48, 64, 224, 3, 1)


def check(
    original: Path,
    repaired: Path,
    *,
    inputs: Mapping[str, Input] = {},
    names: Mapping[str, str] = {},
    shapes: Mapping[str, tuple[int, ...]] = {},
    frozen: Mapping[str, Array] = {},
) -> Comparison:
    """Run both in onnxruntime on generated samples, around any custom operators.

    `inputs` are a recipe's, `names` are those of `Repaired`, and `shapes` and `frozen` are what `repair` got.
    The verdict is "unsettled" if the original cannot be run.
    """
    model = files.load(original)
    given = {**inputs, **{name: Input.model_construct(shape=shape) for name, shape in shapes.items()}}
    for name in shapes.keys() & inputs.keys():
        given[name] = inputs[name].model_copy(update={"shape": shapes[name]})
    with tempfile.TemporaryDirectory(prefix="convert-") as folder:
        removed = []
        try:
            editor = Editor(model)
            if model.functions or custom_nodes(editor):
                pin(editor, shapes)
                freeze(editor, frozen)
                if removed := cut(model):
                    given = {name: entry for name, entry in given.items() if name not in frozen}
                    original = _save_cut(model, Path(folder, "original.onnx"))
                    other = files.load(repaired)
                    cut(other)
                    repaired = _save_cut(other, Path(folder, "repaired.onnx"))
                else:
                    model = files.load(original)
            reference = Runner(original, "the original model")
        except ModelError as error:
            return Comparison("unsettled", str(error))
        samples, expected, why = _answered(reference, _samples(model, given, frozen))
        del reference  # one model in memory at a time
        result = _compare(model, original, repaired, samples, expected, names)
    if result.verdict != "mismatch" and not samples:
        return Comparison("unsettled", why)
    if removed and result.verdict == "match":
        result.reason = f"checked around {', '.join(removed)}, which onnxruntime cannot run"
    return result


def _save_cut(model: ir.Model, path: Path) -> Path:
    if not model.graph.outputs:
        raise ModelError("the model holds nothing but custom operators")
    for node in model.graph.all_nodes():
        for value in node.outputs:
            value.shape = None  # they may contradict a shape that had to be assumed
    write_shapes(Editor(model))
    files.save(model, path)
    return path


def _samples(model: ir.Model, given: Mapping[str, Input], frozen: Mapping[str, Array]) -> Iterator[Sample]:
    given = {name: entry for name, entry in given.items() if name in {v.name for v in model.graph.inputs}}
    seen = []
    for size in _OPEN_SIZES:
        specs = resolve(model, given, open_size=size)
        if (shapes := [spec.shape for spec in specs]) in seen:
            return
        seen.append(shapes)
        drawn = list(itertools.islice(generate(specs), _SAMPLES))
        for sample in drawn[::3] + drawn[1:3] * (
            shapes == [s.shape for s in resolve(model, given, open_size=1)]
        ):
            yield sample | {
                name: np.asarray(frozen[name], sample[name].dtype) for name in frozen if name in sample
            }


def _answered(
    reference: Runner, candidates: Iterator[Sample]
) -> tuple[list[Sample], list[Sample], str | None]:
    """The samples that the original runs on, its answers, and what stopped it on the others."""
    samples: list[Sample] = []
    answers, why = [], None
    try:
        for sample in candidates:
            try:
                answers.append(reference(sample))
                samples.append(sample)
            except ModelError as error:
                why = why or f"no generated sample suits the model, which may need its shapes pinned: {error}"
            if len(samples) == _SAMPLES:
                break
    except (ModelError, UsageError) as error:
        why = why or f"no samples can be made: {error}"
    return samples, answers, why


def _compare(
    model: ir.Model,
    original: Path,
    repaired: Path,
    samples: list[Sample],
    expected: list[Sample],
    names: Mapping[str, str],
) -> Comparison:
    try:
        actual = _answers(repaired, samples, expected, names)
    except ModelError as error:
        return Comparison("mismatch", str(error))
    precision = own_precision(model)
    return compare(
        [_numeric(truth) for truth in expected],
        actual,
        TOLERANCES[precision],
        nudged=lambda: nudged_answers(original, samples, ROUNDING[precision]),
    )


def _answers(
    path: Path, samples: list[Sample], expected: list[Sample], names: Mapping[str, str]
) -> list[Sample]:
    """The repaired model's answers, under the original's names and in its types."""
    run = Runner(path, "the repaired model")
    dtypes = {}
    with contextlib.suppress(ModelError):  # not plain tensors, so there are no samples either
        dtypes = {port.name: port.dtype for port in ports.inputs(files.load(path))}
    answers = []
    for sample, truth in zip(samples, expected, strict=True):
        feeds = {names.get(name, name): array for name, array in sample.items()}
        answer = run({name: feeds[name].astype(dtype) for name, dtype in dtypes.items() if name in feeds})
        found = {name: answer.get(names.get(name, name)) for name in _numeric(truth)}
        answers.append({name: a.astype(truth[name].dtype) for name, a in found.items() if a is not None})
    return answers


def _numeric(answer: Sample) -> Sample:
    return {name: a for name, a in answer.items() if isinstance(a, np.ndarray) and a.dtype.kind in "fiub"}
