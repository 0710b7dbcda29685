"""A toolchain in a container that sees one folder and no network."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker
from docker.utils.socket import STDOUT, SocketError, frames_iter

from orchestrator.diagnosis import last_words
from orchestrator.errors import Unavailable
from orchestrator.executors import Environment, Say, engine, images, known_pin
from orchestrator.executors.session import CLEAN_ENVIRONMENT
from orchestrator.toolchains import Toolchain

_LABEL = "model-convert.workspace"
# The agent stops a command at its limit. The kernel's limit is the backstop, and lies a little above:
# right at it, a process can thrash for minutes rather than die.
_HEADROOM_MIB = 256


def prepare(toolchain: Toolchain, say: Say) -> Environment:
    image = images.ensure(toolchain, say)
    return Environment(toolchain, "container", image, known_pin(toolchain, "container") or image)


def start(environment: Environment, workspace: Path, memory_mib: int) -> "ContainerChannel":
    with engine.asking(
        f"start {environment.toolchain.name}, whose image needs python3 on its PATH"
    ) as client:
        _remove_never_started(client)
        container = _create(client, environment, workspace, memory_mib)
        try:
            return ContainerChannel(client, container, workspace)
        except BaseException:
            _remove(client, container)
            raise


def remove_all(workspace: Path) -> None:
    """Containers remove themselves when their agent's input closes. This waits until they have."""
    with suppress(Unavailable), engine.asking("list its containers") as client:
        for container in client.containers(all=True, filters={"label": f"{_LABEL}={workspace}"}):
            _remove(client, container["Id"])


class ContainerChannel:
    def __init__(self, client: Any, container: str, workspace: Path) -> None:
        self._client, self._container, self._workspace = client, container, workspace
        self._started = int(time.time()) - 1
        self._stream = client.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        self._socket: socket.socket = getattr(self._stream, "_sock", self._stream)  # over TLS it is bare
        self._socket.settimeout(None)
        self._frames = frames_iter(self._stream, tty=False)
        self._complaints = b""
        client.start(container)

    def send(self, line: bytes) -> None:
        with suppress(OSError):  # `receive` will tell
            self._socket.sendall(line)

    def receive(self) -> bytes:
        line = b""
        with suppress(OSError, SocketError):
            for stream, data in self._frames:
                if stream != STDOUT:
                    self._complaints = (self._complaints + data)[-4096:]
                elif (line := line + data).endswith(b"\n"):
                    return bytes(line)
        return b""

    def why_gone(self) -> str | None:
        try:
            only = {"container": self._container, "event": "oom"}
            if list(self._client.events(since=self._started, until=int(time.time()) + 1, filters=only)):
                return None
        except engine.ENGINE_ERRORS:
            return "The container engine went away during the job. Start it, and run again."
        if b"agent.py" in self._complaints and b"No such file" in self._complaints:
            return (
                f"The container engine cannot see {self._workspace}: it runs on another machine, or outside "
                "this container. Set CONVERT_HOME to a folder that both see, or pass --executor venv."
            )
        words = last_words(self._complaints.decode(errors="replace"))
        return f"The container stopped during the job ({words}). Check the engine, and run again."

    def close(self) -> None:
        self._socket.close()
        _remove(self._client, self._container)


def _create(client: Any, environment: Environment, workspace: Path, memory_mib: int) -> str:
    toolchain = environment.toolchain
    security = " ".join(client.info().get("SecurityOptions") or [])
    # A rootless engine shows the caller to the container as root.
    user = "0:0" if "rootless" in security else f"{os.getuid()}:{os.getgid()}"
    gpus = docker.types.DeviceRequest(
        device_ids=[os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0] or "0"],
        capabilities=[["gpu"]],
    )
    host = client.create_host_config(
        auto_remove=True,
        binds={str(workspace): {"bind": "/work", "mode": "rw,z"}},
        cap_drop=["ALL"],
        device_requests=[gpus] if toolchain.gpu else None,
        log_config={"type": "none"},
        mem_limit=(memory_mib + _HEADROOM_MIB) << 20,
        memswap_limit=(memory_mib + _HEADROOM_MIB) << 20,
        network_mode="none",
        pids_limit=4096,
        read_only=True,
        security_opt=["no-new-privileges"],
        shm_size=toolchain.shm_mib << 20,
        tmpfs={"/tmp": "exec"},
        userns_mode="host" if "userns" in security else None,
    )
    created = client.create_container(
        environment.location,
        entrypoint=["python3", "agent.py", *toolchain.preload],
        environment={**CLEAN_ENVIRONMENT, "HOME": "/work/home", **toolchain.env},
        host_config=host,
        labels={_LABEL: str(workspace)},
        stdin_open=True,
        use_config_proxy=False,  # proxy settings can hold a password
        user=user,
        working_dir="/work",
    )
    return str(created["Id"])


def _remove(client: Any, container: str) -> None:
    with suppress(*engine.ENGINE_ERRORS):
        try:
            client.remove_container(container, force=True, v=True)
        except docker.errors.APIError:  # it is removing itself
            client.wait(container, timeout=30, condition="removed")


def _remove_never_started(client: Any) -> None:
    """A run that was killed between creating a container and starting it leaves one that never exits."""
    for container in client.containers(all=True, filters={"label": _LABEL, "status": "created"}):
        if not Path(container["Labels"][_LABEL]).exists():
            _remove(client, container["Id"])
