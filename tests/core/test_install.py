"""The product as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support import EXAMPLES, ROOT, need


def call(*argv, cwd):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(argv, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_converts(tmp_path, route):
    need("onnxruntime-1.15")
    uv, source = find_uv_bin(), tmp_path / "source"
    for name in ("orchestrator", "containers"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    if route == "wheel":
        call(uv, "build", "--python", sys.executable, cwd=source)  # by way of the sdist
        [package] = source.glob("dist/*.whl")
    else:
        call("git", "init", cwd=source)
        call("git", "add", ".", cwd=source)
        call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m.", cwd=source)
        package = f"git+{source.as_uri()}"
    call(uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    call(uv, "pip", "install", "--python", "venv", "-c", ROOT / "requirements-dev.txt", package, cwd=tmp_path)
    shutil.rmtree(source)
    command = ("run", EXAMPLES / "digits.onnx", "--target", "onnxruntime-1.15", "--cache", "cache")
    assert "1 verified" in call(tmp_path / "venv/bin/convert", *command, cwd=tmp_path)
    assert "cached" in call(tmp_path / "venv/bin/model-convert", *command, cwd=tmp_path)
