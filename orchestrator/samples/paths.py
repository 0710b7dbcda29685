"""Which files a recipe's `samples` names. A cache hit needs this, so it imports nothing heavy."""

import glob
import os
from pathlib import Path

from orchestrator.errors import UsageError

ARRAYS = (".npz", ".npy")


def find(pattern: str, folder: Path) -> list[Path]:
    """The files that a path, a folder or a pattern stands for, in a fixed order."""
    pattern = os.path.expanduser(pattern)
    named = [pattern] if (folder / pattern).exists() else glob.glob(pattern, root_dir=folder, recursive=True)
    found = {path for name in named for path in (folder / name, *(folder / name).rglob("*"))}
    samples = sorted(
        path for path in found if path.suffix.lower() in ARRAYS and not path.name.startswith(".")
    )
    if not samples:
        raise UsageError(
            f"`samples: {pattern}` names no {' or '.join(ARRAYS)} file in {folder}. Check the path, "
            "which is relative to the recipe."
        )
    return samples
