"""The run's own end of a job on the cluster."""

import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import ray

from orchestrator.cluster import node
from orchestrator.diagnosis import last_words
from orchestrator.errors import ConvertError, Unavailable
from orchestrator.job import fingerprint
from orchestrator.job.memory import needed_mib
from orchestrator.job.runner import Miss, Runner
from orchestrator.job.worker import Stopped, Worker
from orchestrator.manifest import Manifest
from orchestrator.store import bucket, disk
from orchestrator.toolchains import this_platform

_RETRIES = 3  # after the death of a worker or a node
_on_cpu = ray.remote(num_cpus=1, max_retries=_RETRIES)(node.convert)
# A process of its own, since the next job may be given another GPU.
_on_gpu = ray.remote(num_cpus=1, num_gpus=1, max_calls=1, max_retries=_RETRIES)(node.convert)


@dataclass
class _Sent:
    """A file in Ray's object store, which stays there while some job holds this."""

    content: Any


@dataclass
class ClusterRunner(Runner):
    _sent: WeakValueDictionary[tuple[Path, str], _Sent] = field(default_factory=WeakValueDictionary)
    _one_at_a_time: threading.Lock = field(default_factory=threading.Lock)
    _lister: Worker | None = None
    _under_way: set[str] = field(default_factory=set)

    def capacity(self) -> tuple[int, int]:
        """Twice what the cluster can run, so that Ray has a queue to place and an autoscaler sees demand."""
        resources = ray.cluster_resources()
        gpu_slots = 2 * int(resources.get("GPU", 0)) or 1
        return 2 * int(resources.get("CPU", 0)) + gpu_slots, gpu_slots

    def stop(self) -> None:
        """Wait for the jobs to be cancelled: a call to Ray after we have left would start a cluster here."""
        super().stop()
        while self._under_way:
            time.sleep(0.05)

    def make(self, miss: Miss, worker: Worker, shared: Path) -> tuple[Manifest, bool]:
        self._under_way.add(miss.job.label)
        try:
            if self._stopping.is_set():
                raise Stopped
            return self._make(miss, worker)
        finally:
            self._under_way.remove(miss.job.label)

    def _make(self, miss: Miss, worker: Worker) -> tuple[Manifest, bool]:
        self.progress.step(miss.job.label, "on the cluster")
        files = {path: self._send(path, stamp) for path, stamp in miss.found.stamps.items()}
        request = node.Request(
            miss=miss,
            files={path: sent.content for path, sent in files.items()},
            settings=node.Settings(self.executor, self.force, self._shared_cache()),
            program=fingerprint.program(),
            definition=miss.job.toolchain.digest,
            platform=this_platform(),
        )
        reply = self._ask(request)
        with disk.scratch(worker.folder) as scratch:
            node.unpack(reply.files, scratch / "result")
            self._finish(miss, reply.manifest, scratch / "result")
        return reply.manifest, reply.cached

    def _keeps(self, miss: Miss, key: str) -> bool:
        """The node keeps a result whose key only it can tell."""
        return key in miss.tried

    def _list_weights(self, model: Path, worker: Worker) -> list[str]:
        """One process serves all threads, of which a large cluster has hundreds."""
        with self._one_at_a_time:
            self._lister = self._lister or worker
            return super()._list_weights(model, self._lister)

    def _shared_cache(self) -> str | None:
        return self.cache.location if bucket.is_url(self.cache.location) else None

    def _send(self, path: Path, stamp: str) -> _Sent:
        with self._one_at_a_time:
            if (sent := self._sent.get((path, stamp))) is None:
                sent = self._sent[path, stamp] = _Sent(ray.put(path.read_bytes()))
            return sent

    def _ask(self, request: node.Request) -> node.Reply:
        needs = _needs(request.miss)
        pending = (_on_gpu if needs["GPU"] else _on_cpu).options(memory=needs["memory"]).remote(request)
        try:
            while not ray.wait([pending], timeout=1)[0]:
                if self._stopping.is_set():
                    raise Stopped
                if needs["GPU"] and not ray.cluster_resources().get("GPU"):
                    raise Unavailable("The cluster has lost its last GPU node. Start one, and run again.")
            reply: node.Reply = ray.get(pending)
        except (Stopped, Unavailable):
            ray.cancel(pending, force=True)
            raise
        except ray.exceptions.RayError as error:
            raise ConvertError(
                f"The cluster could not run this job: {last_words(str(error))} "
                "Check `ray status`, and that every node has convert installed."
            ) from None
        return reply


def _needs(miss: Miss) -> dict[str, int]:
    """Never more than some node has, or Ray would queue the job for ever.

    With no GPU in the cluster, any node takes a GPU job, and reports it as a local run would.
    """
    known = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [it["Resources"] for it in known if it["Alive"] and it["Resources"].get("CPU")]
    with_gpu = [it for it in nodes if it.get("GPU")] if miss.job.toolchain.gpu else []
    largest = max((int(it.get("memory", 0)) for it in with_gpu or nodes), default=0)
    return {"GPU": int(bool(with_gpu)), "memory": min(needed_mib(miss.job, miss.found) << 20, largest)}
