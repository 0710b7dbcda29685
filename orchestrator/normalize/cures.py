"""Which repairs cure which findings. A cure is a tighter set of limits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator import diagnosis
from orchestrator.diagnosis import Finding
from orchestrator.limits import Limits

OLDEST_OPSET = 11
# Operators changed their forms at 13 and 18, so tools tend to stop just short of those.
_OPSET_STEPS = (17, 13, OLDEST_OPSET)


def cures(findings: Sequence[Finding], limits: Limits, *, ir_version: int, opset: int) -> Iterator[Limits]:
    """What the findings themselves call for, best first. The versions are those of the refused model."""
    errors = [finding for finding in findings if finding.severity == "error"]
    lacking = [
        named
        for finding in errors
        if finding.code == diagnosis.UNSUPPORTED_OP
        for named in _operators(finding)
    ]
    # A tool that lacks one version of an operator may well know the one before.
    if versions := [int(version) for _, version in lacking if OLDEST_OPSET < int(version or 0) <= opset]:
        yield replace(limits, max_opset=min(versions) - 1)
    cured = limits
    for finding in errors:
        cured = _cure(finding, cured, ir_version, opset)
    if cured != limits:
        yield cured


def guesses(limits: Limits, *, opset: int) -> Iterator[Limits]:
    """General remedies, for a failure that nothing explains. Each adds to the one before."""
    yield (limits := with_repairs(limits, "weights-as-inputs", "stale-shapes", "fold-constants"))
    yield (limits := replace(limits, static_shapes=True))
    for older in _OPSET_STEPS:
        if older < opset:
            yield replace(limits, max_opset=older)
    yield with_repairs(limits, "simplify")


def with_repairs(limits: Limits, *names: str) -> Limits:
    return replace(limits, repairs=_joined(limits.repairs, names))


def _cure(finding: Finding, limits: Limits, ir_version: int, opset: int) -> Limits:
    subject = finding.subject or ""
    match finding.code:
        case diagnosis.IR_TOO_NEW:
            return replace(limits, max_ir=int(subject or ir_version - 1))
        case diagnosis.OPSET_TOO_NEW:
            older = next((step for step in _OPSET_STEPS if step < opset), OLDEST_OPSET)
            return replace(limits, max_opset=min(int(subject or older), limits.max_opset or opset))
        case diagnosis.OPSET_TOO_OLD:
            return replace(limits, min_opset=int(subject or OLDEST_OPSET))
        case diagnosis.UNSUPPORTED_OP:
            operators = [operator for operator, _ in _operators(finding)]
            return replace(limits, lacks_ops=_joined(limits.lacks_ops, operators))
        case diagnosis.UNSUPPORTED_TYPE:
            return replace(limits, lacks_types=_joined(limits.lacks_types, [subject]))
        case diagnosis.DYNAMIC_SHAPE:
            return replace(limits, static_shapes=True)
        case diagnosis.NEEDS_REPAIR:
            return with_repairs(limits, subject)
    return limits


def _operators(finding: Finding) -> list[tuple[str, str]]:
    """Types and versions, from a subject such as "Gelu, com.acme.Frob, Resize-18, Reshape(19)"."""
    return re.findall(r"(?:[\w.]*\.)?(\w+)(?:[-(](\d+))?", finding.subject or "")


def _joined(known: Sequence[str], more: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*known, *filter(None, more)]))
