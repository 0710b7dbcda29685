"""Findings: what went wrong, in terms that backends can report and repairs can cure."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

Severity = Literal["error", "warning", "info"]

# The codes that some repair cures, with what their `subject` holds. A backend may add codes of its own.
IR_TOO_NEW = "ir-too-new"  # the newest IR version that the tool reads, if it says
OPSET_TOO_NEW = "opset-too-new"  # the newest opset that the tool reads, if it says
OPSET_TOO_OLD = "opset-too-old"  # the oldest one
UNSUPPORTED_OP = "unsupported-op"  # operator types, with commas between them
UNSUPPORTED_TYPE = "unsupported-type"  # NumPy's name for the type
DYNAMIC_SHAPE = "dynamic-shape"
NEEDS_REPAIR = "needs-repair"  # the repair's name in docs/repairs.md
WRONG_ANSWER = "wrong-answer"
UNEXPLAINED = "unexplained"

# Nothing done to the model cures these.
TIMEOUT = "timeout"
OUT_OF_MEMORY = "out-of-memory"
BROKEN_TOOLCHAIN = "broken-toolchain"
BAD_SETTING = "bad-setting"
FINAL = frozenset({TIMEOUT, OUT_OF_MEMORY, BROKEN_TOOLCHAIN, BAD_SETTING})

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PASSWORD = re.compile(r"(?<=://)[^\s/]+@")


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    count: int = 1
    subject: str | None = None


@dataclass(frozen=True)
class Signature:
    """A known line of a vendor's log. `message` may use the pattern's named groups, as {subject}."""

    code: str
    pattern: str
    message: str
    severity: Severity = "error"
    subject: str | None = None  # for patterns with no group of that name


class StepFailed(Exception):
    """A conversion, or a run of its artifact, went wrong in the ways that `findings` say."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        return self.findings[0].message


def clean(log: str) -> str:
    """A log's text without colour codes, carriage returns or the passwords in URLs."""
    return _PASSWORD.sub("***@", _COLOUR.sub("", log).replace("\r\n", "\n").replace("\r", "\n"))


def read_log(log: str, signatures: Iterable[Signature]) -> list[Finding]:
    """What the signatures find, errors first. Their order puts a cause before its symptoms."""
    log = clean(log)
    found: dict[tuple[str, str | None], Finding] = {}
    for signature in signatures:
        for match in re.finditer(signature.pattern, log):
            groups = {name: (text or "").strip() for name, text in match.groupdict().items()}
            key = (signature.code, groups.get("subject", signature.subject))
            if key in found:
                found[key] = replace(found[key], count=found[key].count + 1)
            else:
                message = signature.message.format_map(groups)
                found[key] = Finding(signature.code, signature.severity, message, subject=key[1])
    return sorted(found.values(), key=lambda finding: ("error", "warning", "info").index(finding.severity))


def last_words(log: str) -> str:
    """The tool's own account of a failure that no signature knows."""
    lines = [line.strip() for line in clean(log[-20_000:]).splitlines() if re.search(r"\w", line)]
    alarming = [
        line for line in lines if re.search(r"error|exception|fail|fatal|assert", line, re.IGNORECASE)
    ]
    return " | ".join(line[:300] for line in (alarming or lines)[-2:]) or "it printed nothing"
