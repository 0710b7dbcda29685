"""A run's reports: JSON for programs, a page for people, JUnit XML and Markdown for CI."""

import os
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.manifest import REPORT, Report
from orchestrator.report import junit, page, summary
from orchestrator.store import disk, output
from orchestrator.store.results import JUNIT, PAGE, RUN_FILES, SUMMARY

_MARK = "<!-- Written by convert. The next run replaces it. -->\n"


def prepare(out: Path) -> None:
    """Fail before any work if the reports would replace somebody else's files."""
    output.prepare(out)
    for path in (out / PAGE, out / JUNIT, out / SUMMARY):
        if _is_foreign(path):
            raise UsageError(f"{path} is not a report of convert's. Move it, or choose another --out.")


def _is_foreign(path: Path) -> bool:
    try:
        return not path.read_bytes().endswith(_MARK.encode())
    except FileNotFoundError:  # another run may have withdrawn it just now
        return path.is_symlink()
    except OSError:
        return True


def withdraw(out: Path) -> None:
    for name in RUN_FILES:
        (out / name).unlink(missing_ok=True)


def write(report: Report, out: Path) -> None:
    markdown = summary.render(report)
    marked = {PAGE: page.render(report, out), JUNIT: junit.render(report), SUMMARY: markdown}
    out.mkdir(parents=True, exist_ok=True)
    with disk.locked(out):  # of two runs that end together, one writes all four
        disk.write_whole(out / REPORT, report.model_dump_json(indent=2) + "\n")
        for name, text in marked.items():
            disk.write_whole(out / name, text + _MARK)
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(step_summary, "a", encoding="utf-8") as file:
            file.write(markdown)
