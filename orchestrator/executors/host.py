"""A tool that is installed on this machine, as trtexec is on a Jetson."""

import os
import re
import shutil
import site
import sys
from dataclasses import replace
from pathlib import Path

from orchestrator.diagnosis import StepFailed, last_words
from orchestrator.errors import Unavailable
from orchestrator.executors import Environment, Say
from orchestrator.executors.process import ProcessChannel
from orchestrator.executors.session import Session
from orchestrator.store import disk
from orchestrator.toolchains import Toolchain

# What a tool needs to find itself and its GPU. Nothing else is passed on, so no credential is.
_PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "CUDA_VISIBLE_DEVICES", "PYENV_VERSION")


def prepare(toolchain: Toolchain, say: Say) -> Environment:
    if not toolchain.version_command:
        raise Unavailable(f"{toolchain.name} does not run on the host. Use --executor container.")
    environment = Environment(toolchain, "host", shutil.which("python3") or sys.executable, pin="")
    with disk.scratch(disk.home() / "work") as workspace:
        session = Session(environment, workspace)
        try:
            ran = session.run(toolchain.version_command, workspace, workspace / "log", timeout=120)
        except StepFailed as failure:
            raise Unavailable(str(failure)) from None
        finally:
            session.close()
    version = re.search(toolchain.version_pattern, ran.log, re.MULTILINE)
    if ran.exit_code == 127 or not version:
        raise Unavailable(
            f"This machine does not have {toolchain.name} ({last_words(ran.log)}). "
            f"Put version {toolchain.version} on PATH, or name the toolchain that it has."
        )
    return replace(environment, pin=version[0])


def start(environment: Environment, workspace: Path, memory_mib: int) -> ProcessChannel:
    variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    return ProcessChannel(environment, workspace, {**variables, "PYTHONUSERBASE": site.getuserbase()})
