"""Output folders written without a conversion."""

import hashlib
import random

from orchestrator import report as reports
from orchestrator.manifest import Binding, File, Manifest, Origin, OutputError, Pin, Report, Result
from orchestrator.store import disk


def noise(seed, size=1000):
    return random.Random(seed).randbytes(size)


def cell(out, label, files=None, status="verified", **fields):
    """Write one target's folder. `files` maps names to contents."""
    recipe, target = label.split("/")
    files = files or ({"model.ort": noise(label)} if status in ("verified", "built") else {})
    for name, content in files.items():
        (out / label / name).parent.mkdir(parents=True, exist_ok=True)
        (out / label / name).write_bytes(content)
    usual = {
        "program": "0.1.0",
        "precision": "fp32",
        "verify": "required",
        "source": Origin(uri="model.onnx", sha256="0" * 64),
        "toolchain": Pin(name="onnxruntime", version="1", executor="venv", pin="sha256:1"),
        "inputs": [Binding.unchanged("x", "float32", [1, 32])],
        "outputs": [Binding.unchanged("y", "float32", [1, 16])],
        "errors": [error(1e-6)] if files else [],
    }
    listed = [
        File(path=name, sha256=hashlib.sha256(it).hexdigest(), size=len(it)) for name, it in files.items()
    ]
    manifest = Manifest(recipe=recipe, target=target, status=status, files=listed, **usual | fields)
    disk.write_whole(out / label / "manifest.json", manifest.model_dump_json())
    return manifest


def error(relative, output="y"):
    return OutputError(
        output=output, relative=relative, largest=relative, absolute=relative, tolerance=1e-3, decisive=True
    )


def finish(out, manifests, **fields):
    """Write the reports of a run that made these."""
    results = [Result.of(manifest, cached=False, seconds=1) for manifest in manifests]
    reports.write(Report(results=results, **fields), out)
    return out


def contents(folder):
    return {name: (folder / name).read_bytes() for name in disk.files_in(folder)}
