"""Releases in a folder: `<version>/index.json` and `<version>/<recipe>/<target>/`, renamed into place."""

import os
from pathlib import Path

from orchestrator.errors import ConvertError
from orchestrator.manifest import File
from orchestrator.publish.destination import checked_copy
from orchestrator.publish.index import INDEX, Index
from orchestrator.store import disk


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def versions(self) -> list[str]:
        return [index.parent.name for index in self._path.glob(f"*/{INDEX}")]

    def index(self, version: str) -> bytes | None:
        path = self._path / version / INDEX
        return path.read_bytes() if path.is_file() else None

    def release(self, index: Index, out: Path) -> None:
        disk.sweep(self._path)
        with disk.scratch(self._path) as scratch:
            staged, final = scratch / "release", self._path / index.version
            for name, file in index.files():
                checked_copy(out / name, file, staged / name)
            (staged / INDEX).write_bytes(index.encode())
            for name in disk.files_in(staged):  # or a power cut could keep the rename and lose these
                with (staged / name).open("rb") as written:
                    os.fsync(written.fileno())
            with disk.locked(self._path):
                if not os.path.lexists(final):
                    staged.rename(final)
                elif self.index(index.version) is None:
                    raise ConvertError(f"{final} is in the way, and is no release. Use another --version.")

    def download(self, version: str, name: str, file: File, path: Path) -> bool:
        if found := (self._path / version / name).is_file():
            disk.copy(self._path / version / name, path)
        return found
