"""Running jobs on Ray. This machine plans, fetches and caches; Ray places, queues and retries the conversions."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from urllib.parse import urlsplit

from orchestrator.diagnosis import last_words
from orchestrator.errors import ConvertError, UsageError
from orchestrator.job.runner import Runner
from orchestrator.retries import Passing, patiently


@contextmanager
def connected(address: str, local: Runner) -> Iterator[Runner]:
    """A runner like `local`, whose jobs go to the cluster."""
    if not find_spec("ray"):
        raise UsageError("--cluster needs an extra: pip install 'model-convert[ray]'")
    if address != "auto":
        _require_answer(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    from orchestrator.cluster.driver import ClusterRunner

    ours = not ray.is_initialized()
    try:
        if ours:
            patiently(lambda: _join(address))
    except Exception as error:
        raise ConvertError(
            f"Cannot join the Ray cluster at {address}: {last_words(str(error))} Check that it has this "
            "machine's Python, Ray and RAY_AUTH_TOKEN. A machine that is no node of it needs ray://HOST:10001."
        ) from None
    try:
        yield ClusterRunner(local.out, local.cache, local.executor, local.force, local.progress)
    finally:
        if ours:
            ray.shutdown()


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (
        ConnectionAbortedError
    ) as error:  # now and then, the server that Ray forks for a client dies at once
        ray.shutdown()
        raise Passing(str(error)) from None


def _require_answer(address: str) -> None:
    """Ray itself keeps trying for many minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise UsageError(f"--cluster {address}: give HOST:6379, ray://HOST:10001 or auto.")
    try:
        socket.create_connection((host, port), timeout=15).close()
    except OSError as error:
        raise ConvertError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). Check `ray status`."
        ) from None
