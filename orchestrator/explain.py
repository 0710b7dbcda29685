"""A vendor's log in a few lines: the cause, what followed from it, the verdict, and what is only noise."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from orchestrator import backends, diagnosis
from orchestrator.diagnosis import Finding, Signature

# Where a line began, in a log that has lost its breaks.
_LINE_START = re.compile(
    r"(?<=[^\n])(?=\[\d\d/\d\d/\d{4}-|&&&& |\[ (?:ERROR|WARNING|SUCCESS|INFO) \]|\d:\d\d:\d\d\.\d{9} |Traceback \()"
    r"|(?<=[a-z0-9.)])(?=(?:ERROR|WARNING|INFO|python3?|[DEIW]/[a-z]{3,9}): )"
)
# mo lists `Log level: ERROR` among its settings.
_ALARM = re.compile(
    r"(?P<setting>[Ll]og.level[:=\s]{1,9}ERROR)"
    r"|\[E\]|\bERROR\b|\b[Ee]rror:|\wError\b|\bFATAL\b|Assertion|Segmentation fault|Aborted"
)
# How far from an alarm the words that belong to it may be, where lines have run together.
_REACH = 100
# With no banner to go by, a shorter match may be any program's.
_TELLING_LENGTH = 24


@dataclass(frozen=True)
class Explanation:
    backend: str | None
    findings: list[Finding]


def explain(log: str) -> Explanation:
    log = _LINE_START.sub("\n", diagnosis.clean(log))
    known = {name: backends.get(name).signatures for name in backends.built_in()}
    backend = _author(log, known)
    signatures = known[backend] if backend else ()
    verdict, said_at = _verdict(log, signatures)
    ended_well = verdict is not None and verdict.severity == "info"
    # Trouble before a success was overcome. Trouble after it is a later step's, which gave no verdict.
    trouble = log[said_at:] if ended_well else log
    symptoms = list(_symptoms(trouble, signatures))
    if ended_well and symptoms:
        verdict, ended_well = None, False

    findings = diagnosis.tally(_causes(log, signatures, ended_well))
    notices = [finding for finding in findings if finding.severity != "error"]
    errors = [finding for finding in findings if finding.severity == "error"]
    # Catch-all signatures only quote an error, which adds nothing to a known cause.
    known_causes = [error for error in errors if error.code != diagnosis.UNEXPLAINED or error.subject]
    if known_causes or ended_well:
        errors = known_causes
    errors = errors or _unexplained(trouble, signatures, failed=not ended_well and bool(verdict or symptoms))
    if verdict is None:
        why = "it may be cut short, or the tool crashed or is still running"
        why = why if backend else "no supported tool seems to have written it"
        verdict = Finding("no-verdict", "warning", f"the log has no verdict: {why}")
    elif ended_well and known_causes:
        message = (
            "the tool ends as if all went well, in spite of the errors above. Do not trust what it wrote"
        )
        verdict = replace(verdict, severity="warning", message=message)
    # In a log that stops short, a warning is the best lead, so it comes before the verdict.
    warnings = [notice for notice in notices if notice.severity == "warning"]
    noise = [notice for notice in notices if notice.severity == "info"]
    return Explanation(backend, diagnosis.tally([*errors, *symptoms, *warnings, verdict, *noise]))


def _author(log: str, known: dict[str, Sequence[Signature]]) -> str | None:
    """Tools quote each other, so among those whose banner shows, the one that explains most wrote the log."""

    def lengths(signatures: Sequence[Signature]) -> list[int]:
        firsts = (next(signature.matches(log), None) for signature in signatures)
        return [len(match[0]) for match in firsts if match]

    shown = [name for name in known if lengths([it for it in known[name] if it.role == "banner"])]
    if len(shown) == 1:
        return shown[0]
    evidence = {
        name: [length for length in lengths(known[name]) if shown or length >= _TELLING_LENGTH]
        for name in shown or known
    }
    # On a tie, the tool with fewer signatures is the one that the other borrowed from.
    best = max(evidence, key=lambda name: (len(evidence[name]), -len(known[name])))
    return best if evidence[best] else None


def _verdict(log: str, signatures: Sequence[Signature]) -> tuple[Finding | None, int]:
    """The last verdict, since a tool may finish one step and fail in the next, and where it ends."""
    verdicts = (signature for signature in signatures if signature.role in ("success", "failure"))
    said = ((verdict, match) for verdict in verdicts for match in verdict.matches(log))
    last = max(said, key=lambda pair: pair[1].end(), default=None)
    return (last[0].finding(last[1], advise=True), last[1].end()) if last else (None, 0)


def _causes(log: str, signatures: Sequence[Signature], ended_well: bool) -> Iterator[Finding]:
    for signature in signatures:
        if signature.role == "cause":
            cause = (
                replace(signature, severity="warning") if ended_well and signature.survivable else signature
            )
            yield from (cause.finding(match, advise=True) for match in cause.matches(log))


def _symptoms(log: str, signatures: Sequence[Signature]) -> Iterator[Finding]:
    for signature in signatures:
        if signature.role == "symptom":
            for match in signature.matches(log):
                yield replace(signature.finding(match, advise=True), subject=signature.message)


def _unexplained(log: str, signatures: Sequence[Signature], failed: bool) -> list[Finding]:
    """The first alarming line that is no known notice, since the later ones tend to follow from it."""
    if not (alarms := [alarm for alarm in _ALARM.finditer(log) if not alarm["setting"]]):
        return []
    notices = (it for it in signatures if it.role == "cause" and it.severity != "error")
    known = sorted(match.start() for notice in notices for match in notice.matches(log))
    for alarm in alarms:
        before = log[max(alarm.start() - _REACH, 0) : alarm.start()].rpartition("\n")[2]
        start = alarm.start() - len(before)
        line = log[start : start + 400].partition("\n")[0]
        end = min(start + len(line), alarm.end() + _REACH)
        if bisect_left(known, start) == bisect_left(known, end):
            message = f"the first error that nothing here explains is: {line.strip()}"
            return [Finding(diagnosis.UNEXPLAINED, "error" if failed else "warning", message)]
    return []
