"""Finding, pulling and building a toolchain's image."""

import shutil
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker

from orchestrator.diagnosis import last_words
from orchestrator.errors import Unavailable
from orchestrator.executors import Say, engine, known_pin, packages, require_platform
from orchestrator.retries import Passing, patiently
from orchestrator.store import digests, disk
from orchestrator.toolchains import Toolchain

# A registry that says one of these will say it again.
_FINAL = ("not found", "denied", "unauthorized", "manifest unknown", "no such host", "invalid reference")


def ensure(toolchain: Toolchain, say: Say) -> str:
    """The id of the toolchain's image, which is pulled or built if the engine lacks it."""
    if image := find(name_of(toolchain)):
        return str(image["Id"])
    if toolchain.image:
        return str(obtain(toolchain.image, say)["Id"])
    require_platform(toolchain, engine.platform())
    builds = disk.home() / "toolchains" / toolchain.name
    builds.mkdir(parents=True, exist_ok=True)
    with disk.locked(builds):
        if not find(name_of(toolchain)):
            disk.sweep(builds)
            with disk.scratch(builds) as context:
                _build(toolchain, context, say)
    return str(obtain(name_of(toolchain), say)["Id"])


def name_of(toolchain: Toolchain) -> str:
    if toolchain.local_image and find(toolchain.local_image):
        return toolchain.local_image
    version = digests.of_data([known_pin(toolchain, "container"), digests.of_file(toolchain.dockerfile)])
    return toolchain.image or f"convert-toolchain/{toolchain.name}:{version[:16]}"


def find(name: str) -> dict[str, Any] | None:
    with engine.asking(f"look for {name}") as client, suppress(docker.errors.NotFound):
        return dict(client.inspect_image(name))
    return None


def obtain(name: str, say: Say) -> dict[str, Any]:
    if image := find(name):
        return image
    if name.startswith("sha256:"):
        raise Unavailable(
            f"The locked image {name} is not on this machine. Push it, and run `convert lock` again."
        )
    try:
        patiently(lambda: _pull(name, say))
    except Passing as error:
        raise _cannot_pull(name, str(error)) from None
    with engine.asking(f"find {name} after pulling it") as client:
        return dict(client.inspect_image(name))


def pinned(name: str) -> str:
    """The name by digest, as its registry gives it. An image that is only on this machine goes by its id."""
    repository = docker.utils.parse_repository_tag(name)[0]
    local = find(name)
    known = [
        digest for digest in (local or {}).get("RepoDigests") or [] if digest.startswith(f"{repository}@")
    ]
    if local and not known:
        return str(local["Id"])
    try:
        with engine.asking(f"look up {name}") as client:
            return f"{repository}@{client.inspect_distribution(name)['Descriptor']['digest']}"
    except Unavailable:
        if known:
            return str(known[0])
        raise


def _pull(name: str, say: Say) -> None:
    with engine.asking(f"pull {name}") as client:
        try:
            events = client.pull(name, stream=True, decode=True)
            say(f"Pulling {name}")
            fault = next((event["error"] for event in events if "error" in event), None)
        except docker.errors.APIError as error:
            fault = str(error.explanation)
    if fault and any(word in fault.lower() for word in _FINAL):
        raise _cannot_pull(name, fault)
    if fault:
        raise Passing(fault)


def _cannot_pull(name: str, fault: str) -> Unavailable:
    gist = fault.rpartition(": ")[2]
    return Unavailable(f"Cannot pull {name} ({gist}). Check the name, the network and `docker login`.")


def _build(toolchain: Toolchain, context: Path, say: Say) -> None:
    if toolchain.base_image is None:
        raise Unavailable("convert.lock has no digest for its base image. Run `convert lock` with an engine.")
    base = obtain(toolchain.base_image, say)["Id"]
    say(f"{toolchain.name}: building the image of {toolchain.version} (first use only)")
    shutil.copytree(toolchain.folder, context, dirs_exist_ok=True)
    shutil.copyfile(toolchain.dockerfile, context / "Dockerfile")
    if toolchain.is_python_packages:
        wheels = f"{engine.platform().removeprefix('linux-')}-manylinux_2_36"
        target = ("--python-version", str(toolchain.python), "--python-platform", wheels)
        packages.install(toolchain, "--python", sys.executable, *target, "--target", context / "site")
    said: deque[str] = deque(maxlen=50)
    with engine.asking(f"build the image of {toolchain.name}") as client:
        for event in client.build(
            path=str(context),
            tag=name_of(toolchain),
            buildargs={"BASE": base, "PYTHON": toolchain.python or "", **toolchain.build_args},
            network_mode="none" if toolchain.is_python_packages else None,
            forcerm=True,
            rm=True,
            decode=True,
        ):
            said.append(event.get("stream") or event.get("error") or "")
            if "error" in event:
                raise Unavailable(
                    f"Cannot build the image of {toolchain.name} on {toolchain.base_image}: "
                    f"{last_words(''.join(said))}. Check the base image and the network."
                )
