"""`convert run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import CacheFolder, Executor, LockFile, Shapes


def run(
    recipes: Annotated[
        list[str],
        typer.Argument(metavar="RECIPE...", help="Recipes, folders of them, or a model with --target."),
    ],
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this target of a recipe; a model's toolchain."),
    ] = None,
    recipe: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this recipe; may hold wildcards.")
    ] = None,
    shard: Annotated[str | None, typer.Option(metavar="2/8", help="Only this share of the jobs.")] = None,
    shape: Shapes = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = Path("out"),
    cache: CacheFolder = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Jobs at once. Default: the cores.")
    ] = None,
    gpu_slots: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="GPU jobs at once. Default: 1.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the jobs on this Ray cluster.")
    ] = None,
    executor: Executor = "auto",
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failure.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the jobs, and do nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Convert again, whatever the cache holds.")] = False,
    locked: Annotated[bool, typer.Option("--locked", help="Use only what the lock file pins.")] = False,
    lock_file: LockFile = Path("convert.lock"),
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Stream the converters' output.")] = False,
) -> None:
    """Convert, repair where needed, and verify."""
    from orchestrator import api
    from orchestrator.cli import display

    if dry_run:
        planned = api.check(
            recipes,
            targets=target or (),
            shapes=shape or (),
            names=recipe or (),
            shard=shard,
            lock_file=lock_file if locked else None,
        )
        for job in planned:
            print(
                f"{job.label}: {job.toolchain.name} {job.toolchain.version}, {job.target.precision}", end=""
            )
            print(f" -> {out / job.label}")
        return
    try:
        with display.showing(verbose=verbose) as progress:
            report = api.run(
                recipes,
                out=out,
                cache=cache,
                jobs=jobs,
                executor=executor,
                targets=target or (),
                shapes=shape or (),
                names=recipe or (),
                shard=shard,
                fail_fast=fail_fast,
                gpu_slots=gpu_slots,
                cluster=cluster,
                force=force,
                locked=locked,
                lock_file=lock_file,
                progress=progress,
            )
    except KeyboardInterrupt:
        print("Interrupted. Finished jobs are cached: run again to go on.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(display.summary(report, out))
    raise typer.Exit(0 if report.ok else 1)


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="OUT...", help="The output folders of runs.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the merged results go.")] = Path("out"),
) -> None:
    """Join the results of shards into one output folder and one report."""
    from orchestrator.cli import display
    from orchestrator.report.merge import merge

    report = merge(folders, out)
    print(display.summary(report, out))
    raise typer.Exit(0 if report.ok else 1)
