"""Finished results by key. An entry is a folder just like a target's output folder."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.manifest import MANIFEST, Manifest
from orchestrator.store import digests, disk


@dataclass(frozen=True)
class Entry:
    key: str
    size: int
    last_used: float


class Cache:
    def __init__(self, location: str | Path | None = None) -> None:
        folder = Path(location).absolute() if location else disk.home() / "cache"
        self.location = str(folder)
        self._results = folder / "results"
        self.lessons = folder / "lessons"  # what has worked before, for each architecture

    def get(self, key: str) -> tuple[Manifest, Path] | None:
        """An entry whose files are still what its manifest says. A damaged one is dropped."""
        folder = self._results / key
        if not folder.is_dir():
            return None
        with suppress(OSError, ValueError):
            manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
            if manifest.key == key and is_whole(manifest, folder):
                with suppress(OSError):  # a read-only cache still serves
                    os.utime(folder)
                return manifest, folder
        with suppress(OSError):
            self.remove(key)
        return None

    def put(self, key: str, manifest: Manifest, folder: Path) -> None:
        """Move `folder`, which holds the manifest's files, in. It replaces any older entry."""
        (folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
        disk.sweep(self._results)
        with disk.scratch(self._results) as beside:
            disk.move(folder, beside / key)
            with disk.locked(self._results):
                self.remove(key)
                (beside / key).rename(self._results / key)

    def remove(self, key: str) -> None:
        with disk.scratch(self._results) as bin_, suppress(FileNotFoundError):
            (self._results / key).rename(bin_ / key)

    def entries(self) -> Iterator[Entry]:
        disk.sweep(self._results)
        for folder in self._results.glob("[0-9a-f]" * 64):
            with suppress(FileNotFoundError):
                size = sum((folder / name).stat().st_size for name in disk.files_in(folder))
                yield Entry(folder.name, size, folder.stat().st_mtime)


def open_cache(location: str | Path | None, say: Callable[[str], None] = print) -> Cache:
    """A folder, or an s3:// prefix. `say` is told when the latter lets a run down."""
    if "://" not in str(location):
        return Cache(location)
    from orchestrator.store.shared_cache import SharedCache

    return SharedCache(str(location), say)


def is_whole(manifest: Manifest, folder: Path) -> bool:
    """Whether `folder` holds the artifact that the manifest describes."""
    if not (manifest.files and is_sound(manifest)):
        return False
    if not all((folder / name).is_file() for name in manifest.paths):
        return False
    found = ((file, folder / file.path) for file in manifest.files)
    return all(
        (path.stat().st_size, digests.of_file(path)) == (file.size, file.sha256) for file, path in found
    )


def is_sound(manifest: Manifest) -> bool:
    """Whether a manifest from elsewhere agrees with itself, and names only places in its own folder."""
    paths = [*manifest.paths, MANIFEST]
    return (
        bool(manifest.files) == (manifest.status in ("verified", "built"))
        and all(is_plain(name) and "/" not in name for name in (manifest.recipe, manifest.target))
        and all(map(is_plain, paths))
        and len(set(paths)) == len(paths)
        and all(re.fullmatch("[0-9a-f]{64}", file.sha256) for file in manifest.files)
    )


def is_plain(name: str) -> bool:
    """A relative path that has one spelling, and leads to nothing hidden."""
    return name.isprintable() and all(part and not part.startswith(".") for part in name.split("/"))


def stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts
