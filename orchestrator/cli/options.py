"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Recipes = Annotated[list[str], typer.Argument(metavar="RECIPE...", help="Recipes, or folders of them.")]
CacheFolder = Annotated[
    str | None,
    typer.Option(
        "--cache", envvar="CONVERT_CACHE", metavar="DIR", help="Where results are kept; may be s3://."
    ),
]
Executor = Annotated[
    Literal["auto", "container", "venv", "host"],
    typer.Option(envvar="CONVERT_EXECUTOR", help="Where converters run. auto takes the first that works."),
]
LockFile = Annotated[Path, typer.Option(metavar="FILE", help="The lock file.")]
Shapes = Annotated[
    list[str] | None, typer.Option("--shape", metavar="NAME:1x3x224x224", help="Pin an input's shape.")
]
