"""`convert inspect` and `convert normalize`: a model by itself, with no converter."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.options import Shapes
from orchestrator.errors import RepairRefused, UsageError
from orchestrator.quick_start import import_onnx_ir

if TYPE_CHECKING:
    import onnx_ir as ir

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX file.")]


def inspect(
    model: Model,
    target: Annotated[
        list[str] | None, typer.Option(metavar="TOOLCHAIN", help="Also show what would be repaired for it.")
    ] = None,
    shape: Shapes = None,
) -> None:
    """Show a model's inputs, outputs, versions and operators."""
    import_onnx_ir()
    from orchestrator import toolchains
    from orchestrator.graph import files
    from orchestrator.normalize.checked import shapes_to_pin
    from orchestrator.normalize.pipeline import repair
    from orchestrator.recipe.inputs import parse_shapes

    chosen, shapes = [toolchains.get(name) for name in target or ()], parse_shapes(shape or ())
    print(*_description(files.load(model)), sep="\n")
    refused = False
    for toolchain in chosen:
        print(f"repairs for {toolchain.name}:")
        copy = files.load(model)
        pinned, lines = shapes_to_pin(copy, shapes, {}, static=False), []
        try:
            pinned = shapes_to_pin(copy, shapes, {}, static=toolchain.limits.static_shapes)
        except UsageError as missing:
            lines = [f"pin-shapes: it needs fixed shapes. {missing}"]
        try:
            lines += repair(copy, toolchain.limits, shapes=pinned).repairs
        except RepairRefused as reason:
            lines.append(str(reason))
            refused = True
        print(*(f"  {line}" for line in "\n".join(lines or ["none"]).splitlines()), sep="\n")
    raise typer.Exit(int(refused))


def normalize(
    model: Model,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the result.")
    ],
    toolchain: Annotated[
        str | None, typer.Option("--for", metavar="TOOLCHAIN", help="Meet this toolchain's limits.")
    ] = None,
    opset: Annotated[int | None, typer.Option(metavar="N", help="Lower or raise to this opset.")] = None,
    ir_version: Annotated[
        int | None, typer.Option("--ir", metavar="N", help="The highest IR version.")
    ] = None,
    int32: Annotated[bool, typer.Option("--int32", help="Change INT64 to INT32.")] = False,
    shape: Shapes = None,
    freeze: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Make an input a constant. VALUE is JSON.")
    ] = None,
    simplify: Annotated[bool, typer.Option("--simplify", help="Run onnxsim.")] = False,
    without: Annotated[
        list[str] | None, typer.Option(metavar="OP|TYPE", help="Do without an operator or an element type.")
    ] = None,
    repair: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further repair, by name.")
    ] = None,
    external: Annotated[
        bool | None,
        typer.Option(
            "--external/--embedded", help="Weights in FILE.data or in FILE. Default: by their size."
        ),
    ] = None,
) -> None:
    """Repair a model, and check that it still gives the same answers."""
    import_onnx_ir()
    from orchestrator import toolchains
    from orchestrator.limits import Limits
    from orchestrator.normalize.checked import normalize_file, tightened
    from orchestrator.recipe.inputs import parse_shapes

    shapes = parse_shapes(shape or ())
    limits = tightened(
        toolchains.get(toolchain).limits if toolchain else Limits(),
        opset=opset,
        ir_version=ir_version,
        without=[*(without or ()), *["int64"] * int32],
        repairs=[*(repair or ()), *["simplify"] * simplify],
        pinned=bool(shapes),
    )
    frozen = dict(map(_parse_frozen, freeze or ()))
    outcome = normalize_file(model, output, limits, shapes=shapes, frozen=frozen, external=external)
    for line in outcome.repairs:
        print(line)
    for old, new in outcome.names.items():
        print(f"'{old}' is now '{new}'")
    if not outcome.repairs:
        print(f"Wrote {output}. It needed no repair.")
    elif outcome.check.verdict == "match":
        error = max(error.relative for error in outcome.check.errors)
        around = f", {outcome.check.reason}" if outcome.check.reason else ""
        print(f"Wrote {output}. It gives the original's answers (relative error {error:.1g}){around}.")
    else:
        print(f"Wrote {output}.")
        print(f"warning: its answers are not checked: {outcome.check.reason}", file=sys.stderr)


def _parse_frozen(flag: str) -> tuple[str, list[float] | float]:
    import json

    name, _, value = flag.rpartition("=")
    try:
        return name, json.loads(value if name else "")
    except ValueError:
        raise UsageError(f"--freeze {flag}: give the input's name and value, as in rate=16000.") from None


def _description(model: "ir.Model") -> list[str]:
    from orchestrator.graph import files

    nodes = [node for body in files.bodies(model) for node in body.all_nodes()]
    operators = Counter(f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes)
    opsets = (f"{domain} {version}".strip() for domain, version in sorted(model.opset_imports.items()))
    weights = f"{files.size_of_weights(model) / 1e6:,.1f} MB"
    beside = ", ".join(files.weight_files(model))
    return [
        f"IR {model.ir_version}, opset {', '.join(opsets)}",
        f"made by: {model.producer_name or 'unknown'} {model.producer_version or ''}".rstrip(),
        f"weights: {weights}{beside and f' in {beside}'}",
        "inputs:",
        *(_port(value) for value in model.graph.inputs if not value.is_initializer()),
        "outputs:",
        *map(_port, model.graph.outputs),
        f"operators ({len(nodes)} nodes):",
        *(f"  {count:>5}  {operator}" for operator, count in operators.most_common()),
    ]


def _port(value: "ir.Value") -> str:
    from orchestrator.errors import ModelError
    from orchestrator.graph.ports import port
    from orchestrator.samples.specs import describe

    try:
        return f"  {value.name}: {port(value).dtype} {describe(port(value))}"
    except ModelError:
        return f"  {value.name}: {value.type}"
