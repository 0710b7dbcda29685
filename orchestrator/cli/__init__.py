"""The command line. Commands import what they need when they run, so that help is quick."""

import io
import signal
import sys
from typing import Annotated

import typer

from orchestrator import __version__
from orchestrator.cli import cache, graph, publish, recipes, run, toolchains
from orchestrator.cli.explain import explain as explain_log
from orchestrator.errors import ConvertError, explain

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run.run,
    graph.inspect,
    graph.normalize,
    recipes.init,
    recipes.check,
    recipes.schema,
    recipes.lock,
    run.merge,
    publish.publish,
    publish.pull,
):
    app.command()(command)
app.command("explain")(explain_log)
app.add_typer(toolchains.app, name="toolchains")
app.add_typer(cache.app, name="cache")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"convert {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Convert a model for many runtimes, and prove that each artifact gives the model's answers."""


def main() -> None:
    # CI cancels a job with SIGTERM, which deserves the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot spell must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Exception as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, ConvertError) else 1)
