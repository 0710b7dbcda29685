"""Findings: what went wrong, in terms that backends can report and repairs can cure."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

Severity = Literal["error", "warning", "info"]
Role = Literal["cause", "symptom", "success", "failure", "banner"]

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

LONGEST_MATCH = 2000
_WINDOW = 4 * LONGEST_MATCH
_LONGEST_QUOTE = 400

# Pasting often leaves a colour code without its escape character, or with a stand-in for it.
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|(?:\^\[|[\u241b\ufffd])?\[\d{1,2}(?:;\d{1,3}){0,5}m(?![sb]\b)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PASSWORD = re.compile(r"://(?:[^\s/]+|[^\s/:]{0,200}:(?:(?!://)\S){1,200})@")
_SECRET_PARAMETER = re.compile(
    r"([?&][\w-]{0,30}(?i:passw(?:or)?d|pwd|token|secret|sig|signature|key)=)[^\s&'\"]+"
)


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    count: int = 1
    subject: str | None = None


@dataclass(frozen=True)
class Signature:
    """A known line of a vendor's log. `message` and `advice` may use the pattern's named groups, as {subject}.

    The job loop and `convert explain` read the same signatures:

        Signature(UNSUPPORTED_OP, r"no importer for (?P<subject>\\w+)", "X lacks {subject}", advice="Replace it.")
        Signature("int64-cast", r"casting down", "INT64 is cast down, which is harmless", "info")  # noise
        symptom(r"Failed to parse the model", "the model was not parsed")
        success(r"All (?P<nodes>\\d+) nodes converted", "X converted {nodes} nodes")
        failure(r"Conversion FAILED", "X failed")
        banner(r"X converter v\\d|\\[XLOG\\]")

    List a cause before what follows from it. Matches with one code and subject become one finding with a count,
    so a line that comes once per layer has no `subject` group. Logs lose their line breaks: do not lean on ^, $
    or `.*`, and bound each gap, as in `.{0,200}?`. A match is at most `LONGEST_MATCH` characters long.
    """

    code: str
    pattern: str
    message: str
    severity: Severity = "error"
    subject: str | None = None  # for patterns with no group of that name
    advice: str = ""  # whole sentences for one who runs the tool by hand; only `convert explain` prints them
    role: Role = "cause"  # the job loop reads causes alone; the functions below make the others
    survivable: bool = False  # in a log that ends well, this error is explained as a warning

    def matches(self, log: str) -> Iterator[re.Match[str]]:
        """A window at a time, so that no pattern takes more than linear time, even on one endless line."""
        pattern, resume = re.compile(self.pattern), 0
        for start in range(0, len(log), _WINDOW):
            end = start + _WINDOW
            for match in pattern.finditer(log, max(start, resume), end + LONGEST_MATCH):
                if match.start() >= end:
                    break
                resume = match.end()
                yield match

    def finding(self, match: re.Match[str], *, advise: bool = False) -> Finding:
        groups = {name: (text or "").strip()[:_LONGEST_QUOTE] for name, text in match.groupdict().items()}
        message = self.message.format_map(groups)
        if advise and self.advice:
            message = f"{message.removesuffix('.')}. {self.advice.format_map(groups)}"
        return Finding(self.code, self.severity, message, subject=groups.get("subject", self.subject))


def symptom(pattern: str, message: str, advice: str = "") -> Signature:
    """A line that follows from many causes and names none. It is explained after them."""
    return Signature("symptom", pattern, message, advice=advice, role="symptom")


def success(pattern: str, message: str, advice: str = "") -> Signature:
    """The tool's own verdict that it finished. A log with neither verdict is said to have none."""
    return Signature("succeeded", pattern, message, "info", advice=advice, role="success")


def failure(pattern: str, message: str, advice: str = "") -> Signature:
    """The tool's own verdict that it gave up."""
    return Signature("failed", pattern, message, advice=advice, role="failure")


def banner(pattern: str) -> Signature:
    """Text that only this vendor prints, best on many lines, since logs are cut. It tells whose a log is."""
    return Signature("banner", pattern, "", "info", role="banner")


class StepFailed(Exception):
    """A conversion, or a run of its artifact, went wrong in the ways that `findings` say."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        return self.findings[0].message


def clean(log: str) -> str:
    """A log's text without colour codes, carriage returns or the passwords in URLs."""
    text = _CONTROL.sub("", _COLOUR.sub("", log.replace("\r\n", "\n").replace("\r", "\n")))
    return _SECRET_PARAMETER.sub(r"\1***", _PASSWORD.sub("://***@", text))


def read_log(log: str, signatures: Iterable[Signature]) -> list[Finding]:
    """What the signatures find, errors first. Their order puts a cause before its symptoms."""
    log = clean(log)
    causes = (signature for signature in signatures if signature.role == "cause")
    return tally(cause.finding(match) for cause in causes for match in cause.matches(log))


def tally(findings: Iterable[Finding]) -> list[Finding]:
    """The first finding of each code and subject, with how many there were. Errors come first."""
    first: dict[tuple[str, str | None], Finding] = {}
    counts: Counter[tuple[str, str | None]] = Counter()
    for finding in findings:
        first.setdefault((finding.code, finding.subject), finding)
        counts[finding.code, finding.subject] += finding.count
    counted = (replace(finding, count=counts[key]) for key, finding in first.items())
    return sorted(counted, key=lambda finding: ("error", "warning", "info").index(finding.severity))


def last_words(log: str) -> str:
    """The tool's own account of a failure that no signature knows."""
    lines = [line.strip() for line in clean(log[-20_000:]).splitlines() if re.search(r"\w", line)]
    alarming = [
        line for line in lines if re.search(r"error|exception|fail|fatal|assert", line, re.IGNORECASE)
    ]
    return " | ".join(line[:300] for line in (alarming or lines)[-2:]) or "it printed nothing"
