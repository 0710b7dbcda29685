"""The user's output folder. Only what this program wrote there is ever replaced or deleted."""

import json
import os
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import ConvertError, UsageError
from orchestrator.manifest import MANIFEST, REPORT, Manifest, Report
from orchestrator.store import digests, disk
from orchestrator.store.cache import stays_inside

# Stands in for the manifest while files are swapped, so that a killed run's files are still known as ours.
_JOURNAL = ".convert-journal.json"


class EntryChanged(Exception):
    """The files to deliver are no longer those of their manifest."""


def prepare(out: Path) -> None:
    """Fail before any work if the results would have nowhere to go."""
    try:
        with disk.scratch(out):
            disk.sweep(out)
        with suppress(FileNotFoundError):
            Report.model_validate_json((out / REPORT).read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot write to {out}: {error.strerror}. Choose another with --out.") from None
    except ValueError:
        raise UsageError(_not_ours(out / REPORT)) from None


def deliver(manifest: Manifest, source: Path | None, destination: Path) -> None:
    """Make `destination` hold this result, whose files are in `source`, in place of the one before."""
    destination.mkdir(parents=True, exist_ok=True)
    text = manifest.model_dump_json(indent=2) + "\n"
    with disk.locked(destination):
        if _holds(destination, manifest, text):
            return
        disk.sweep(destination)
        ours = _written_before(destination)
        for name in manifest.paths:
            if name not in ours and os.path.lexists(destination / name):
                raise ConvertError(_not_ours(destination / name))
        with disk.scratch(destination) as staged:
            if source is not None:
                _stage(manifest, source, staged)
            (staged / MANIFEST).write_text(text, encoding="utf-8")
            disk.write_whole(destination / _JOURNAL, json.dumps(sorted({*ours, *manifest.paths})))
            _remove(destination, [MANIFEST, *ours])
            for name in (*manifest.paths, MANIFEST):
                (destination / name).parent.mkdir(parents=True, exist_ok=True)
                (staged / name).replace(destination / name)
            (destination / _JOURNAL).unlink()


def withdraw(destination: Path) -> None:
    """Remove the result before, which needs no free space."""
    with suppress(OSError, ConvertError), disk.locked(destination):
        _remove(destination, [*_written_before(destination), MANIFEST, _JOURNAL])


def _holds(destination: Path, manifest: Manifest, text: str) -> bool:
    try:
        return (
            (destination / MANIFEST).read_bytes() == text.encode()
            and all(digests.of_file(destination / file.path) == file.sha256 for file in manifest.files)
            and all((destination / name).exists() for name in manifest.records)
            and not (destination / _JOURNAL).exists()
        )
    except OSError:
        return False


def _stage(manifest: Manifest, source: Path, staged: Path) -> None:
    try:
        for name in manifest.paths:
            disk.copy(source / name, staged / name)
    except FileNotFoundError:
        raise EntryChanged from None
    if any(digests.of_file(staged / file.path) != file.sha256 for file in manifest.files):
        raise EntryChanged


def _written_before(destination: Path) -> set[str]:
    names: set[str] = set()
    try:
        with suppress(FileNotFoundError):
            names.update(json.loads((destination / _JOURNAL).read_bytes()))
        with suppress(FileNotFoundError):
            names.update(Manifest.model_validate_json((destination / MANIFEST).read_bytes()).paths)
    except ValueError:
        raise ConvertError(_not_ours(destination / MANIFEST)) from None
    return set(filter(stays_inside, names))


def _remove(destination: Path, names: list[str]) -> None:
    for name in names:
        (destination / name).unlink(missing_ok=True)
        with suppress(OSError):  # a folder that holds anything else stays
            for folder in Path(name).parents[:-1]:
                (destination / folder).rmdir()


def _not_ours(path: Path) -> str:
    return (
        f"{path} is in the way, and convert did not write it. Move it, or choose another folder with --out."
    )
