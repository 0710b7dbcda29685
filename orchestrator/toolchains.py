"""Toolchains: one pinned version of one vendor's tool each, defined by a folder in `containers/`."""

import hashlib
import os
import platform
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from orchestrator.errors import UsageError, suggest
from orchestrator.limits import Limits
from orchestrator.store import digests

_PACKAGE = Path(__file__).parent
# Inside the package in a wheel, beside it in a checkout.
CONTAINERS = _PACKAGE / "containers" if (_PACKAGE / "containers").is_dir() else _PACKAGE.parent / "containers"
ENTRY_POINTS = "convert.backends"

_PYTHON_RELEASES = {
    "3.7": "3.7.17",
    "3.8": "3.8.20",
    "3.9": "3.9.23",
    "3.10": "3.10.18",
    "3.11": "3.11.13",
    "3.12": "3.12.11",
}


@dataclass(frozen=True)
class Toolchain:
    """The keys of `toolchain.toml`, which docs/backends.md explains."""

    name: str
    folder: Path
    backend: str
    version: str
    description: str
    platforms: list[str]
    aliases: list[str] = field(default_factory=list)
    precisions: list[str] = field(default_factory=lambda: ["fp32"])
    forms: dict[str, str] = field(default_factory=dict)
    python: str | None = None
    image: str | None = None
    local_image: str | None = None
    base_image: str | None = None
    build_args: dict[str, str] = field(default_factory=dict)
    gpu: bool = False
    shm_mib: int = 64
    env: dict[str, str] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    preload: list[str] = field(default_factory=list)
    version_command: list[str] = field(default_factory=list)
    version_pattern: str = r"\S+"
    limits: Limits = field(default_factory=Limits)
    limits_fit_any_image: bool = False

    @property
    def requirements(self) -> Path:
        return self.folder / "requirements.txt"

    @property
    def dockerfile(self) -> Path:
        own = self.folder / "Dockerfile"
        return own if own.exists() else CONTAINERS / "Dockerfile"

    @property
    def is_python_packages(self) -> bool:
        """Whether its requirements are all there is to it, so that a venv can hold it."""
        return bool(self.python) and not self.image and self.dockerfile.parent != self.folder

    @cached_property
    def digest(self) -> str:
        """Of everything that decides what gets installed."""
        files = [path for path in (self.requirements, self.folder / "Dockerfile") if path.exists()]
        hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
        return digests.of_data([self.version, self.python, self.build_args, hashes])


def this_platform() -> str:
    return f"{sys.platform}-{platform.machine()}"


def get(name: str) -> Toolchain:
    # The usual case reads one file, and no entry points.
    if name in os.listdir(CONTAINERS) and (CONTAINERS / name).is_dir():
        return _read(CONTAINERS / name)
    by_name = {alias: toolchain for toolchain in every() for alias in (toolchain.name, *toolchain.aliases)}
    if name not in by_name:
        hint = suggest(name, by_name)
        raise UsageError(f"there is no toolchain '{name}'. {hint} `convert toolchains` lists them.")
    return by_name[name]


def every() -> list[Toolchain]:
    definitions = (path for folder in _folders() for path in folder.glob("*/toolchain.toml"))
    return sorted((_read(path.parent) for path in definitions), key=lambda toolchain: toolchain.name)


def _folders() -> Iterator[Path]:
    """Ours, and the `containers/` in each third party's backend package."""
    from importlib.metadata import entry_points

    yield CONTAINERS
    for entry in entry_points(group=ENTRY_POINTS):
        yield Path(entry.load().__file__).parent / "containers"


@cache
def _read(folder: Path) -> Toolchain:
    keys = tomllib.loads((folder / "toolchain.toml").read_text(encoding="utf-8"))
    limits = {key: tuple(it) if isinstance(it, list) else it for key, it in keys.pop("limits", {}).items()}
    if (python := keys.get("python")) and "base_image" not in keys:
        mirror = os.environ.get("CONVERT_BASE_IMAGE", "").replace("{python}", python)
        keys["base_image"] = mirror or f"python:{_PYTHON_RELEASES[python]}-slim-bookworm"
    return Toolchain(name=folder.name, folder=folder, limits=Limits(**limits), **keys)  # type: ignore[arg-type]
