import json
import os
import shlex
import sys
from pathlib import Path

import pytest

_NVIDIA_SMI = """#!/bin/sh
[ "$1 $2" = "--query-gpu=name,driver_version --format=csv,noheader" ] || exit 2
case "$3" in
    "") printf '%s, 570.86\\nSecond GPU, 570.86\\n' {gpu} ;;
    --id=1) echo 'Second GPU, 570.86' ;;
    *) echo 'No devices were found'; exit 6 ;;
esac
"""


class FakeMachine:
    """A folder on PATH with a fake trtexec and nvidia-smi."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def install(self, version="10.16.1", gpu="NVIDIA L4", **quirks):
        described = self.folder / "machine.json"
        described.write_text(
            json.dumps({"version": list(map(int, version.split("."))), "gpu": gpu, **quirks})
        )
        fake = shlex.join([sys.executable, str(Path(__file__).with_name("fake_trtexec.py")), str(described)])
        self.program(
            "trtexec", f'#!/bin/sh\nOPENBLAS_NUM_THREADS=1 ORT_DISABLE_TELEMETRY=1 exec {fake} "$@"\n'
        )
        self.program("nvidia-smi", _NVIDIA_SMI.format(gpu=shlex.quote(gpu)))
        (self.folder / "calls").write_text("")

    def program(self, name, text):
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o755)

    @property
    def builds(self):
        calls = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [call for call in calls if "--onnx=model.onnx" in call]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    fake = FakeMachine(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{fake.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CONVERT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return fake
