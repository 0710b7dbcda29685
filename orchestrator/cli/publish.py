"""`convert publish` and `convert pull`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

Destination = Annotated[
    str, typer.Argument(metavar="DEST", help="A folder, s3://bucket/path or oci://host/repository.")
]


def publish(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The output folder of a run.")],
    destination: Destination,
    version: Annotated[str | None, typer.Option(metavar="V", help="Default: a hash of the content.")] = None,
    allow_failures: Annotated[
        bool, typer.Option("--allow-failures", help="Release the good artifacts of a run with failures.")
    ] = False,
) -> None:
    """Release a run's verified artifacts, whole or not at all."""
    from orchestrator.publish import publish

    published = publish(out, destination, version=version, allow_failures=allow_failures)
    for name in published.left_out:
        print(f"Left out {name}", file=sys.stderr)
    count = len(published.index.artifacts)
    what = f"{count} artifact{'s' * (count != 1)} in {destination} as version {published.index.version}"
    print(f"Published {what}" if published.is_new else f"Nothing changed: already published {what}")


def pull(
    destination: Destination,
    version: Annotated[str | None, typer.Option(metavar="V", help="Needed if there are several.")] = None,
    recipe: Annotated[str | None, typer.Option(metavar="NAME", help="The artifact's recipe.")] = None,
    target: Annotated[str | None, typer.Option(metavar="NAME", help="The artifact's target.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where it goes.")] = Path("models"),
    layout: Annotated[
        Literal["plain", "triton"], typer.Option(help="triton makes --out a Triton model repository.")
    ] = "plain",
) -> None:
    """Fetch one artifact of a release, and check it."""
    from orchestrator.publish import pull

    folder = pull(destination, version=version, recipe=recipe, target=target, out=out, layout=layout)
    print(f"Pulled and checked {folder}")
