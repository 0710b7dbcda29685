"""The user's own samples."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from orchestrator.errors import UsageError, suggest
from orchestrator.recipe import Shape
from orchestrator.samples import paths
from orchestrator.samples.generate import Sample, generate
from orchestrator.samples.specs import InputSpec

MAX_ARCHIVE_GIB = 8  # an .npz is read whole, unlike an .npy


class Reader:
    """Up to `most` samples, one by one, from all over the files. An array file holds one, or many stacked."""

    def __init__(self, files: Sequence[Path], specs: Sequence[InputSpec], most: int) -> None:
        self._files, self._specs, self._most = files, specs, most
        self._fixed = next(generate([spec for spec in specs if spec.value is not None]))
        self.unreadable: list[Path] = []

    def __iter__(self) -> Iterator[Sample]:
        are_arrays = self._files[0].suffix.lower() in paths.ARRAYS
        # A copy proves nothing, least of all a copy of what calibration saw.
        seen: set[tuple[bytes, ...]] = set()
        for sample in self._from_arrays() if are_arrays else self._from_images():
            digest = tuple(hashlib.sha256(array.tobytes()).digest() for array in sample.values())
            if digest not in seen and len(seen) < self._most:
                seen.add(digest)
                yield sample

    def _from_arrays(self) -> Iterator[Sample]:
        files = paths.spread(self._files, self._most)
        frozen = {spec.name: self._fixed[spec.name] for spec in self._specs if spec.frozen}
        for path in files:
            arrays = _load(path, self._specs)
            given = [spec for spec in self._specs if spec.name in arrays]
            stacks = [(spec, _stack(arrays[spec.name], spec, path)) for spec in given]
            if lacking := self._lacking(given):
                raise UsageError(
                    f"{path} has no array for the input '{lacking}'. Add it, or give it a `value`."
                )
            count = max(len(stack) for _, stack in stacks)
            if not count or any(len(stack) not in (1, count) for _, stack in stacks):
                raise UsageError(
                    f"{path} must hold the same number of samples for every input, and at least one."
                )
            for number in paths.spread(range(count), -(-self._most // len(files))):
                own = {spec.name: _typed(stack[number % len(stack)], spec, path) for spec, stack in stacks}
                yield self._fixed | own | frozen

    def _from_images(self) -> Iterator[Sample]:
        [(spec, image)] = [(spec, spec.image) for spec in self._specs if spec.image]
        if lacking := self._lacking([spec]):
            raise UsageError(f"Images fill only '{spec.name}'. Give the input '{lacking}' a `value`.")
        size, files = spec.shape[0], paths.spread(self._files, self._most * spec.shape[0])
        batch: list[np.ndarray] = []
        for path in files:
            if (pixels := image.read(path)) is None:
                self.unreadable.append(path)
            else:
                batch.append(pixels)
            if len(batch) == size or (batch and path == files[-1]):
                yield self._fixed | {spec.name: image.tensor(np.resize(batch, (size, *batch[0].shape)))}
                batch = []
        if len(self.unreadable) == len(files):
            raise UsageError(
                f"No sample is a whole image, {files[0]} among them. If they are in Git LFS, run `git lfs pull`."
            )

    def _lacking(self, given: Sequence[InputSpec]) -> str | None:
        filled = {*self._fixed, *(spec.name for spec in given)}
        return next((spec.name for spec in self._specs if spec.name not in filled), None)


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
        arrays: Sample = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else _unpacked(loaded, path)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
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


def _unpacked(archive: np.lib.npyio.NpzFile, path: Path) -> Sample:
    with archive:
        assert archive.zip
        if sum(member.file_size for member in archive.zip.infolist()) > MAX_ARCHIVE_GIB << 30:
            raise UsageError(
                f"{path} unpacks to more than {MAX_ARCHIVE_GIB} GiB. Split it into several files."
            )
        return dict(archive)


def _typed(array: np.ndarray, spec: InputSpec, path: Path) -> np.ndarray:
    wanted = np.dtype(spec.dtype)
    if array.dtype.kind not in "fiub" or (
        wanted.kind != "f" and not np.array_equal(array.astype(wanted), array)
    ):
        raise UsageError(
            f"{path}: '{spec.name}' is {array.dtype}, and does not fit the input's {wanted}. Cast it."
        )
    return np.array(array, wanted)


def _stack(array: np.ndarray, spec: InputSpec, path: Path) -> np.ndarray:
    """The array with a first axis that counts its samples."""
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
