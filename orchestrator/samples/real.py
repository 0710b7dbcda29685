"""The user's own samples."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from orchestrator.errors import UsageError, suggest
from orchestrator.recipe import Shape
from orchestrator.samples.generate import Sample, generate
from orchestrator.samples.specs import InputSpec


def read(paths: Iterable[Path], specs: Sequence[InputSpec]) -> Iterator[Sample]:
    """Samples one by one. A file holds one, or many stacked along a first axis."""
    fixed = next(generate([spec for spec in specs if spec.value is not None]))
    for path in paths:
        arrays = _load(path, specs)
        stacks = {spec.name: _stack(arrays[spec.name], spec, path) for spec in specs if spec.name in arrays}
        if lacking := [spec.name for spec in specs if spec.name not in {*stacks, *fixed}]:
            raise UsageError(
                f"{path} has no array for the input '{lacking[0]}'. Add it, or give it a `value`."
            )
        count = max(map(len, stacks.values()))
        if not count or any(len(stack) not in (1, count) for stack in stacks.values()):
            raise UsageError(
                f"{path} must hold the same number of samples for every input, and at least one."
            )
        frozen = {spec.name: fixed[spec.name] for spec in specs if spec.frozen}
        for number in range(count):
            yield (
                fixed
                | {name: np.asarray(stack[number % len(stack)]) for name, stack in stacks.items()}
                | frozen
            )


def stretched(samples: Sequence[Sample], specs: Sequence[InputSpec]) -> Iterator[Sample]:
    """Real data, cropped or repeated to the min, opt and max of each dynamic shape."""
    if not any(spec.profile for spec in specs):
        return
    for bound in ("min", "opt", "max"):
        shapes = {spec.name: getattr(spec.profile, bound) if spec.profile else spec.shape for spec in specs}
        if any(samples[0][name].shape != shape for name, shape in shapes.items()):
            yield {name: _fill([sample[name] for sample in samples], shape) for name, shape in shapes.items()}


def _fill(arrays: list[np.ndarray], shape: Shape) -> np.ndarray:
    array = arrays[0]
    if shape:  # a larger batch gets different samples
        array = np.concatenate([other for other in arrays if other.shape == array.shape])
    for axis, size in enumerate(shape):
        array = array.take(np.arange(size), axis, mode="wrap")
    return array


def _load(path: Path, specs: Sequence[InputSpec]) -> Sample:
    try:
        loaded = np.load(path, mmap_mode="r")
        arrays: Sample = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise UsageError(
            f"{path} does not hold plain NumPy arrays. Save it again with numpy.savez."
        ) from None
    names = [spec.name for spec in specs]
    wanted = [spec.name for spec in specs if spec.value is None]
    if list(arrays) == ["arr_0"] and len(wanted) == 1:
        return {wanted[0]: arrays["arr_0"]}
    if not set(arrays) & set(names):
        first = next(iter(arrays), "")
        raise UsageError(
            f"{path} has the array '{first}', which is no input of the model. {suggest(first, names)}"
        )
    return arrays


def _stack(array: np.ndarray, spec: InputSpec, path: Path) -> np.ndarray:
    """The array with a first axis that counts its samples."""
    wanted = np.dtype(spec.dtype)
    if array.dtype.kind not in "fiub" or (
        wanted.kind != "f" and not np.array_equal(array.astype(wanted), array)
    ):
        raise UsageError(
            f"{path}: '{spec.name}' is {array.dtype}, and does not fit the input's {wanted}. Cast it."
        )
    array = array.astype(wanted, copy=False)
    low, high = (spec.profile.min, spec.profile.max) if spec.profile else (spec.shape, spec.shape)
    if spec.open_batch:
        high = low

    def fits(shape: Shape) -> bool:
        return len(shape) == len(low) and all(
            a <= size <= b for a, size, b in zip(low, shape, high, strict=True)
        )

    batch = spec.shape[:1]
    if fits(array.shape):
        return array[None]
    if fits((1, *array.shape)):
        return array[None, None]
    if array.ndim and fits(array.shape[1:]):
        return array
    if array.ndim and batch and fits(batch + array.shape[1:]) and len(array) >= batch[0]:
        count = len(array) // batch[0]
        return array[: count * batch[0]].reshape(count, *batch, *array.shape[1:])
    raise UsageError(
        f"{path}: '{spec.name}' has the shape {list(array.shape)}, but the input takes {list(spec.shape)}. "
        "Save it in the model's layout."
    )
