"""Where releases are kept. Each kind makes a release visible in one step, after all of its files are there."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from orchestrator.errors import ConvertError
from orchestrator.manifest import File
from orchestrator.publish.index import Index
from orchestrator.store import digests, disk


class Destination(Protocol):
    def versions(self) -> list[str]: ...

    def index(self, version: str) -> bytes | None:
        """The text of a release's index, if there is such a release."""

    def release(self, index: Index, out: Path) -> None:
        """Add a release, with the files in `out`, unless its version is taken by then."""

    def download(self, version: str, name: str, file: File, path: Path) -> bool:
        """Fetch the file that the index calls `name`. False if it is not there."""


def checked_copy(source: Path, file: File, copy: Path) -> None:
    disk.copy(source, copy)
    if digests.of_file(copy) != file.sha256:
        raise ConvertError(f"{source} changed while it was being published. Run again.")


def snapshots(index: Index, out: Path) -> Iterator[tuple[File, Path]]:
    """A private copy of each distinct file in turn, so that a run in `out` cannot change it under an upload."""
    with disk.scratch(disk.home() / "work") as scratch:
        for name, file in {file.sha256: (name, file) for name, file in index.files()}.values():
            checked_copy(out / name, file, scratch / "file")
            yield file, scratch / "file"
