"""A node's end of a job. It shares no disk with the run: files come and go through Ray's object store."""

import os
import socket
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import ray

from orchestrator import toolchains
from orchestrator.errors import Unavailable
from orchestrator.executors import Choice
from orchestrator.job import fingerprint
from orchestrator.job.runner import Miss, Runner, as_failure
from orchestrator.job.worker import Worker
from orchestrator.manifest import Manifest
from orchestrator.store import digests, disk
from orchestrator.store.cache import open_cache


class Settings(NamedTuple):
    executor: Choice
    force: bool
    shared_cache: str | None


@dataclass(frozen=True)
class Request:
    miss: Miss
    files: dict[Path, Any]  # references to their contents, by their paths on the run's machine
    settings: Settings
    program: str
    definition: str  # the toolchain's digest
    platform: str


@dataclass(frozen=True)
class Reply:
    manifest: Manifest
    cached: bool
    files: dict[str, bytes]


def convert(request: Request) -> Reply:
    """The Ray task."""
    try:
        reply = _site(request.settings).convert(request)
    except ray.exceptions.RayError:
        raise
    except Exception as error:
        reply = Reply(as_failure(request.miss.blank, error), cached=False, files={})
    if reason := reply.manifest.reason:  # it should name the user's files, not our copies
        reply.manifest.reason = reason.replace(str(_site(request.settings).mirror), "")
    return reply


def unpack(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


class _NodeRunner(Runner):
    def _keeps(self, miss: Miss, key: str) -> bool:
        return key not in miss.tried


class _Site:
    """What a Ray worker keeps between jobs: its loaded converters, and the last model with its reference."""

    def __init__(self, settings: Settings) -> None:
        disk.sweep(disk.home() / "work")
        self._held = ExitStack()  # until the process ends; the next one sweeps the folder away
        self._folder = self._held.enter_context(disk.scratch(disk.home() / "work"))
        self._worker = Worker(self._folder / "worker")
        store = open_cache(settings.shared_cache)
        self._runner = _NodeRunner(self._folder / "out", store, settings.executor, settings.force)
        self._inputs = self._folder / "inputs"
        self.mirror = self._inputs / "root"
        self._received: dict[Path, str] = {}

    def convert(self, request: Request) -> Reply:
        miss = self._localised(request)
        out = disk.fresh(self._runner.out) / miss.job.label
        manifest, cached = self._runner.make(miss, self._worker, self._inputs / "shared")
        return Reply(manifest, cached, {name: (out / name).read_bytes() for name in manifest.paths})

    def _localised(self, request: Request) -> Miss:
        """The job, with this machine's copies of its files and of its toolchain's definition."""
        job, found, blank, tried = request.miss
        if request.program != fingerprint.program():
            raise _other_version()
        toolchain = _as_defined_here(job.toolchain)
        if toolchain.digest != request.definition:
            raise _other_version()
        if found.stamps != self._received:
            self._received = {}
            disk.fresh(self._inputs)
            for path, content in request.files.items():
                unpack({str(self._moved(path)): ray.get(content)}, self._inputs)
            self._received = found.stamps
        moved = {it.name: self._moved(getattr(found, it.name)) for it in fields(found)}
        moved["stamps"] = {}  # the run's machine watches the originals
        if (platform := toolchains.this_platform()) != request.platform:
            moved["settings"] = digests.of_data([found.settings, platform])
        reference = job.reference and _as_defined_here(job.reference)
        job = replace(job, toolchain=toolchain, reference=reference, folder=self._moved(job.folder))
        return Miss(job, replace(found, **moved), blank, tried)

    def _moved(self, value: Any) -> Any:
        """Paths keep their places among each other, so that a model finds its weights."""
        if isinstance(value, Path):
            return self.mirror / os.path.abspath(value).lstrip("/")
        if isinstance(value, dict):
            return {key: self._moved(item) for key, item in value.items()}
        return [self._moved(item) for item in value] if isinstance(value, list) else value


_site = cache(_Site)


def _as_defined_here(toolchain: toolchains.Toolchain) -> toolchains.Toolchain:
    return replace(toolchain, folder=toolchains.get(toolchain.name).folder)


def _other_version() -> Unavailable:
    return Unavailable(
        f"The node {socket.gethostname()} has another version of convert. Install the same one on every node."
    )
