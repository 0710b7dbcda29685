"""`report.html`: the run's data and the script that draws it, in one file that asks the network for nothing."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator import diagnosis
from orchestrator.manifest import MANIFEST, Attempt, Manifest, Report, Result
from orchestrator.report.summary import tally, title
from orchestrator.store.cache import is_plain

_LOG_TAIL = 1 << 16
_LOG_LINES = 8
_ALARMING = re.compile(r"error|exception|fail|fatal|assert|unsupported|not support|\[E\]", re.IGNORECASE)


def render(report: Report, out: Path) -> str:
    cells = [_cell(result, out / result.dir) for result in report.results]
    for label in report.skipped:
        recipe, _, target = label.partition("/")
        cells.append({"recipe": recipe, "target": target, "status": "skipped", "reason": "Not run."})
    data = json.dumps({"title": title(report), "tally": tally(report), "cells": cells}, separators=(",", ":"))
    parts = {"data": data.replace("<", "\\u003c"), "style": _asset("page.css"), "script": _asset("page.js")}
    return _asset("page.html").format_map(parts)


def _asset(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def _cell(result: Result, folder: Path) -> dict[str, Any]:
    cell = result.model_dump(exclude={"attempts", "dir"})
    with suppress(OSError, ValueError):  # a job that could not write its folder still has a result
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        shown = {"precision", "toolchain", "files", "errors", "samples", "latency_ms"}
        cell |= manifest.model_dump(mode="json", include=shown)
        cell["seconds"] = manifest.seconds or result.seconds  # of the conversion, even if it was cached
        cell["attempts"] = [_attempt(attempt, folder) for attempt in manifest.attempts]
    return cell


def _attempt(attempt: Attempt, folder: Path) -> dict[str, Any]:
    log = attempt.log if attempt.log and is_plain(attempt.log) else None
    lines = _decisive_lines(folder / log) if log and attempt.outcome == "failed" else []
    return attempt.model_dump(mode="json") | {"log": log, "lines": lines}


def _decisive_lines(log: Path) -> list[str]:
    """The last complaints, or else the last words. The attempt's findings stand for the rest of the log."""
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_TAIL))
            text = diagnosis.clean(file.read().decode(errors="replace"))
    except OSError:
        return []
    lines = list(dict.fromkeys(line[:400] for line in text.splitlines() if line.strip()))
    return (list(filter(_ALARMING.search, lines)) or lines)[-_LOG_LINES:]
