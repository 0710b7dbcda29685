"""An agent that is a plain child process, as in a venv or on the host."""

import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.diagnosis import last_words
from orchestrator.executors import Environment
from orchestrator.executors.session import CLEAN_ENVIRONMENT


class ProcessChannel:
    def __init__(self, environment: Environment, workspace: Path, variables: Mapping[str, str]) -> None:
        toolchain = environment.toolchain
        self._complaints = tempfile.TemporaryFile(dir=workspace)  # noqa: SIM115
        self._process = subprocess.Popen(
            [environment.location, "agent.py", *toolchain.preload],
            cwd=workspace,
            env={**CLEAN_ENVIRONMENT, "HOME": str(workspace / "home"), **toolchain.env, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            bufsize=0,
            start_new_session=True,  # Ctrl-C must not stop it before it has stopped the converter
        )

    def send(self, line: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` will tell
            self._process.stdin.write(line)

    def receive(self) -> bytes:
        assert self._process.stdout
        return bytes(self._process.stdout.readline())

    def why_gone(self) -> str:
        code = self._process.wait()
        self._complaints.seek(0)
        words = last_words(self._complaints.read().decode(errors="replace"))
        return (
            f"The toolchain's Python ended with status {code} ({words}). Run again, or try another executor."
        )

    def close(self) -> None:
        self._process.communicate()
        self._complaints.close()
