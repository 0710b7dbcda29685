"""From an image file to an input's tensor, as a recipe's `preprocess` says."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from orchestrator.errors import UsageError
from orchestrator.recipe import Preprocess, Shape

_CHANNELS = (1, 3)


@dataclass(frozen=True)
class ImageInput:
    """Pixels are uint8 [batch, height, width, channels], grey or RGB."""

    rule: Preprocess
    layout: str
    channels: int
    height: int
    width: int
    dtype: str

    @classmethod
    def of(cls, rule: Preprocess, name: str, shape: Shape, dtype: str) -> "ImageInput":
        fitting = [layout for layout in layouts(shape) if rule.layout in (None, layout)]
        if len(fitting) != 1:
            hint = "Give its `layout`" if fitting else "An image has 4 dimensions, and 1 or 3 channels"
            raise UsageError(f"`preprocess` does not fit the input '{name}' of shape {list(shape)}. {hint}.")
        channels, height, width = (shape[fitting[0].index(axis)] for axis in "chw")
        if not {len(rule.mean), len(rule.scale)} <= {1, channels}:
            raise UsageError(
                f"'{name}' has {channels} channels. Give `mean` and `scale` as many numbers, or one."
            )
        if (rule.shorter_side or max(height, width)) < max(height, width):
            raise UsageError(
                f"`shorter_side` is less than the {height}x{width} that is cut from it. Raise it."
            )
        image = cls(rule, fitting[0], channels, height, width, dtype)
        if "float" not in dtype and (dtype in ("int8", "bool") or image.normalizes):
            raise UsageError(
                f"'{name}' is {dtype}, and cannot hold what `preprocess` makes. Give it arrays instead."
            )
        return image

    @property
    def mean(self) -> list[float]:
        return list(self.rule.mean) * (self.channels // len(self.rule.mean))

    @property
    def scale(self) -> list[float]:
        return list(self.rule.scale) * (self.channels // len(self.rule.scale))

    @property
    def normalizes(self) -> bool:
        return any(self.mean) or set(self.scale) != {1}

    @property
    def is_bgr(self) -> bool:
        return self.rule.channels == "bgr" and self.channels == 3

    def tensor(self, pixels: np.ndarray) -> np.ndarray:
        ordered = pixels[..., ::-1] if self.is_bgr else pixels
        values = (ordered - np.array(self.mean, np.float32)) * np.array(self.scale, np.float32)
        return np.ascontiguousarray(np.moveaxis(values, 3, self.layout.index("c")), self.dtype)

    def pixels(self, tensor: np.ndarray) -> np.ndarray | None:
        """The pixels that give this tensor, if any do."""
        values = np.moveaxis(tensor, self.layout.index("c"), 3) / np.array(self.scale) + self.mean
        pixels = np.rint(values[..., ::-1] if self.is_bgr else values).clip(0, 255).astype(np.uint8)
        close = np.allclose(self.tensor(pixels), tensor, rtol=0, atol=1e-3 * np.abs(self.scale).min())
        return pixels if close else None

    def read(self, path: Path) -> np.ndarray | None:
        """One image's pixels at the input's size, or None if the file is no whole image."""
        from PIL import Image, ImageOps

        try:
            with warnings.catch_warnings(action="ignore"), Image.open(path) as opened:
                image = ImageOps.exif_transpose(opened)
                if image.mode.startswith("I"):  # 16 bits, which Pillow would clip
                    image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
                image = image.convert("RGB" if self.channels == 3 else "L")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            return None
        size, method = (self.width, self.height), Image.Resampling[self.rule.interpolation.upper()]
        if self.rule.resize == "letterbox":
            zoom = min(self.width / image.width, self.height / image.height)
            inner = image.resize([max(1, round(side * zoom)) for side in image.size], method)
            image = Image.new(image.mode, size, (self.rule.pad,) * self.channels)
            image.paste(inner, ((self.width - inner.width) // 2, (self.height - inner.height) // 2))
        else:
            image = image.resize(size, method, self._window(*image.size))
        return np.asarray(image).reshape(self.height, self.width, self.channels)

    def _window(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The part of an image that the input shows."""
        if self.rule.resize == "stretch":
            return (0, 0, width, height)
        covering = max(self.width / width, self.height / height)
        zoom = self.rule.shorter_side / min(width, height) if self.rule.shorter_side else covering
        left, top = max(0, width - self.width / zoom) / 2, max(0, height - self.height / zoom) / 2
        return (left, top, width - left, height - top)


def layouts(shape: Shape) -> list[str]:
    """Those in which this could be the shape of a batch of images."""
    return [name for name in ("nchw", "nhwc") if len(shape) == 4 and shape[name.index("c")] in _CHANNELS]
