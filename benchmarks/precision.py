"""int8 with this product, beside each vendor's default quantization of the same model.

    python -m benchmarks.precision RECIPE OUT

RECIPE has a local model of one image, a folder of images, `preprocess` and `task`. Both routes calibrate on the same
images. All are judged on the images of the folder that the product never opened. NNCF is installed into OUT.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import yaml

import orchestrator
from orchestrator import toolchains
from orchestrator.graph import files
from orchestrator.job.baseline import INT8_SAMPLES, calibrating_numbers
from orchestrator.manifest import Manifest
from orchestrator.recipe import Recipe
from orchestrator.samples import paths, real, specs
from orchestrator.samples.folder import SampleFolder
from orchestrator.verify import tasks
from orchestrator.verify.compare import compare, tolerance_for
from orchestrator.verify.reference import Runner

TOOLCHAINS = {"openvino": "model.xml", "onnxruntime": "model.ort"}
PEER = Path(__file__).with_name("vendor_int8.py")


def install_peers(folder: Path) -> list[str | Path]:
    if not folder.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        pins = [f"{name}=={toolchains.get(name).version}" for name in TOOLCHAINS]
        subprocess.run([*uv, "venv", folder], check=True)
        subprocess.run(
            [*uv, "pip", "install", "--python", folder, "nncf", "onnx", "sympy", *pins], check=True
        )
    return [folder / "bin/python", PEER]


def main(path: Path, out: Path) -> None:
    targets = [{"toolchain": name, "precision": "int8"} for name in TOOLCHAINS]
    written = yaml.safe_load(path.read_bytes()) | {"targets": targets, "name": path.stem}
    written |= {key: str((path.parent / written[key]).resolve()) for key in ("source", "samples")}
    recipe, model, peer = Recipe(**written), Path(written["source"]), install_peers(out / "peers")
    report = orchestrator.run(recipe, out=out, executor="venv", jobs=1, force=True)

    inputs = specs.with_image(specs.resolve(files.load(model), recipe.inputs), recipe.preprocess)
    used = paths.spread(paths.find(recipe, out), INT8_SAMPLES)
    images = {file for file in Path(written["samples"]).iterdir() if file.suffix.lower() in paths.IMAGES}
    calibrating = [used[number] for number in calibrating_numbers(len(used))]
    for name, chosen in (("calibration", calibrating), ("unseen", sorted(images - {*used}))):
        samples = [sample[inputs[0].name] for sample in real.Reader(chosen, inputs, len(chosen))]
        np.save(out / f"{name}.npy", np.stack(samples))
    run = Runner(model)
    expected = [run({inputs[0].name: sample}) for sample in samples]
    assert recipe.task
    task = tasks.settle(recipe.task, expected[0])

    def row(route: str, artifact: Path, size: int, seconds: float) -> None:
        answers = out / f"answers-{path.stem}-{route}"
        subprocess.run([*peer, "run", artifact, out / "unseen.npy", answers], check=True, capture_output=True)
        score = tasks.Score(task)
        actual = list(score.watch(expected, SampleFolder(answers)))
        error = max(it.relative for it in compare(expected, actual, tolerance_for("int8")).errors)
        share = f"{score.agreeing / score.total:.1%} of {score.total}"
        print(f"| {route} | {share} | {error:.3f} | {size / model.stat().st_size:.0%} | {seconds:.0f} s |")

    print("| route | agreement | relative error | size | time |")
    for result in report.results:
        manifest = Manifest.model_validate_json((out / result.dir / "manifest.json").read_bytes())
        print(f"{result.dir}: {result.status}", result.reason or "", *manifest.repairs[-1:], *manifest.notes)
        name = result.target
        if result.ok:
            row(
                name,
                out / result.dir / TOOLCHAINS[name],
                max(file.size for file in manifest.files),
                result.seconds,
            )
        default, started = (
            out / f"{path.stem}-default{'.xml' if name == 'openvino' else '.onnx'}",
            time.monotonic(),
        )
        subprocess.run(
            [*peer, "quantize", model, out / "calibration.npy", default], check=True, capture_output=True
        )
        weights = default.with_suffix(".bin") if name == "openvino" else default
        row(f"{name}'s default", default, weights.stat().st_size, time.monotonic() - started)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).absolute())
