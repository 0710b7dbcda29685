"""Many jobs, side by side."""

import os
import shutil
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.job.runner import Runner
from orchestrator.job.worker import Stopped, Worker
from orchestrator.manifest import Result
from orchestrator.plan import Job
from orchestrator.store import disk


def run_all(jobs: Sequence[Job], runner: Runner, at_once: int | None = None) -> list[Result]:
    """The results, in the order of the jobs."""
    runner.progress.planned([job.label for job in jobs])
    pending = iter(jobs)
    results: dict[str, Result] = {}
    left = Counter(job.name for job in jobs)
    guard = threading.Lock()

    def work(worker: Worker, shared: Path) -> None:
        with suppress(Stopped):
            for job in pending:
                results[job.label] = runner.run(job, worker, shared / job.name)
                runner.progress.done(results[job.label])
                with guard:
                    left[job.name] -= 1
                    if not left[job.name]:
                        shutil.rmtree(shared / job.name, ignore_errors=True)

    disk.sweep(disk.home() / "work")
    with disk.scratch(disk.home() / "work") as scratch:
        slots = min(len(jobs), at_once or _cores())
        workers = [Worker(scratch / f"worker-{number}") for number in range(slots)]
        # Daemons, so that Ctrl-C does not wait for a download.
        threads = [
            threading.Thread(target=work, args=(it, scratch / "shared"), daemon=True) for it in workers
        ]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        finally:
            for _ in pending:
                pass
            for worker in workers:
                worker.stop()
    return [results[job.label] for job in jobs]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
