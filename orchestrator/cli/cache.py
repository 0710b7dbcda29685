"""`convert cache`: show and prune."""

import shutil
import time
from typing import Annotated

import typer

from orchestrator.cli.options import CacheFolder

app = typer.Typer(help="Show and prune the cache of results.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _show_by_default(context: typer.Context, cache: CacheFolder = None) -> None:
    context.obj = cache
    if context.invoked_subcommand is None:
        show(context, cache)


@app.command()
def show(context: typer.Context, cache: CacheFolder = None) -> None:
    """Say where the cache is and how much it holds."""
    from orchestrator.store.cache import open_cache

    store = open_cache(cache or context.obj)
    entries = list(store.entries())
    print(f"{store.location}: {len(entries)} results, {sum(entry.size for entry in entries) / 1e6:.1f} MB")


@app.command()
def prune(
    context: typer.Context,
    cache: CacheFolder = None,
    older_than: Annotated[float, typer.Option(min=0, metavar="DAYS", help="Keep what was used since.")] = 0,
) -> None:
    """Remove results. Toolchains, downloads and output folders stay."""
    from orchestrator.store import digests, disk
    from orchestrator.store.cache import open_cache

    store = open_cache(cache or context.obj)
    old = [entry for entry in store.entries() if entry.last_used <= time.time() - older_than * 86_400]
    for entry in old:
        store.remove(entry.key)
    disk.sweep(disk.home() / "work")
    if not older_than:
        shutil.rmtree(digests.notes(), ignore_errors=True)
        shutil.rmtree(store.lessons, ignore_errors=True)
    print(f"Removed {len(old)} results, {sum(entry.size for entry in old) / 1e6:.1f} MB.")
