"""A run's progress as plain lines, for CI and pipes. A terminal gets `live` instead."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.manifest import REPORT, Report, Result
from orchestrator.progress import Progress


class Lines(Progress):
    def __init__(self) -> None:
        self.total = self.finished = 0
        self.guard = threading.RLock()

    def planned(self, labels: list[str]) -> None:
        self.total = len(labels)

    def done(self, result: Result) -> None:
        with self.guard:
            self.finished += 1
            head = f"[{self.finished}/{self.total}] {result.status:<11} {result.dir}  ({how(result)})"
            print(head, *(f"    {line}" for line in details(result)), sep="\n", flush=True)

    def say(self, message: str) -> None:
        with self.guard:
            print(message, file=sys.stderr, flush=True)


class Streaming(Lines):
    """Also every step, and the converters' output as it comes."""

    def __init__(self) -> None:
        super().__init__()
        self._logs: dict[str, tuple[Path, int]] = {}

    def step(self, label: str, doing: str, log: Path | None = None) -> None:
        with self.guard:
            self.follow()
            self.say(f"{label}: {doing}")
            if log and (label not in self._logs or not log.exists()):
                self._logs[label] = (log, 0)

    def done(self, result: Result) -> None:
        with self.guard:
            self.follow()
            self._logs.pop(result.dir, None)
            super().done(result)

    def follow(self) -> None:
        with self.guard:
            for label, (log, position) in self._logs.items():
                with suppress(OSError), log.open("rb") as file:
                    file.seek(position)
                    for line in file.readlines(1 << 20):
                        self.say(f"{label} | {line.decode(errors='replace').rstrip()}")
                    self._logs[label] = (log, file.tell())


@contextmanager
def showing(*, verbose: bool) -> Iterator[Progress]:
    if verbose:
        streaming, over = Streaming(), threading.Event()

        def follow() -> None:
            while not over.wait(0.05):
                streaming.follow()

        threading.Thread(target=follow, daemon=True).start()
        try:
            yield streaming
        finally:
            over.set()
    elif sys.stdout.isatty() and not os.environ.get("CI"):
        from orchestrator.cli.live import LiveTable

        with LiveTable() as table:
            yield table
    else:
        yield Lines()


def how(result: Result) -> str:
    attempts = f"{result.attempts} attempts" if result.attempts > 1 else None
    parts = ["cached"] if result.cached else [result.executor, attempts, f"{result.seconds:.1f} s"]
    return ", ".join(filter(None, parts))


def details(result: Result) -> list[str]:
    repairs = [] if result.status == "failed" else [f"repair {line}" for line in result.repairs]
    return [*repairs, *result.notes, *(result.reason or "").splitlines()]


def summary(report: Report, out: Path) -> str:
    counts = Counter(result.status for result in report.results)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common()) or "No jobs"
    unproven = any(result.status == "built" and not result.ok for result in report.results)
    hint = " A target with `verify: optional` accepts `built`." if unproven else ""
    return f"{tally}. See {out / REPORT}.{hint}"
