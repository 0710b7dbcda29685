"""A run's progress as plain lines, for CI and pipes. A terminal gets `live` instead."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.cli.tail import Tail
from orchestrator.diagnosis import clean
from orchestrator.manifest import Report, Result
from orchestrator.progress import Progress
from orchestrator.report.summary import tally
from orchestrator.store.results import PAGE

_ON_SCREEN = 8  # with more jobs than this, the first failures have scrolled away


class Lines(Progress):
    def __init__(self) -> None:
        self.total = self.finished = 0
        self.running: dict[str, tuple[float, str]] = {}  # since when, and doing what
        self.guard = threading.RLock()

    def planned(self, labels: list[str]) -> None:
        self.total = len(labels)

    def step(self, label: str, doing: str, log: Path | None = None) -> None:
        started, _ = self.running.get(label, (time.monotonic(), ""))
        self.running[label] = (started, doing)

    def counts(self) -> str:
        left = self.total - self.finished - len(self.running)
        return f"{self.finished} done, {len(self.running)} running, {left} left"

    def heartbeat(self) -> None:
        """For long silences, which some CI systems take for a hang."""
        running = ", ".join(f"{label} ({doing})" for label, (_, doing) in list(self.running.items())[:8])
        if self.total:
            self.say(f"{self.counts()}: {running}" if running else self.counts())

    def done(self, result: Result) -> None:
        with self.guard:
            self.finished += 1
            self.running.pop(result.dir, None)
            head = f"[{self.finished}/{self.total}] {result.status:<11} {result.dir}  ({how(result)})"
            print(head, *(f"    {line}" for line in details(result)), sep="\n", flush=True)

    def say(self, message: str) -> None:
        with self.guard:
            print(message, file=sys.stderr, flush=True)


class Streaming(Lines):
    """Also every step, and the converters' output as it comes."""

    def __init__(self) -> None:
        super().__init__()
        self._tails: dict[Path, tuple[str, Tail]] = {}  # a worker's jobs write to one path in turn

    def step(self, label: str, doing: str, log: Path | None = None) -> None:
        with self.guard:
            if log:
                _, tail = self._tails.setdefault(log, (label, Tail(log)))
            self.follow()
            if log:
                self._tails[log] = (label, tail)
            super().step(label, doing)
            self.say(f"{label}: {doing}")

    def done(self, result: Result) -> None:
        with self.guard:
            self.follow()
            super().done(result)

    def follow(self) -> None:
        with self.guard:
            for label, tail in self._tails.values():
                for line in tail.new_lines():
                    self.say(f"{label} | {line}".rstrip())


@contextmanager
def showing(*, verbose: bool) -> Iterator[Progress]:
    if verbose:
        streaming = Streaming()
        with _every(0.05, streaming.follow), _every(30, streaming.heartbeat):
            yield streaming
    elif sys.stdout.isatty() and not os.environ.get("CI"):
        from orchestrator.cli.live import LiveTable

        with LiveTable() as table:
            yield table
    else:
        lines = Lines()
        with _every(30, lines.heartbeat):
            yield lines


@contextmanager
def _every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(seconds):
            action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def how(result: Result) -> str:
    attempts = f"{result.attempts} attempts" if result.attempts > 1 else None
    parts = ["cached"] if result.cached else [result.executor, attempts, f"{result.seconds:.1f} s"]
    return ", ".join(filter(None, parts))


def details(result: Result) -> list[str]:
    repairs = [] if result.status == "failed" else [f"repair {line}" for line in result.repairs]
    return clean("\n".join(filter(None, [*repairs, *result.notes, result.reason]))).splitlines()


def summary(report: Report, out: Path) -> str:
    unproven = any(result.status == "built" and not result.ok for result in report.results)
    hint = " A target with `verify: optional` accepts `built`." if unproven else ""
    ending = f"{tally(report)}. See {out / PAGE}.{hint}"
    wanting = [f"  {result.status:<11} {result.dir}" for result in report.results if not result.ok]
    if len(report.results) <= _ON_SCREEN or not wanting:
        return ending
    more = [f"  and {len(wanting) - _ON_SCREEN} more"] if wanting[_ON_SCREEN:] else []
    return "\n".join(["", "These need attention:", *wanting[:_ON_SCREEN], *more, ending])
