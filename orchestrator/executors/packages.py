"""Installing a toolchain's locked packages with uv, for a venv and for an image alike."""

import os
from pathlib import Path

from uv import find_uv_bin

from orchestrator.diagnosis import clean
from orchestrator.errors import Unavailable
from orchestrator.executors import installer
from orchestrator.retries import Passing, patiently
from orchestrator.toolchains import Toolchain


def uv(*arguments: str | Path) -> None:
    variables = dict(os.environ)
    if "PIP_INDEX_URL" in variables:  # uv does not read pip's settings
        variables.setdefault("UV_DEFAULT_INDEX", variables["PIP_INDEX_URL"])
    done = installer.run(find_uv_bin(), "--quiet", *arguments, env=variables)
    if done.returncode:
        raise Passing(" ".join(clean(done.stderr).split())[-400:])


def install(toolchain: Toolchain, *where: str | Path) -> None:
    exactly = (
        "--no-deps",
        "--require-hashes",
        "--only-binary",
        ":all:",
        "--requirements",
        toolchain.requirements,
    )
    try:
        patiently(lambda: uv("pip", "install", *exactly, *where))
    except Passing as error:
        raise Unavailable(
            f"Cannot install {toolchain.name}: {error}. Check the network and the free disk space, then run again."
        ) from None
