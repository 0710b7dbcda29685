"""How many models each toolchain gets right: bare, after onnxsim, and with this product.

    python -m benchmarks.yields ZOO OUT [TOOLCHAIN...]

ZOO is any folder of recipes with local models; `benchmarks.zoo` makes the usual one. All three routes are judged by
the same samples and tolerances. Bare means one attempt with no known limits; only the recipe's shapes are pinned.
"""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from benchmarks.zoo import retarget
from orchestrator import scheduler
from orchestrator.cli.display import Lines
from orchestrator.job.runner import Runner
from orchestrator.limits import Limits
from orchestrator.manifest import Result
from orchestrator.plan import plan
from orchestrator.store.cache import Cache

TOOLCHAINS = [
    "openvino",
    "openvino-2022.3",
    "openvino-2021.4",
    "onnxruntime-1.15",
    "mnn",
    "ncnn",
    "litert",
    "qnn",
]
ROUTES = ("bare", "onnxsim", "convert")

_SIMPLIFY = """
import json, sys, onnx, onnxsim
model, _ = onnxsim.simplify(onnx.load(sys.argv[1]), overwrite_input_shapes=json.loads(sys.argv[3]))
model.ir_version = min(model.ir_version, 8)
onnx.save(model, sys.argv[2])
"""


def simplify(recipe_path: Path) -> None:
    """The usual advice: onnxsim with pinned shapes, and an IR version of at most 8."""
    recipe = yaml.safe_load(recipe_path.read_bytes())
    shapes = {name: given["shape"] for name, given in recipe.get("inputs", {}).items() if given.get("shape")}
    simple = recipe_path.with_suffix(".onnx")
    if not simple.exists():
        subprocess.run([sys.executable, "-c", _SIMPLIFY, recipe["source"], simple, json.dumps(shapes)])
    recipe_path.write_text(yaml.safe_dump(recipe | {"source": simple.name}))


def measure(route: str, zoo: Path, out: Path, toolchains: list[str]) -> dict[str, Result]:
    budget = {} if route == "convert" else {"attempts": 1, "probes": 0}
    recipes = retarget(zoo, out / "recipes", [{"toolchain": name, "budget": budget} for name in toolchains])
    if route == "onnxsim":
        for recipe in recipes:
            simplify(recipe)
    jobs = plan(recipes)
    if route != "convert":
        jobs = [replace(job, toolchain=replace(job.toolchain, limits=Limits())) for job in jobs]
    runner = Runner(out / "results", Cache(out / "cache"), "venv", progress=Lines())
    return {result.dir: result for result in scheduler.run_all(jobs, runner, runner.capacity()[0]).results}


def main(zoo: Path, out: Path, toolchains: list[str]) -> None:
    results = {route: measure(route, zoo, out.absolute() / route, toolchains) for route in ROUTES}
    models = sorted({result.recipe for result in results["convert"].values()})

    def row(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |")

    def marks(model: str, toolchain: str) -> list[bool]:
        return [results[route][f"{model}/{toolchain}"].status == "verified" for route in ROUTES]

    row("model", *toolchains)
    row(*["---"] * (len(toolchains) + 1))
    for model in models:
        row(model, *(" ".join("\u00b7\u2713"[right] for right in marks(model, name)) for name in toolchains))
    totals = (map(sum, zip(*(marks(model, name) for model in models), strict=True)) for name in toolchains)
    row("**verified**", *(" / ".join(map(str, total)) for total in totals))
    for result in results["convert"].values():
        if result.status != "verified":
            print(f"\n{result.dir}: {result.status}. {result.reason}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or TOOLCHAINS)
