"""A run's progress in a terminal: finished jobs scroll by, above a live table of the running ones."""

import time
from typing import Self

from rich.live import Live
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Table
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
            if lines := details(result):
                self._live.console.print(Padding.indent(Text("\n".join(lines)), 12))

    def say(self, message: str) -> None:
        self._live.console.print(Text(message, "dim"))

    def _table(self) -> Table:
        running = list(self.running.items())[:20]  # a cluster runs more than a screen holds
        table = Table.grid(padding=(0, 2))
        for label, (started, doing) in running:
            table.add_row(self._spinner, Text(label), Text(doing), f"{time.monotonic() - started:.0f} s")
        table.add_row("", Text(self.counts(), "dim"))
        return table
