"""Help with writing recipes: a first one for a model, and the schema for an editor."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from orchestrator import backends, sources, toolchains
from orchestrator.recipe import Recipe
from orchestrator.store import digests
from orchestrator.store.cache import stays_inside

_TEMPLATE = """\
# `convert check` validates this recipe, and `convert run` carries it out.
source: {source}
{inputs}
# Real inputs make the check stronger. Without them it uses generated ones.
# samples: samples/*.npz
# For images, say how the model takes one: it gets (pixel - mean) * scale.
# preprocess: {{resize: letterbox, channels: rgb, mean: 0, scale: 1/255}}

# `convert toolchains` lists what can stand here.
targets:
{targets}
  # - toolchain: openvino-2022.3
  #   precision: fp16
"""


def recipe_for(model: str, folder: Path, targets: Sequence[str]) -> tuple[str, bool]:
    """The text of a recipe to be saved in `folder`, and whether it can run as it is."""
    from orchestrator.graph import files, ports
    from orchestrator.job.tasks import list_weights
    from orchestrator.samples.specs import describe, shape_line

    for target in targets:
        toolchains.get(target)
    path = sources.fetch(model, Path.cwd())
    for location in filter(stays_inside, list_weights(path, print)):
        sources.fetch_weights(model, path, location)
    source: object = os.path.relpath(path, folder)
    if sources.is_remote(model):
        source = {"uri": model, "sha256": digests.of_file(path)}
    lines, is_complete = (
        ["", "# Beside `shape`, an input takes `range: [0, 1]`, `value: 1` and `freeze: true`."],
        True,
    )
    lines.append("inputs:")
    for port in ports.inputs(files.load(path)):
        needs_sizes = port.shape is None or any(isinstance(size, str) for size in port.shape[1:])
        is_complete &= not needs_sizes
        line = shape_line(port) if needs_sizes else f"  # {shape_line(port).lstrip()}"
        lines.append(f"{line}  # {port.dtype} {' '.join(describe(port).split())}")
    text = _TEMPLATE.format(
        source=_flow(source),
        inputs="\n".join(lines) + "\n",
        targets="\n".join(f"  - {target}" for target in targets),
    )
    return text, is_complete


def json_schema() -> dict[str, Any]:
    """The recipe's schema, with the toolchains' names and each backend's options."""
    schema = Recipe.model_json_schema()
    # Resolved before validation, so it is no field of a recipe.
    files = {"type": ["string", "array"], "items": {"type": "string"}}
    schema["properties"]["extends"] = {"description": "Files of shared settings.", **files}
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["extends"]}]
    names: dict[str, list[str]] = {}
    for toolchain in toolchains.every():
        names.setdefault(toolchain.backend, []).extend([toolchain.name, *toolchain.aliases])
    target = schema["$defs"]["Target"]
    target["properties"]["toolchain"]["enum"] = sorted(name for group in names.values() for name in group)
    for backend, group in names.items():
        options = backends.get(backend).Options.model_json_schema()
        schema["$defs"].update(options.pop("$defs", {}))
        rule = {
            "if": {"properties": {"toolchain": {"enum": group}}},
            "then": {"properties": {"options": options}},
        }
        target.setdefault("allOf", []).append(rule)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _flow(value: object) -> str:
    """A value on one line, quoted where YAML needs it."""
    return yaml.safe_dump(
        [value], default_flow_style=True, width=1 << 16, allow_unicode=True, sort_keys=False
    )[1:-2]
