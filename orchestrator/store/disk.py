"""File operations that stay safe when runs overlap or are killed."""

import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def home() -> Path:
    """Where toolchains, downloads and the default cache live."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CONVERT_HOME") or caches / "convert").absolute()


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a folder against other threads and processes. The kernel lets go if we die."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def write_whole(path: Path, text: str) -> None:
    """Readers see the old text or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch(path.parent) as folder:
        (folder / path.name).write_text(text, encoding="utf-8")
        (folder / path.name).replace(path)


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`. If we are killed, `sweep` clears it away later."""
    folder = parent / f".convert-{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    try:
        with locked(folder):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sweep(parent: Path) -> None:
    """Remove the scratch folders that nobody holds any more."""
    for folder in parent.glob(".convert-" + "[0-9a-f]" * 32):
        with suppress(OSError):
            # One that is new and empty may be about to be locked.
            if any(folder.iterdir()) or time.time() - folder.stat().st_mtime > 10:
                with locked(folder, wait=False):
                    shutil.rmtree(folder)


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def move(source: Path, destination: Path) -> None:
    """Move a folder. Unlike shutil.move, this lets the error of a full disk through as it is."""
    try:
        source.rename(destination)
    except OSError:  # to another file system
        for name in files_in(source):
            copy(source / name, destination / name)


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
