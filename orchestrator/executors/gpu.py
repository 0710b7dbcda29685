"""Which GPU this machine has. Engines are tied to it."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import Unavailable

_TEGRA_RELEASE = Path("/etc/nv_tegra_release")
_BOARD = Path("/proc/device-tree/model")


def is_jetson() -> bool:
    return _TEGRA_RELEASE.exists()


def require_gpu(needed_by: str) -> str:
    """The name and driver of the GPU that CUDA will use: the first in CUDA_VISIBLE_DEVICES, if that is set."""
    # Older Jetsons have no nvidia-smi, and on newer ones it gives every Orin one name.
    if is_jetson() and _BOARD.exists():
        return _BOARD.read_text().strip("\0")
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0]
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        argv = [*query, f"--id={chosen}"] if chosen else query
        if gpus := subprocess.check_output(argv, stderr=subprocess.DEVNULL, text=True, timeout=30).strip():
            return gpus.splitlines()[0]
    where = f"as CUDA_VISIBLE_DEVICES={chosen}" if chosen else "here"
    raise Unavailable(
        f"{needed_by} needs an NVIDIA GPU, and nvidia-smi finds none {where}. "
        "Run it on the kind of GPU you deploy to."
    )
