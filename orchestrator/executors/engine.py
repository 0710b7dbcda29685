"""The container engine: Docker, or Podman through the same socket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import docker

from orchestrator.errors import Unavailable

# The SDK lets the errors of requests, which are OSErrors, through.
ENGINE_ERRORS = (docker.errors.DockerException, OSError)


def connect() -> Any:
    """The SDK's low-level client."""
    return _connect(os.environ.get("DOCKER_HOST"))


@cache
def _connect(address: str | None) -> Any:
    try:
        return docker.from_env(timeout=600).api
    except ENGINE_ERRORS:
        raise _gone() from None


@contextmanager
def asking(what: str) -> Iterator[Any]:
    """The client, with its errors put into words."""
    try:
        yield connect()
    except docker.errors.APIError as error:
        raise Unavailable(f"The container engine cannot {what}: {error.explanation}") from None
    except ENGINE_ERRORS:
        raise _gone() from None


def platform() -> str:
    with asking("describe itself") as engine:
        return f"linux-{engine.info()['Architecture']}"


def _gone() -> Unavailable:
    return Unavailable(
        f"No container engine answers at {os.environ.get('DOCKER_HOST', 'the default socket')}. "
        "Start Docker or Podman, or pass --executor venv."
    )
