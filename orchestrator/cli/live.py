"""A run's progress in a terminal: finished jobs scroll by, above a live table of the running ones."""

import time
from typing import Self

from rich import get_console
from rich.console import Group
from rich.live import Live
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from orchestrator.cli.display import Lines, details, how
from orchestrator.manifest import Result

_COLOURS = {"verified": "green", "built": "yellow", "failed": "red", "unavailable": "magenta"}


class LiveTable(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._spinner = Spinner("dots")
        self._live = Live(get_renderable=self._table, refresh_per_second=8, transient=True)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def done(self, result: Result) -> None:
        with self.guard:
            self.finished += 1
            self.running.pop(result.dir, None)
            status = (f"{result.status:<12}", f"bold {_COLOURS[result.status]}")
            self._live.console.print(Text.assemble(status, result.dir, (f"  {how(result)}", "dim")))
            for line in details(result):
                words = line.lstrip()  # a line that wraps keeps its own indentation
                self._live.console.print(Padding.indent(Text(words), 12 + min(len(line) - len(words), 16)))

    def say(self, message: str) -> None:
        self._live.console.print(Text(message, "dim"))

    def _table(self) -> Group:
        running = list(self.running.items())[:20]  # a cluster runs more than a screen holds
        table = Table.grid(Column(width=1), Column(width=7, justify="right"), Column(), padding=(0, 2))
        widest = max((len(label) for label, _ in running), default=0)
        widest = min(widest, max(16, get_console().width // 2))
        for label, (started, doing) in running:
            name = label.ljust(widest) if len(label) <= widest else f"\u2026{label[1 - widest :]}"
            words = Text.assemble(name, (f"  {doing}", "dim"), no_wrap=True, overflow="ellipsis")
            table.add_row(self._spinner, f"{time.monotonic() - started:.0f} s", words)
        return Group(table, Text(self.counts() if self.total else "", "dim"))
