"""Input beyond what the program or the terminal can hold gets one plain message."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest

import orchestrator
from orchestrator.errors import UsageError
from tests.support import dense, need, noise

TOOLCHAIN = "onnxruntime-1.15"


def test_a_huge_or_damaged_archive_of_samples_is_refused(project):
    need(TOOLCHAIN)
    with zipfile.ZipFile(project.folder / "huge.npz", "w") as archive:
        archive.writestr("x.npy", b"")
        archive.getinfo("x.npy").file_size = 9 << 30
    np.savez_compressed(damaged := project.folder / "damaged.npz", x=noise(1, 32))
    damaged.write_bytes((content := damaged.read_bytes())[:55] + b"\xff" * 20 + content[75:])
    recipes = [project.recipe(dense(), [TOOLCHAIN], it, samples=f"{it}.npz") for it in ("huge", "damaged")]
    first, second = project.run(recipes)
    assert "unpacks to more than 8 GiB" in first.reason and "Save it again" in second.reason


def test_a_time_limit_that_no_clock_holds_is_refused(project):
    with pytest.raises(UsageError, match="timeout_s"):
        orchestrator.check(project.recipe(dense(), [{"toolchain": TOOLCHAIN, "timeout_s": 10**14}]))


def test_a_name_that_the_terminal_cannot_spell_is_escaped(project):
    recipe = project.recipe(dense(), [TOOLCHAIN], "\u6a21")
    assert r"\u6a21" in project.cli("check", recipe, env={"PYTHONIOENCODING": "cp1252"})


CTRL_C_WHILE_IMPORTING = """
import sys
from orchestrator.__main__ import main

def interrupt(event, arguments):
    if event == "import" and arguments[0] == "typer":
        raise KeyboardInterrupt

sys.addaudithook(interrupt)
main()
"""


def test_ctrl_c_during_start_up_prints_no_traceback():
    ended = subprocess.run([sys.executable, "-c", CTRL_C_WHILE_IMPORTING], capture_output=True)
    assert (ended.returncode, ended.stderr) == (130, b"")
