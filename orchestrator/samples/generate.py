"""Seeded inputs for models that come with no real ones.

To a trained network all white noise looks alike, so the samples differ in texture.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from orchestrator.recipe import Shape
from orchestrator.samples.specs import InputSpec

Sample = dict[str, np.ndarray]

# Tried in turn for a float input with no range. The later ones wake models that expect raw pixels or whisper.
_FLOAT_RANGES = [(0, 1), (-1, 1), (-3, 3), (0, 1), (0, 255), (-10, 10), (-0.05, 0.05), (0, 255)]


def generate(specs: Sequence[InputSpec]) -> Iterator[Sample]:
    """Endless samples. Of every four, two have the usual shape, one the smallest and one the largest."""
    for number in itertools.count():
        yield {spec.name: _tensor(spec, number, position) for position, spec in enumerate(specs)}


def _tensor(spec: InputSpec, number: int, position: int) -> np.ndarray:
    shape = spec.shape
    if spec.profile:
        shape = (shape, shape, spec.profile.min, spec.profile.max)[number % 4]
    if spec.value is not None:
        trimmed = spec.value[tuple(slice(size) for size in shape[len(shape) - spec.value.ndim :])]
        return np.broadcast_to(trimmed, shape).copy()
    random = np.random.default_rng([number, position])
    if spec.image:
        texture = np.moveaxis(_texture(shape, number, random), spec.image.layout.index("c"), 3)
        return spec.image.tensor(np.rint(255 * texture).astype(np.uint8))
    if np.dtype(spec.dtype).kind in "iub":
        if spec.range is None and "mask" in spec.name.lower():
            return _mask(shape, number).astype(spec.dtype)
        low, high = spec.range or {"bool": (0, 1), "uint8": (0, 255), "int8": (-128, 127)}.get(
            spec.dtype, (0, 9)
        )
        if spec.dtype != "uint8":  # uint8 is an image, and wants texture
            return np.asarray(random.integers(int(low), int(high), shape, dtype=spec.dtype, endpoint=True))
        return np.asarray(np.rint(low + (high - low) * _texture(shape, number, random)), dtype=spec.dtype)
    low, high = spec.range or _FLOAT_RANGES[number % len(_FLOAT_RANGES)]
    return np.asarray(low + (high - low) * _texture(shape, number, random), dtype=spec.dtype)


def _mask(shape: Shape, number: int) -> np.ndarray:
    """All ones, or ones and then padding."""
    mask = np.ones(shape, np.uint8)
    if shape and number % 2:
        mask[..., max(1, shape[-1] * 3 // 4) :] = 0
    return mask


def _texture(shape: Shape, number: int, random: np.random.Generator) -> np.ndarray:
    """Values in [0, 1]: white noise, or patches of some size with a little noise on them."""
    noise = np.asarray(random.random(shape, np.float32))
    patch = (1, 6, 24, 3, 12)[number % 5]
    if patch == 1 or max(shape, default=0) < 16:
        return noise
    steps = [min(patch, size // 4) if size >= 16 else 1 for size in shape]
    patches = random.random([-(-size // step) for size, step in zip(shape, steps, strict=True)], np.float32)
    if number % 2:
        patches = np.rint(patches)  # hard edges, as in print
    for axis, (size, step) in enumerate(zip(shape, steps, strict=True)):
        patches = patches.take(np.arange(size) // step, axis)
    return np.asarray(0.9 * patches + 0.1 * noise)
