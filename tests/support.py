"""What tests share: a user's folder, and skipping for what this machine lacks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import yaml

import orchestrator
from orchestrator import toolchains
from orchestrator.errors import Unavailable
from orchestrator.manifest import Manifest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
CONVERT = [sys.executable, "-m", "orchestrator"]


def lacking(reason):
    """Skip, unless this is CI, which provides every engine and server."""
    if os.environ.get("CONVERT_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(*names):
    """Skip unless these toolchains have a build for this platform."""
    for name in names:
        if toolchains.this_platform() not in toolchains.get(name).platforms:
            pytest.skip(f"{name} has no build for {toolchains.this_platform()}")


def need_engine(*names):
    """Skip unless an engine answers and has these toolchains' base images. Returns its client."""
    from orchestrator.executors import engine, images

    need(*names)
    try:
        for base in (toolchains.get(name).base_image for name in names):
            if not images.find(base):
                lacking(f"no base image: set CONVERT_BASE_IMAGE to one that the engine has, not {base}")
        return engine.connect()
    except Unavailable as reason:
        lacking(str(reason))


class Project:
    """A folder with a model, its recipe, its own cache and its output. Toolchains are shared by all tests."""

    def __init__(self, folder):
        self.folder = folder
        self.out, self.cache = folder / "out", folder / "cache"

    def recipe(self, model, targets, name="model", **keys):
        """Write `<name>.yaml`, and `<name>.onnx` too if `model` is a ModelProto rather than a path."""
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, self.folder / f"{name}.onnx")
            model = f"{name}.onnx"
        recipe = {"source": model if isinstance(model, dict) else str(model), "targets": targets, **keys}
        (self.folder / f"{name}.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
        return self.folder / f"{name}.yaml"

    def run(self, recipes, executor="venv", **options):
        """Through the Python API. Returns the results."""
        options = {"out": self.out, "cache": self.cache, "jobs": 1, **options}
        return orchestrator.run(recipes, executor=executor, **options).results

    def convert(self, model, target, executor="venv", **keys):
        """One model for one target. Returns the manifest."""
        [result] = self.run(self.recipe(model, [target], **keys), executor)
        return self.manifest(result.dir)

    def manifest(self, label):
        return Manifest.model_validate_json((self.out / label / "manifest.json").read_bytes())

    def report(self):
        return json.loads((self.out / "report.json").read_bytes())["results"]

    def start(self, *arguments, env=None, **options):
        variables = {**os.environ, "CONVERT_CACHE": str(self.cache), "PYTHONPATH": str(ROOT), **(env or {})}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
        return subprocess.Popen([*CONVERT, *map(str, arguments)], cwd=self.folder, env=variables, **pipes)

    def cli(self, *arguments, env=None, exit_code=0):
        """Through the command line. Returns all that it printed, which never holds a traceback."""
        process = self.start(*arguments, env=env)
        printed = process.communicate(timeout=600)[0]
        assert process.returncode == exit_code, printed
        assert "Traceback" not in printed and "fault in convert" not in printed, printed
        return printed
