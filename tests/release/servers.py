"""Real servers for the tests. Each listens on loopback only, and is told to call nobody."""

import itertools
import json
import os
import platform
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec

import pytest
import requests

from orchestrator.store import disk
from tests.support import ROOT, lacking, wait_until

HOST = "127.0.0.1"
ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"


def program(name):
    may_lack = name in ("weed", "oras", "actionlint") and platform.machine() != "x86_64"
    return shutil.which(name) or (pytest.skip if may_lack else lacking)(
        f"{name} is not on PATH; see .ci/servers"
    )


def free_ports(count):
    """Above those of Ray's workers and clients, and below those that the kernel gives to any outgoing connection."""

    def is_free(port):
        with suppress(OSError), socket.create_server((HOST, port)):
            return True

    candidates = secrets.SystemRandom().sample(range(24_000, 32_000), 500)
    return list(itertools.islice(filter(is_free, candidates), count))


class Server:
    """A process group that can be killed, and started again on the same ports and data."""

    def __init__(self, folder, argv, env=None):
        self.folder, self._argv, self._env = folder, list(map(str, argv)), env or {}

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self._argv,
                cwd=self.folder,
                env={**os.environ, **self._env},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_until(lambda: self.process.poll() is not None or self._answers(), 300)
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]

    def _answers(self):
        with suppress(OSError):
            return self.is_ready()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


class Registry(Server):
    def __init__(self, folder, auth=None):
        self.host = f"{HOST}:{free_ports(1)[0]}"
        storage = {"filesystem": {"rootdirectory": str(folder)}}
        config = {"version": "0.1", "storage": storage, "http": {"addr": self.host, "secret": "test"}}
        (folder / "config.yml").write_text(json.dumps(config | ({"auth": auth} if auth else {})))
        super().__init__(folder, [program("docker-registry"), "serve", "config.yml"])

    def is_ready(self):
        return requests.get(f"http://{self.host}/v2/", timeout=10).status_code in (200, 401)

    def blob(self, sha256):
        return self.folder / "docker/registry/v2/blobs/sha256" / sha256[:2] / sha256 / "data"


class Seaweed(Server):
    """SeaweedFS's S3 gateway, with the bucket `bucket`."""

    def __init__(self, folder):
        if not find_spec("s3fs"):
            lacking("the s3 extra is not installed")
        names = [
            f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        flags = {
            **ports,
            "ip": HOST,
            "ip.bind": HOST,
            "dir": ".",
            "master.telemetry": "false",
            "master.raftHashicorp": "true",  # a lone master leads sooner
            "master.electionTimeout": "1s",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        super().__init__(folder, [program("weed"), "server", *(f"-{key}={it}" for key, it in flags.items())])
        self._endpoint = f"http://{HOST}:{ports['s3.port']}"
        self.variables = {
            "AWS_ENDPOINT_URL": self._endpoint,
            "AWS_ENDPOINT_URL_S3": self._endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @property
    def files(self):
        import s3fs

        return s3fs.S3FileSystem(
            key=ACCESS_KEY, secret=SECRET_KEY, endpoint_url=self._endpoint, use_listings_cache=False
        )

    def is_ready(self):
        requests.get(self._endpoint, timeout=10)
        if not self.files.exists("bucket"):
            self.files.mkdir("bucket")
        self.files.pipe_file("bucket/ready", b"yes")
        return True


# Ray's own switch for a cluster on one machine: every part binds to loopback.
RAY_VARIABLES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or it would report that reports are off
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}


class RayCluster(Server):
    """Where this machine lets us, the nodes see an empty folder in place of `hidden`."""

    def __init__(self, folder, hidden):
        if not find_spec("ray"):
            lacking("the ray extra is not installed")
        ports = free_ports(2)
        self.address, self.client_address = f"{HOST}:{ports[0]}", f"ray://{HOST}:{ports[1]}"
        for name in ("head", "second"):
            empty_home(folder / name)
        # Even with usage stats off, Ray asks the clouds' metadata servers where it is, unless this file says.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        variables = {
            **RAY_VARIABLES,
            "HOME": str(folder),
            "PYTHONPATH": str(ROOT),
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "1000",
            "GRPC_ENABLE_FORK_SUPPORT": "0",  # its handlers can crash the server that Ray forks for a client
            # A busy machine must not look like a fault.
            "RAY_memory_monitor_refresh_ms": "0",
            "RAY_CLIENT_SERVER_CHECK_CHANNEL_TIMEOUT_S": "120",
            "RAY_raylet_start_wait_time_s": "180",
            "RAY_worker_register_timeout_seconds": "180",
        }
        hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
        can_hide = shutil.which("unshare") and not subprocess.call(
            [*hiding, "true"], stderr=subprocess.DEVNULL
        )
        argv = [sys.executable, "-m", "tests.release.two_nodes", *ports]
        super().__init__(folder, [*hiding, *argv] if can_hide else argv, variables)

    def is_ready(self):
        return (self.folder / "raylets").read_text()

    def raylet(self, node):
        return json.loads((self.folder / "raylets").read_text())[node]


def empty_home(folder):
    """A CONVERT_HOME with no results, downloads or notes. It borrows the toolchains, which are slow to install."""
    folder.mkdir(parents=True)
    for name in ("toolchains", "pythons"):
        (disk.home() / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(disk.home() / name)
    return str(folder)
