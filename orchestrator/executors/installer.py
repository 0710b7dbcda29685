"""Running an installer so that it ends when we do.

One that outlived a killed run would go on writing to a folder that the next run has begun to fill again.
"""

import ctypes
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

_SET_PARENT_DEATH_SIGNAL = 1


def run(*argv: str | Path, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    return subprocess.run(
        argv,
        cwd=tempfile.gettempdir(),  # away from the user's project, whose settings are not meant for toolchains
        env=env,
        capture_output=True,
        text=True,
        errors="replace",
        preexec_fn=partial(prctl, _SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL)) if prctl else None,
    )
