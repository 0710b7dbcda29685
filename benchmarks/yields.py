"""How many models each toolchain gets right: bare, after onnxsim, and with this product.

    python -m benchmarks.yields ZOO OUT [--toolchains NAME...] [--routes NAME...] [--jobs N]

ZOO is any folder of recipes with local models; `benchmarks.zoo` makes the usual one. All three routes are judged by
the same samples and tolerances. Bare means one attempt with no known limits; only the recipe's shapes are pinned.

A cell whose manifest is in OUT already is not measured again, so a run can be resumed. Delete those that are stale.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from benchmarks.zoo import retarget
from orchestrator import scheduler
from orchestrator.cli.display import Lines
from orchestrator.diagnosis import WRONG_ANSWER
from orchestrator.job.runner import Runner
from orchestrator.limits import Limits
from orchestrator.manifest import Manifest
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


def measure(route: str, zoo: Path, out: Path, toolchains: list[str], at_once: int) -> dict[str, Manifest]:
    budget = {} if route == "convert" else {"attempts": 1, "probes": 0}
    recipes = retarget(zoo, out / "recipes", [{"toolchain": name, "budget": budget} for name in toolchains])
    if route == "onnxsim":
        for recipe in recipes:
            simplify(recipe)
    jobs = plan(recipes)
    if route != "convert":
        jobs = [replace(job, toolchain=replace(job.toolchain, limits=Limits())) for job in jobs]
    paths = {job.label: out / "results" / job.label / "manifest.json" for job in jobs}
    # Forced, so that nothing remembered from an earlier run helps.
    runner = Runner(out / "results", Cache(out / "cache"), "venv", force=True, progress=Lines())
    scheduler.run_all([job for job in jobs if not _is_measured(paths[job.label])], runner, at_once)
    return {label: Manifest.model_validate_json(path.read_bytes()) for label, path in paths.items()}


def _is_measured(manifest: Path) -> bool:
    return manifest.exists() and json.loads(manifest.read_bytes())["status"] != "unavailable"


def print_table(routes: list[dict[str, Manifest]], toolchains: list[str]) -> None:
    """One mark for each route, and why the last route's failures failed."""
    models = sorted({manifest.recipe for manifest in routes[-1].values()})

    def row(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |")

    def cells(model: str, toolchain: str) -> list[Manifest]:
        return [route[f"{model}/{toolchain}"] for route in routes]

    def total(toolchain: str) -> str:
        counts = (
            sum(route[f"{model}/{toolchain}"].status == "verified" for model in models) for route in routes
        )
        return " / ".join(map(str, counts))

    row("model", *toolchains)
    row(*["---"] * (len(toolchains) + 1))
    for model in models:
        row(model, *(" ".join(map(_mark, cells(model, name))) for name in toolchains))
    row("**verified**", *map(total, toolchains))
    for label, manifest in routes[-1].items():
        if manifest.status != "verified":
            print(f"\n{label}: {manifest.status}. {manifest.reason}")


def _mark(manifest: Manifest) -> str:
    findings = (finding for attempt in manifest.attempts[-1:] for finding in attempt.findings)
    if manifest.status == "verified":
        return "\u2713"
    return "W" if any(finding.code == WRONG_ANSWER for finding in findings) else "\u00b7"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--toolchains", nargs="+", default=TOOLCHAINS)
    parser.add_argument("--routes", nargs="+", default=ROUTES, choices=ROUTES)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    out = given.out.absolute()
    routes = [measure(route, given.zoo, out / route, given.toolchains, given.jobs) for route in given.routes]
    print_table(routes, given.toolchains)


if __name__ == "__main__":
    main()
