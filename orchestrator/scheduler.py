"""Many jobs, side by side."""

import shutil
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from queue import SimpleQueue

from orchestrator.job.runner import Runner
from orchestrator.job.worker import Worker
from orchestrator.manifest import Report, Result
from orchestrator.plan import Job
from orchestrator.store import disk


def run_all(
    jobs: Sequence[Job], runner: Runner, at_once: int, gpu_slots: int = 1, *, fail_fast: bool = False
) -> Report:
    """The results, in the order of the jobs. With `fail_fast`, a failure stops all that have not ended."""
    runner.progress.planned([job.label for job in jobs])
    waiting = _Waiting(jobs, gpu_slots)
    ended: SimpleQueue[Result | BaseException] = SimpleQueue()
    results: dict[str, Result] = {}
    left = Counter(job.name for job in jobs)

    def work(worker: Worker, shared: Path) -> None:
        try:
            for job in waiting.take():
                result = runner.run(job, worker, shared / job.name)
                if fail_fast and not result.ok:
                    waiting.clear()
                ended.put(result)
        except BaseException as error:
            ended.put(error)

    disk.sweep(disk.home() / "work")
    with disk.scratch(disk.home() / "work") as scratch:
        workers = [Worker(scratch / f"worker-{number}") for number in range(min(len(jobs), at_once))]
        try:
            for worker in workers:
                # Daemons, so that Ctrl-C does not wait for a download.
                threading.Thread(target=work, args=(worker, scratch / "shared"), daemon=True).start()
            while len(results) < len(jobs):
                if isinstance(result := ended.get(), BaseException):
                    raise result
                results[result.dir] = result
                runner.progress.done(result)
                left[result.recipe] -= 1
                if not left[result.recipe]:
                    shutil.rmtree(scratch / "shared" / result.recipe, ignore_errors=True)
                if fail_fast and not result.ok:
                    break
        finally:
            waiting.clear()
            runner.stop()
            _stop_all(workers)
    return Report(
        results=[results[job.label] for job in jobs if job.label in results],
        skipped=[job.label for job in jobs if job.label not in results],
    )


def _stop_all(workers: Sequence[Worker]) -> None:
    """Together, since each waits for the engine to remove its containers."""
    threads = [threading.Thread(target=worker.stop) for worker in workers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class _Waiting:
    """The jobs that have not started. One that waits for the GPU holds up no other."""

    def __init__(self, jobs: Sequence[Job], gpu_slots: int) -> None:
        self._on_gpu = deque(job for job in jobs if job.toolchain.gpu)
        self._on_cpu = deque(job for job in jobs if not job.toolchain.gpu)
        self._gpu_slots = threading.Semaphore(gpu_slots)

    def take(self) -> Iterator[Job]:
        """One thread's jobs. The first threads keep the GPU busy until it has no more to do."""
        if self._gpu_slots.acquire(blocking=False):
            yield from _drain(self._on_gpu)
        yield from _drain(self._on_cpu)

    def clear(self) -> None:
        self._on_gpu.clear()
        self._on_cpu.clear()


def _drain(jobs: deque[Job]) -> Iterator[Job]:
    while True:
        try:
            yield jobs.popleft()
        except IndexError:
            return
