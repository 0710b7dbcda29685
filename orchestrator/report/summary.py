"""A run in Markdown, for GitHub's step summary and for comments on a merge request."""

import re
from collections import Counter

from orchestrator.manifest import Report, Result

_MAX_ROWS = 300  # GitHub drops a summary of more than 1 MiB


def tally(report: Report) -> str:
    counts: Counter[str] = Counter(result.status for result in report.results)
    counts.update("not run" for _ in report.skipped)
    return ", ".join(f"{count} {status}" for status, count in counts.most_common()) or "No jobs"


def title(report: Report) -> str:
    return f"convert, shard {report.shard.number}/{report.shard.count}" if report.shard else "convert"


def render(report: Report) -> str:
    """What went wrong comes first."""
    results = sorted(report.results, key=lambda result: result.ok)
    lines = [f"### {title(report)}: {tally(report)}", ""]
    if results:
        lines += ["| recipe | target | status | time | repairs or reason |", "|---|---|---|--:|---|"]
        lines += [*map(_row, results[:_MAX_ROWS]), ""]
    if more := len(results[_MAX_ROWS:]):
        lines += [f"{more} more are in `report.html`.", ""]
    return "\n".join(lines) + "\n"


def _row(result: Result) -> str:
    repairs = ", ".join(dict.fromkeys(line.partition(":")[0] for line in result.repairs))
    status = result.status if result.ok else f"**{result.status}**"
    time = "cached" if result.cached else f"{result.seconds:.1f} s"
    cells = (_text(result.recipe), _text(result.target), status, time, _text(result.reason or repairs))
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    """On one line, and with nothing that Markdown would take for markup."""
    text = " ".join(text.split())
    return re.sub(r"[\\`*_\[\]<>|~&$@#:]", r"\\\g<0>", text if len(text) <= 400 else text[:400] + "...")
