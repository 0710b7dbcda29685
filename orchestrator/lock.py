"""`convert.lock`: the toolchains, images and sources that a set of recipes was last run with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from orchestrator import sources
from orchestrator.errors import Unavailable, UsageError
from orchestrator.executors import Say
from orchestrator.job import fingerprint
from orchestrator.manifest import Origin, Record
from orchestrator.plan import Job
from orchestrator.store import disk
from orchestrator.toolchains import Toolchain

LOCK_FILE = "convert.lock"


class Lock(Record):
    format: Literal[1]
    toolchains: dict[str, str] = Field(
        default_factory=dict
    )  # the hash of each definition and its requirements
    images: dict[str, str] = Field(default_factory=dict)  # from tag to digest
    sources: dict[str, Origin] = Field(default_factory=dict)  # by recipe


def update(path: Path, jobs: Sequence[Job], say: Say) -> None:
    """Pin these jobs anew. What the file says of others stays."""
    from orchestrator.executors import images
    from orchestrator.job.tasks import list_weights

    lock = _read(path) if path.exists() else Lock(format=1)
    for job in jobs:
        lock.toolchains |= {_definition(toolchain): toolchain.digest for toolchain in _toolchains(job)}
        lock.sources[job.name] = fingerprint.take(job, lambda model: list_weights(model, say)).origin
    users = {
        image: toolchain for job in jobs for toolchain in _toolchains(job) if (image := _image(toolchain))
    }
    for image, toolchain in sorted(users.items()):
        try:
            lock.images[image] = images.pinned(images.name_of(toolchain) if toolchain.image else image)
        except Unavailable as refusal:
            outcome = (
                "keeps its old pin" if image in lock.images else "is not pinned, so --locked will not use it"
            )
            say(f"{image} {outcome}. {refusal}")
    disk.write_whole(path.absolute(), lock.model_dump_json(indent=2) + "\n")


def apply(path: Path, jobs: Sequence[Job]) -> list[Job]:
    """The jobs, held to the lock."""
    lock = _read(path)
    return [_hold(job, lock, path) for job in jobs]


def _hold(job: Job, lock: Lock, path: Path) -> Job:
    def outdated(what: str) -> UsageError:
        return UsageError(f"{path} does not match {what}. Run `convert lock` on the recipes to update it.")

    source, origin = job.recipe.source, lock.sources.get(job.name)
    if not origin or origin.uri != sources.public(source.uri) or source.sha256 not in (None, origin.sha256):
        raise outdated(f"the source of {job.name}")
    for toolchain in _toolchains(job):
        if lock.toolchains.get(_definition(toolchain)) != toolchain.digest:
            raise outdated(f"the toolchain {toolchain.name}")
    if job.target.image and job.target.image not in lock.images:
        raise outdated(f"the image {job.target.image}")
    return replace(
        job,
        recipe=job.recipe.model_copy(update={"source": source.model_copy(update={"sha256": origin.sha256})}),
        toolchain=_with_pinned_image(job.toolchain, lock),
        reference=job.reference and _with_pinned_image(job.reference, lock),
        locked_weights=origin.weights,
    )


def _with_pinned_image(toolchain: Toolchain, lock: Lock) -> Toolchain:
    pinned = lock.images.get(_image(toolchain) or "")
    if toolchain.image:
        # With no pin no engine can find the image, which leaves the host.
        return replace(toolchain, image=pinned or "sha256:unlocked", local_image=None)
    return replace(toolchain, base_image=pinned)


def _toolchains(job: Job) -> list[Toolchain]:
    return [job.toolchain, *filter(None, [job.reference])]


def _definition(toolchain: Toolchain) -> str:
    return " ".join([toolchain.name, *toolchain.build_args.values()])


def _image(toolchain: Toolchain) -> str | None:
    return toolchain.image or toolchain.base_image


def _read(path: Path) -> Lock:
    try:
        return Lock.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(f"There is no {path}. Run `convert lock` on the recipes first.") from None
    except ValueError:
        raise UsageError(
            f"{path} is no lock file that this version reads. Move it, and run `convert lock`."
        ) from None
