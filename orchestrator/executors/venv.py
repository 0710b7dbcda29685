"""A toolchain in a virtual environment of its own: the image's locked packages, with no engine."""

import os
import shutil
import sys
from pathlib import Path

from orchestrator.errors import Unavailable
from orchestrator.executors import Environment, Say, installer, known_pin, packages, require_platform
from orchestrator.executors.process import ProcessChannel
from orchestrator.retries import Passing
from orchestrator.store import disk
from orchestrator.toolchains import Toolchain, this_platform


def prepare(toolchain: Toolchain, say: Say) -> Environment:
    if not toolchain.is_python_packages:
        raise Unavailable(
            f"{toolchain.name} needs an image, which a venv cannot run. Use --executor container."
        )
    require_platform(toolchain, this_platform())
    venv = _venv(toolchain)
    if not is_installed(toolchain):
        venv.parent.mkdir(parents=True, exist_ok=True)
        with disk.locked(venv.parent):
            if not is_installed(toolchain):
                say(f"{toolchain.name}: installing {toolchain.version} in a venv (first use only)")
                _install(toolchain, venv, say)
    return Environment(toolchain, "venv", str(venv / "bin/python"), str(known_pin(toolchain, "venv")))


def start(environment: Environment, workspace: Path, memory_mib: int) -> ProcessChannel:
    venv = Path(environment.location).parents[1]
    variables = {"PATH": f"{venv}/bin:/usr/bin:/bin", "LD_LIBRARY_PATH": f"{venv}/lib"}
    return ProcessChannel(environment, workspace, variables)


def is_installed(toolchain: Toolchain) -> bool:
    venv = _venv(toolchain)
    return (venv / "installed").exists() and (venv / "bin/python").exists()


def _venv(toolchain: Toolchain) -> Path:
    return disk.home() / "toolchains" / toolchain.name / toolchain.digest[:16]


def _install(toolchain: Toolchain, venv: Path, say: Say) -> None:
    shutil.rmtree(venv, ignore_errors=True)  # what an interrupted install left
    try:
        packages.uv("venv", "--no-project", "--python", _python(str(toolchain.python), say), venv)
    except Passing as error:
        raise Unavailable(
            f"{toolchain.name} needs Python {toolchain.python}: {error}. Put that version on PATH."
        ) from None
    # Old wheels link to libpython, which the loader does not find unless Python itself is linked to it.
    for library in (venv / "bin/python").resolve().parents[1].glob(f"lib/libpython{toolchain.python}*.so*"):
        (venv / "lib" / library.name).symlink_to(library)
    packages.install(toolchain, "--python", venv / "bin/python", "--compile-bytecode")
    (venv / "installed").touch()


def _python(version: str, say: Say) -> str:
    """A Python of this version: one that is here already, else conda-forge's, else one that uv downloads."""
    if sys.version.startswith(f"{version}."):
        return os.path.realpath(sys.executable)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    for python in (*pyenv.glob(f"{version}.*/bin/python"), shutil.which(f"python{version}")):
        if python and _succeeds(python, "-c", ""):  # a pyenv shim exists for versions that it will not run
            return str(python)
    say(f"Getting Python {version}")
    if conda := shutil.which("micromamba"):
        ours = disk.home() / "pythons" / version
        ours.parent.mkdir(parents=True, exist_ok=True)
        create = ("create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", ours)
        with disk.locked(ours.parent):
            if not (ours / "installed").exists():
                shutil.rmtree(ours, ignore_errors=True)
            if ours.exists() or _succeeds(conda, *create, f"python={version}"):
                (ours / "installed").touch()
                return str(ours / "bin/python")
    return version


def _succeeds(*argv: str | Path) -> bool:
    return installer.run(*argv).returncode == 0
