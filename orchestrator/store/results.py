"""Reading what a run left in its output folder, which may have been moved or damaged since."""

from pathlib import Path

from orchestrator.errors import ConvertError, UsageError
from orchestrator.manifest import MANIFEST, REPORT, Manifest, Report, Result
from orchestrator.store.cache import is_plain, is_sound, is_whole

PAGE, JUNIT, SUMMARY = "report.html", "junit.xml", "summary.md"
RUN_FILES = (REPORT, PAGE, JUNIT, SUMMARY)


def read_report(out: Path) -> Report:
    try:
        report = Report.model_validate_json((out / REPORT).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{out} holds no {REPORT}. Name the --out folder of a run that has ended.") from None
    except ValueError:
        report = None
    if report is None or not all(map(_is_in_place, report.results)):
        raise ConvertError(f"{out / REPORT} is damaged. Remove it, and run `convert run` again.")
    return report


def read_manifest(out: Path, result: Result) -> Manifest:
    """A result's manifest, provided that it and the artifact are still what the run made."""
    folder = out / result.dir
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        raise _changed(f"{folder / MANIFEST} is missing or damaged") from None
    said = (manifest.recipe, manifest.target, manifest.status, manifest.ok)
    if not is_sound(manifest) or said != (result.recipe, result.target, result.status, result.ok):
        raise _changed(f"{folder / MANIFEST} does not agree with {REPORT}")
    if manifest.files and not is_whole(manifest.model_copy(update={"records": []}), folder):
        raise _changed(f"A file in {folder} is missing, or lacks the SHA-256 that its manifest gives")
    return manifest


def _is_in_place(result: Result) -> bool:
    return result.dir.split("/") == [result.recipe, result.target] and is_plain(result.dir)


def _changed(how: str) -> ConvertError:
    return ConvertError(f"{how}: it has changed since the run. Run `convert run` again.")
