"""The public functions. The command line is a thin layer over them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator import lock as locks
from orchestrator import scheduler, sources
from orchestrator.errors import ConvertError, UsageError
from orchestrator.executors import Choice
from orchestrator.job.fingerprint import option_files
from orchestrator.job.runner import Runner
from orchestrator.manifest import REPORT, Report
from orchestrator.plan import Given, Job, plan
from orchestrator.progress import Progress
from orchestrator.recipe import Recipe
from orchestrator.samples import paths
from orchestrator.store import disk, output
from orchestrator.store.cache import Cache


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
    progress: Progress | None = None,
) -> Report:
    """Convert and verify, as `convert run` does, and return what it writes to `report.json`.

    A job that fails is a result in the report. A wrong recipe raises `UsageError` before any work starts.
    """
    planned = plan(_many(recipes), targets, shapes)
    if locked:
        planned = locks.apply(Path(lock_file), planned)
    out = Path(out).absolute()
    output.prepare(out)
    (out / REPORT).unlink(missing_ok=True)  # an interrupted run must not leave the last run's word standing
    runner = Runner(out, Cache(cache), executor, force, progress or Progress())
    report = Report(results=scheduler.run_all(planned, runner, jobs))
    disk.write_whole(out / REPORT, report.model_dump_json(indent=2) + "\n")
    return report


def check(
    recipes: Given | Iterable[Given],
    *,
    targets: Sequence[str] = (),
    shapes: Sequence[str] = (),
    lock_file: Path | None = None,
) -> list[Job]:
    """Validate recipes, and see that the local files they name exist. Needs no engine, network or toolchain."""
    planned = plan(_many(recipes), targets, shapes)
    if lock_file:
        planned = locks.apply(lock_file, planned)
    problems = []
    for job in planned:
        try:
            uri = job.recipe.source.uri
            if not sources.is_remote(uri):
                sources.fetch(uri, job.folder)
            if job.recipe.samples:
                paths.find(job.recipe.samples, job.folder)
            option_files(job)
        except ConvertError as error:
            problems.append(f"{job.name}: {error}")
    if problems:
        raise UsageError("\n".join(dict.fromkeys(problems)))
    return planned


def _many(recipes: Given | Iterable[Given]) -> Iterable[Given]:
    return [recipes] if isinstance(recipes, Recipe | str | Path) else recipes
