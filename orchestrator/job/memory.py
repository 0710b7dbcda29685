"""Keeping the jobs that run side by side within the machine's memory."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.job.fingerprint import Fingerprint
from orchestrator.plan import Job

_PROGRAMS_MIB = 512  # a worker and a converter, with no model
_COPIES = (
    6  # of the weights: the reference, the repaired graph, the converter's input and output, the runtime
)


def needed_mib(job: Job, found: Fingerprint) -> int:
    """The target's own limit, or else a guess from the model's size."""
    files = [found.model, *(found.model.parent / name for name in found.origin.weights)]
    return job.target.memory_mib or _PROGRAMS_MIB + (
        _COPIES * sum(path.stat().st_size for path in files) >> 20
    )


def machine_mib() -> int:
    """What the machine has, or the container that we run in."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits) >> 20


class Memory:
    """Lent in the order of asking, so that small jobs cannot starve a large one."""

    def __init__(self, total_mib: int | None = None) -> None:
        self._total = self._free = total_mib or machine_mib() * 9 // 10
        self._queue, self._returned = threading.Lock(), threading.Condition()

    @contextmanager
    def holding(self, mib: int) -> Iterator[None]:
        """Wait until this much is free. A job that wants more than there is runs alone."""
        mib = min(mib, self._total)
        with self._queue, self._returned:
            self._returned.wait_for(lambda: self._free >= mib)
            self._free -= mib
        try:
            yield
        finally:
            with self._returned:
                self._free += mib
                self._returned.notify()
