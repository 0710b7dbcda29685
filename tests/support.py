"""What tests share: a user's folder, and skipping for what this machine lacks."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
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


def onnx_model(text, opset=13, ir=8, **weights):
    """A model from ONNX's text form, as in `(float[2] x) => (float[2] y) { y = Relu(x) }`."""
    model = onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["" : {opset}]> graph {text}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return model


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def dense(seed=0, **versions):
    """The smallest model with weights."""
    text = "(float[1, 32] x) => (float[1, 16] y) { z = MatMul(x, w) y = Tanh(z) }"
    return onnx_model(text, w=noise(32, 16, seed=seed) / 4, **versions)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return met


def processes_with(text):
    """The ids of the processes that have `text` in their command line, environment or working folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            about = (process / "cmdline").read_bytes() + (process / "environ").read_bytes()
            if text.encode() in about + bytes((process / "cwd").readlink()):
                found.append(int(process.name))
    return found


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
