"""`convert explain`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.errors import UsageError


def explain(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A converter's log, or - for standard input.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a list of {code, severity, message, count}.")
    ] = False,
) -> None:
    """Say what matters in a vendor's log, what is noise, and what to do."""
    from orchestrator import diagnosis
    from orchestrator.explain import explain

    try:
        content = sys.stdin.buffer.read() if log == "-" else Path(log).read_bytes()
    except OSError as error:
        message = (
            f"Cannot read the log {diagnosis.clean(log)}: {error.strerror}. Give a file, or - for a pipe."
        )
        raise UsageError(message) from None
    explanation = explain(content.decode(errors="replace"))
    if as_json:
        keys = ("code", "severity", "message", "count")
        print(json.dumps([{key: getattr(it, key) for key in keys} for it in explanation.findings], indent=2))
        return
    if explanation.backend:
        print(f"Read as a log of {explanation.backend}.")
    for finding in explanation.findings:
        count = f" ({finding.count} times)" if finding.count > 1 else ""
        print(f"{finding.severity:<7}  {finding.message}{count}")
