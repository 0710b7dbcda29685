"""`convert toolchains`: list, install and self-test."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import Executor
from orchestrator.errors import Unavailable

app = typer.Typer(help="List, install and self-test toolchains.", rich_markup_mode=None)
Names = Annotated[list[str], typer.Argument(metavar="TOOLCHAIN...")]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_all()


@app.command("list")
def list_all() -> None:
    """Show each toolchain, and where it is installed."""
    from orchestrator import toolchains
    from orchestrator.executors import images, venv

    rows = [("toolchain", "version", "precisions", "here", "")]
    for toolchain in toolchains.every():
        places = ["venv"] if venv.is_installed(toolchain) else []
        with suppress(Unavailable):
            places += ["container"] if images.find(images.name_of(toolchain)) else []
        absent = "not installed" if toolchains.this_platform() in toolchain.platforms else "other platform"
        precisions = " ".join(toolchain.precisions)
        rows.append(
            (
                toolchain.name,
                toolchain.version,
                precisions,
                ", ".join(places) or absent,
                toolchain.description,
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@app.command()
def install(names: Names, executor: Executor = "auto") -> None:
    """Install toolchains now, rather than at first use."""
    from orchestrator import executors, toolchains

    for toolchain in [toolchains.get(name) for name in names]:
        environment = executors.prepare(toolchain, executor, lambda message: print(message, file=sys.stderr))
        print(f"{toolchain.name} is ready ({environment.executor}: {environment.location})")


@app.command()
def test(names: Names, executor: Executor = "auto") -> None:
    """Convert and verify a tiny model with each toolchain."""
    from orchestrator import api
    from orchestrator.cli.display import Lines
    from orchestrator.graph.tiny import save_tiny_network

    with tempfile.TemporaryDirectory() as name:
        model = save_tiny_network(Path(name, "self-test.onnx"))
        report = api.run(model, targets=names, executor=executor, progress=Lines(), out=name, cache=name)
    raise typer.Exit(0 if all(result.status in ("verified", "built") for result in report.results) else 1)
