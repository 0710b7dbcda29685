"""SHA-256 of files and of settings. An unchanged file is not read twice."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from orchestrator.store import disk

_SETTLED_NS = 2_000_000_000  # the coarsest clock among common file systems


def of_data(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def stamp(path: Path) -> str:
    """Changes whenever the file is written or replaced: programs can set mtime back, but not ctime."""
    status = path.stat()
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def of_file(path: Path) -> str:
    before = stamp(path)
    topic = f"sha256 of {path.absolute()}"
    known, _, digest = (recall(topic) or "").partition(" ")
    if known == before:
        return digest
    settled = time.time_ns() - path.stat().st_ctime_ns > _SETTLED_NS
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if settled and stamp(path) == before:
        remember(topic, f"{before} {digest}")
    return digest


def recall(topic: str) -> str | None:
    """A note left by `remember`, unless it was pruned or damaged."""
    with suppress(OSError, ValueError):
        text, check = json.loads(_note(topic).read_bytes())
        if check == of_data([topic, text]):
            return str(text)
    return None


def remember(topic: str, text: str) -> None:
    """Keep something that is costly to work out, and safe to lose."""
    with suppress(OSError):
        notes().mkdir(parents=True, exist_ok=True)
        _note(topic).write_text(json.dumps([text, of_data([topic, text])]))


def notes() -> Path:
    return disk.home() / "notes"


def _note(topic: str) -> Path:
    return notes() / of_data(topic)
