"""Which files a recipe's `samples` names. A cache hit needs this, so it imports nothing heavy."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from orchestrator.errors import UsageError
from orchestrator.recipe import Recipe

ARRAYS = (".npz", ".npy")
IMAGES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif", ".gif", ".tif", ".tiff", ".ppm", ".pgm")
MOST_FILES = 400  # no job uses more samples than this

Item = TypeVar("Item")


def find(recipe: Recipe, folder: Path) -> list[Path]:
    """The files to use of those that a path, a folder or a pattern stands for, in a fixed order."""
    if not recipe.samples:
        return []
    pattern = os.path.expanduser(recipe.samples)
    named = [pattern] if (folder / pattern).exists() else glob.glob(pattern, root_dir=folder, recursive=True)
    found = sorted({path for name in named for path in _visible(str(folder / name))})
    arrays, images = ([path for path in found if path.lower().endswith(kind)] for kind in (ARRAYS, IMAGES))
    # Beside images, an array is likelier to hold their labels than a sample.
    if samples := (recipe.preprocess and images) or arrays:
        return [Path(path) for path in spread(samples, MOST_FILES)]
    if images:
        raise UsageError(
            f"`samples: {pattern}` holds images, so the recipe must say how the model takes one. "
            "Add a block such as `preprocess: {mean: 0, scale: 1/255}`."
        )
    raise UsageError(
        f"`samples: {pattern}` names no image, .npz or .npy file in {folder}. Check the path, "
        "which is relative to the recipe."
    )


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Evenly spaced, since data sets are often sorted by class."""
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def _visible(path: str) -> list[str]:
    """Hidden files and folders hold thumbnails and resource forks."""
    return list(filter(os.path.isfile, [path, *glob.glob(f"{glob.escape(path)}/**", recursive=True)]))
