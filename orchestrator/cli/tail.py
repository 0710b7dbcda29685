"""Following a converter's log as it grows."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from orchestrator.diagnosis import clean

_AT_ONCE = 1 << 20


class Tail:
    """Each attempt deletes the log and starts another. The open file still has the end of the old one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._unfinished = b""

    def new_lines(self) -> list[str]:
        lines = []
        if self._file and not os.fstat(self._file.fileno()).st_nlink:
            lines = self._read(self._file, is_last=True)
            self._file.close()
            self._file = None
        with suppress(OSError):
            self._file = self._file or self._path.open("rb")
            lines += self._read(self._file, is_last=False)
        return lines

    def _read(self, file: BinaryIO, *, is_last: bool) -> list[str]:
        text = self._unfinished + file.read(_AT_ONCE)
        end = len(text) if is_last or len(text) > _AT_ONCE else text.rfind(b"\n") + 1
        self._unfinished = text[end:]
        return clean(text[:end].decode(errors="replace")).splitlines()
