"""A running agent: commands go in, and their outcome comes back."""

import json
import os
import shlex
import shutil
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from orchestrator import diagnosis, executors
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.errors import Unavailable
from orchestrator.quick_start import QUICK_ENVIRONMENT
from orchestrator.store import disk

MAX_LOG_MIB = 128

# All that a converter finds in its environment, besides its toolchain's own settings.
CLEAN_ENVIRONMENT = {
    "CI": "true",  # turns OpenVINO's telemetry off
    "ORT_DISABLE_TELEMETRY": "1",
    "LANG": "C.UTF-8",
    "LC_ALL": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "NO_COLOR": "1",
    **QUICK_ENVIRONMENT,
}


class Channel(Protocol):
    """An executor's line to its agent."""

    def send(self, line: bytes) -> None: ...
    def receive(self) -> bytes:
        """The next line, or nothing if the agent is gone."""

    def why_gone(self) -> str | None:
        """What became of the agent, or None if it was killed for its memory."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Ran:
    exit_code: int  # minus the signal's number, if one ended it
    log: str

    @property
    def ending(self) -> str:
        if self.exit_code < 0:
            return f"crashed ({signal.strsignal(-self.exit_code)})"
        return f"exited with {self.exit_code}"


class Session:
    """Runs commands one at a time, each in a process of its own, on files under `workspace`."""

    def __init__(
        self, environment: executors.Environment, workspace: Path, memory_mib: int | None = None
    ) -> None:
        self.environment, self.workspace = environment, workspace
        machine_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
        self._memory_mib = memory_mib or machine_mib * 9 // 10
        self._channel: Channel | None = None
        self._ready = False

    def start(self) -> Channel:
        """Start the agent if it is not running. It loads the vendor's modules while we go on."""
        if self._channel is None:
            shutil.copyfile(Path(__file__).parent / "inside/agent.py", self.workspace / "agent.py")
            start = executors.module(self.environment.executor).start
            self._channel, self._ready = start(self.environment, self.workspace, self._memory_mib), False
        return self._channel

    def run(
        self, argv: Sequence[str], folder: Path, log: Path, timeout: float, env: Mapping[str, str] = {}
    ) -> Ran:
        """Run a command in `folder`. The command line and its output are added to `log` as they come."""
        channel = self.start()
        if not self._ready:
            if error := self._receive(channel, "The toolchain").get("error"):
                self.close()
                raise Unavailable(
                    f"{self.environment.toolchain.name} does not work in {self.environment.location}: {error}. "
                    "Install the tool there, or use another image or executor."
                )
            self._ready = True
        with log.open("a", encoding="utf-8") as file:
            print("$", shlex.join([*(f"{name}={value}" for name, value in env.items()), *argv]), file=file)
        start = log.stat().st_size
        request = {
            "argv": list(argv),
            "env": dict(env),
            "path": self.environment.toolchain.path,
            "folder": str(folder.relative_to(self.workspace)),
            "home": str(disk.fresh(self.workspace / "home").relative_to(self.workspace)),
            "log": str(log.relative_to(self.workspace)),
            "timeout": timeout,
            "memory": self._memory_mib << 20,
            "log_limit": start + (MAX_LOG_MIB << 20),
        }
        channel.send(json.dumps(request).encode() + b"\n")
        name = command_name(argv)
        outcome = self._receive(channel, name)
        if log.stat().st_size > start + (MAX_LOG_MIB << 20):
            os.truncate(log, start + (1 << 20))
            outcome["stopped"] = "output"
        if outcome["stopped"]:
            raise StepFailed(self._stopped(outcome["stopped"], name, timeout))
        with log.open("rb") as written:
            written.seek(start)
            return Ran(outcome["exit_code"], written.read().decode(errors="replace"))

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()
            self._channel = None

    def _receive(self, channel: Channel, name: str) -> dict[str, Any]:
        if line := channel.receive():
            return dict(json.loads(line))
        why = channel.why_gone()
        self.close()
        if why is None:
            raise StepFailed(self._stopped("memory", name, 0))
        raise Unavailable(why)

    def _stopped(self, limit: str, name: str, timeout: float) -> Finding:
        if limit == "time":
            advice = "Raise the target's timeout_s if it needs longer."
            return Finding(diagnosis.TIMEOUT, "error", f"{name} timed out after {timeout:g} s. {advice}")
        if limit == "output":
            message = f"{name} printed more than {MAX_LOG_MIB} MiB and was stopped. Its log holds the start."
            return Finding(diagnosis.BROKEN_TOOLCHAIN, "error", message)
        message = f"{name} was killed, out of memory (the limit is {self._memory_mib} MiB)."
        advice = "Raise the target's memory_mib, or run fewer --jobs."
        return Finding(diagnosis.OUT_OF_MEMORY, "error", f"{message} {advice}")


def command_name(argv: Sequence[str]) -> str:
    """What to call a command in a message."""
    words = (word for word in argv if not word.startswith(("python", "-")))
    return "python" if "-c" in argv[:2] else next(words, argv[0]).rpartition("/")[2]
