"""Which GPU this machine has. Engines are tied to it."""

import subprocess
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import Unavailable


def require_gpu(needed_by: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        if gpus := subprocess.run(
            query, capture_output=True, text=True, check=True, timeout=30
        ).stdout.strip():
            return gpus.splitlines()[0]
    if Path("/etc/nv_tegra_release").exists():  # a Jetson, which may have no nvidia-smi
        return Path("/proc/device-tree/model").read_text().strip("\0")
    raise Unavailable(
        f"{needed_by} needs an NVIDIA GPU, and nvidia-smi finds none here. Run it on the kind of GPU you deploy to."
    )
