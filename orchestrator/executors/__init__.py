"""Executors run commands in a toolchain, and know no vendor.

Each is a module with `prepare`, which finds or installs the toolchain, and `start`, which starts the agent in it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import Literal

from orchestrator import toolchains
from orchestrator.errors import Unavailable
from orchestrator.executors import gpu
from orchestrator.store import digests
from orchestrator.toolchains import Toolchain

Choice = Literal["auto", "container", "venv", "host"]
Say = Callable[[str], None]


@dataclass(frozen=True)
class Environment:
    """A toolchain that is ready to run."""

    toolchain: Toolchain
    executor: str
    location: str  # an image's id, or a Python's path
    pin: str
    gpu: str | None = None


def module(executor: str) -> ModuleType:
    return import_module(f"{__name__}.{executor}")


def candidates(toolchain: Toolchain, choice: Choice) -> list[str]:
    if choice != "auto":
        return [choice]
    # A Jetson's engines are built by its own TensorRT: NVIDIA's stock images are for servers.
    if toolchain.gpu and gpu.is_jetson() and toolchain.image == toolchains.get(toolchain.name).image:
        return ["host"]
    venv = ["venv"] if toolchain.is_python_packages else []
    return ["container", *venv, *(["host"] if toolchain.version_command else [])]


def known_pin(toolchain: Toolchain, executor: str) -> str | None:
    """The pin, where it can be told without asking an engine or the tool."""
    if toolchain.gpu or executor == "host":
        return None
    if toolchain.image:
        return toolchain.image if executor == "container" and "@sha256:" in toolchain.image else None
    base = [toolchain.base_image] if executor == "container" else []
    return f"sha256:{digests.of_data([toolchain.digest, *base]) if base else toolchain.digest}"


def prepare(toolchain: Toolchain, choice: Choice, say: Say) -> Environment:
    """Ready the toolchain with the first executor that works."""
    device = gpu.require_gpu(toolchain.name) if toolchain.gpu else None
    refusals: dict[str, str] = {}
    for executor in candidates(toolchain, choice):
        try:
            environment: Environment = module(executor).prepare(toolchain, say)
        except Unavailable as refusal:
            refusals[executor] = str(refusal)
            continue
        if refusals:
            say(f"{toolchain.name}: using the {executor} executor. {refusals['container']}")
        return replace(environment, gpu=device)
    if len(refusals) == 1:
        raise Unavailable(*refusals.values())
    raise Unavailable(" ".join(f"[{executor}] {refusal}" for executor, refusal in refusals.items()))


def require_platform(toolchain: Toolchain, platform: str) -> None:
    if platform not in toolchain.platforms:
        raise Unavailable(
            f"{toolchain.name} has no build for {platform}. Run it on {' or '.join(toolchain.platforms)}."
        )
