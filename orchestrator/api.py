"""The public functions. The command line is a thin layer over them."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from orchestrator import lock as locks
from orchestrator import report as reports
from orchestrator import scheduler, sources
from orchestrator.backends import tensorflow
from orchestrator.errors import ConvertError, UsageError
from orchestrator.executors import Choice
from orchestrator.job.fingerprint import option_files
from orchestrator.job.runner import Runner
from orchestrator.manifest import Report, Shard
from orchestrator.plan import Job, plan, take_shard
from orchestrator.progress import Progress
from orchestrator.recipe import Recipe
from orchestrator.samples import paths
from orchestrator.store.cache import open_cache
from orchestrator.zoo import Given


def run(
    recipes: Given | Iterable[Given],
    *,
    out: str | Path = "out",
    cache: str | Path | None = None,
    jobs: int | None = None,
    executor: Choice = "auto",
    targets: Sequence[str] = (),
    shapes: Sequence[str] = (),
    force: bool = False,
    locked: bool = False,
    lock_file: str | Path = locks.LOCK_FILE,
    names: Sequence[str] = (),
    shard: str | None = None,
    fail_fast: bool = False,
    gpu_slots: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Report:
    """Convert and verify, as `convert run` does, and return what it writes to `report.json`.

    A job that fails is a result in the report. A wrong recipe raises `UsageError` before any work starts.
    """
    planned, share = _plan(recipes, targets, shapes, names, shard, Path(lock_file) if locked else None)
    out, progress = Path(out).absolute(), progress or Progress()
    runner = Runner(out, open_cache(cache, progress.say), executor, force, progress)
    reports.prepare(out)
    with ExitStack() as stack:
        if cluster:
            from orchestrator.cluster import connected

            runner = stack.enter_context(connected(cluster, runner))
        reports.withdraw(out)  # an interrupted run must not leave the last run's word standing
        cores, gpus = runner.capacity()
        report = scheduler.run_all(planned, runner, jobs or cores, gpu_slots or gpus, fail_fast=fail_fast)
    report.shard = share
    reports.write(report, out)
    return report


def check(
    recipes: Given | Iterable[Given],
    *,
    targets: Sequence[str] = (),
    shapes: Sequence[str] = (),
    lock_file: Path | None = None,
    names: Sequence[str] = (),
    shard: str | None = None,
) -> list[Job]:
    """Validate recipes, and see that the local files they name exist. Needs no engine, network or toolchain."""
    planned, _ = _plan(recipes, targets, shapes, names, shard, lock_file)
    problems = []
    for job in planned:
        try:
            uri = job.recipe.source.uri
            if not sources.is_remote(uri):
                sources.fetch(tensorflow.model_file(uri, job.folder), job.folder)
            paths.find(job.recipe, job.folder)
            option_files(job)
        except ConvertError as error:
            problems.append(f"{job.name}: {error}")
    if problems:
        raise UsageError("\n".join(dict.fromkeys(problems)))
    return planned


def _plan(
    recipes: Given | Iterable[Given],
    targets: Sequence[str],
    shapes: Sequence[str],
    names: Sequence[str],
    shard: str | None,
    lock_file: Path | None,
) -> tuple[list[Job], Shard | None]:
    jobs = plan([recipes] if isinstance(recipes, Recipe | str | Path) else recipes, targets, shapes, names)
    if lock_file:
        jobs = locks.apply(lock_file, jobs)
    return (jobs, None) if shard is None else take_shard(jobs, shard)
