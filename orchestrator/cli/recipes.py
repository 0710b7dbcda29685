"""The commands about recipes: `init`, `check`, `schema` and `lock`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import LockFile, Recipes
from orchestrator.errors import UsageError


def init(
    model: Annotated[str, typer.Argument(help="An ONNX file, or its https:// or hf:// address.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: <model's name>.yaml.")
    ] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="TOOLCHAIN", help="Default: openvino.")] = None,
) -> None:
    """Write a commented recipe for a model."""
    from orchestrator import sources, starter

    path = output or Path(f"{Path(sources.public(model)).stem}.yaml")
    if path.exists():
        raise UsageError(f"{path} exists already. Choose another name with --output.")
    text, is_complete = starter.recipe_for(model, path.absolute().parent, target or ["openvino"])
    path.write_text(text, encoding="utf-8")
    print(f"Wrote {path}. {'Next' if is_complete else 'Fill in the open sizes, then'}: convert run {path}")


def check(recipes: Recipes) -> None:
    """Validate recipes, with no engine, network or toolchain."""
    from orchestrator import api

    targets: dict[str, list[str]] = {}
    for job in api.check(recipes):
        targets.setdefault(job.name, []).append(job.target.label)
    for name, labels in targets.items():
        print(f"ok  {name}: {', '.join(labels)}")


def schema() -> None:
    """Print the JSON Schema of a recipe, for editors."""
    from orchestrator import starter

    print(json.dumps(starter.json_schema(), indent=2))


def lock(recipes: Recipes, lock_file: LockFile = Path("convert.lock")) -> None:
    """Pin the recipes' images, toolchains and sources, for `run --locked`."""
    from orchestrator.lock import update
    from orchestrator.plan import plan

    update(lock_file, plan(recipes), lambda message: print(message, file=sys.stderr))
    print(f"Wrote {lock_file}.")
