"""A job's way from its recipe to the output folder: by the cache if possible, else by a worker."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from orchestrator import __version__, executors, sources
from orchestrator.errors import Unavailable, explain
from orchestrator.executors import Environment
from orchestrator.job import fingerprint
from orchestrator.job.memory import Memory, needed_mib
from orchestrator.job.order import Order
from orchestrator.job.worker import Stopped, Worker
from orchestrator.manifest import Manifest, Origin, Pin, Result
from orchestrator.plan import Job
from orchestrator.progress import Progress
from orchestrator.store import output
from orchestrator.store.cache import Cache
from orchestrator.toolchains import Toolchain


class Miss(NamedTuple):
    """A job that the cache has not served."""

    job: Job
    found: fingerprint.Fingerprint
    blank: Manifest
    tried: list[str]  # the keys that were looked up


@dataclass
class Runner:
    """What the jobs of a run share. Several threads call `run`, each with a worker of its own."""

    out: Path
    cache: Cache
    executor: executors.Choice = "auto"
    force: bool = False
    progress: Progress = field(default_factory=Progress)
    memory: Memory = field(default_factory=Memory)
    _busy: set[Worker] = field(default_factory=set)
    _stopping: threading.Event = field(default_factory=threading.Event)
    _prepared: dict[str, Environment | Unavailable] = field(default_factory=dict)
    _preparing: dict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))

    def run(self, job: Job, worker: Worker, shared: Path) -> Result:
        """Whatever goes wrong becomes the job's result."""
        started = time.monotonic()
        blank = _blank_manifest(job)
        try:
            manifest, cached = self._produce(job, blank, worker, shared)
        except Exception as error:
            if self._stopping.is_set():
                raise Stopped from None
            manifest, cached = as_failure(blank, error), False
            output.withdraw(self.out / job.label)
            with suppress(Exception):  # the report tells all the same
                output.deliver(manifest, None, self.out / job.label)
        return Result.of(manifest, cached=cached, seconds=time.monotonic() - started)

    def capacity(self) -> tuple[int, int]:
        """How many jobs to run at once, and how many of them on a GPU, unless the user says."""
        return _cores(), 1

    def stop(self) -> None:
        """The run is over: what goes wrong from now on is no job's fault."""
        self._stopping.set()

    def _produce(self, job: Job, blank: Manifest, worker: Worker, shared: Path) -> tuple[Manifest, bool]:
        if sources.is_remote(job.recipe.source.uri):
            self.progress.step(job.label, "fetching the model")
        found = fingerprint.take(job, lambda model: self._list_weights(model, worker))
        blank.source = found.origin
        tried = []
        for executor in executors.candidates(job.toolchain, self.executor):
            if pin := executors.known_pin(job.toolchain, executor):
                tried.append(found.key(executor, pin))
                if manifest := self._reuse(job, tried[-1], blank):
                    return manifest, True
        return self.make(Miss(job, found, blank, tried), worker, shared)

    def _list_weights(self, model: Path, worker: Worker) -> list[str]:
        return list(worker.call("list_weights", model))

    def make(self, miss: Miss, worker: Worker, shared: Path) -> tuple[Manifest, bool]:
        """Deliver the result, and say whether it was cached after all, under a key that took the toolchain to tell."""
        job, found, blank, tried = miss
        self.progress.step(job.label, f"preparing {job.toolchain.name}")
        environment = self._environment(job.toolchain)
        blank.key = key = found.key(environment.executor, environment.pin, environment.gpu)
        blank.toolchain = Pin(
            name=job.toolchain.name,
            version=job.toolchain.version,
            executor=environment.executor,
            pin=environment.pin,
            image=environment.location if environment.executor == "container" else None,
            gpu=environment.gpu,
        )
        if key not in tried and (manifest := self._reuse(job, key, blank)):
            return manifest, True

        reference = self._environment(job.reference) if job.reference else None
        order = Order(
            job,
            found,
            environment,
            blank,
            worker.folder,
            shared,
            reference,
            lessons=self.cache.lessons,
            force=self.force,
        )
        with self.memory.holding(needed_mib(job, found)), self._share_of_cores(worker) as threads:
            made: Manifest = worker.call(
                "convert",
                replace(order, threads=threads),
                tell=lambda step: self.progress.step(job.label, step, worker.folder / "bench/attempt.log"),
                patience=job.target.timeout_s + 120,
            )
        self._finish(miss, made, order.result)
        return made, False

    @contextmanager
    def _share_of_cores(self, worker: Worker) -> Iterator[int]:
        """A runtime's threads wait for each other, so jobs that each take every core are all slow."""
        self._busy.add(worker)
        try:
            yield max(1, _cores() // len(self._busy)) if len(self._busy) > 1 else 0
        finally:
            self._busy.remove(worker)

    def _finish(self, miss: Miss, made: Manifest, folder: Path) -> None:
        miss.found.require_unchanged()
        output.deliver(made, folder, self.out / miss.job.label)
        try:
            if made.key and made.files and self._keeps(miss, made.key):
                self.cache.put(made.key, made, folder)
        except OSError as error:
            self.progress.say(f"{miss.job.label}: not cached. {explain(error)}")

    def _keeps(self, miss: Miss, key: str) -> bool:
        return True

    def _reuse(self, job: Job, key: str, blank: Manifest) -> Manifest | None:
        if self.force or (entry := self.cache.get(key)) is None:
            return None
        manifest, folder = entry
        # Another recipe may have asked for the same thing.
        own = {name: getattr(blank, name) for name in ("recipe", "target", "verify", "source")}
        manifest = manifest.model_copy(update=own)
        try:
            output.deliver(manifest, folder, self.out / job.label)
        except output.EntryChanged:
            return None
        return manifest

    def _environment(self, toolchain: Toolchain) -> Environment:
        """Each toolchain is prepared once a run, and one that cannot be is not asked again."""
        which = repr(toolchain)
        with self._preparing[which]:
            if which not in self._prepared:
                try:
                    self._prepared[which] = executors.prepare(toolchain, self.executor, self.progress.say)
                except Unavailable as refusal:
                    self._prepared[which] = refusal
        if isinstance(prepared := self._prepared[which], Unavailable):
            raise Unavailable(str(prepared))
        return prepared


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def as_failure(blank: Manifest, error: Exception) -> Manifest:
    blank.status = "unavailable" if isinstance(error, Unavailable) else "failed"
    blank.reason = explain(error)
    return blank


def _blank_manifest(job: Job) -> Manifest:
    return Manifest(
        program=__version__,
        recipe=job.name,
        target=job.target.label,
        status="failed",
        precision=job.target.precision,
        verify=job.target.verify,
        source=Origin(uri=sources.public(job.recipe.source.uri)),
        toolchain=Pin(name=job.toolchain.name, version=job.toolchain.version),
        options=job.options.model_dump(mode="json"),
    )
