"""Which repairs cure which findings. A cure is a tighter set of limits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import onnx_ir as ir

from orchestrator import diagnosis
from orchestrator.diagnosis import Finding
from orchestrator.limits import Limits
from orchestrator.normalize.nodes import find_schema
from orchestrator.normalize.vendor_forms import dequantizing

OLDEST_OPSET = 11
# Operators changed their forms at 13 and 18, so tools tend to stop just short of those.
_OPSET_STEPS = (17, 13, OLDEST_OPSET)


@dataclass(frozen=True)
class Traits:
    """What the cures need to know of a graph that failed."""

    ir_version: int
    opset: int
    operators: frozenset[str]

    @classmethod
    def of(cls, model: ir.Model) -> "Traits":
        operators = frozenset(node.op_type for node in model.graph.all_nodes())
        return cls(model.ir_version, model.opset_imports.get("", OLDEST_OPSET), operators)


def cures(findings: Sequence[Finding], limits: Limits, graph: Traits) -> Iterator[Limits]:
    """What the findings themselves call for, best first."""
    errors = [finding for finding in findings if finding.severity == "error"]
    # A tool that lacks one version of an operator may well know the one before.
    lacking = (named for finding in errors for named in lacking_operators(finding).items())
    schemas = (find_schema(operator, version) for operator, version in lacking if version)
    versions = [schema.since_version for schema in schemas if schema]
    if older := [version - 1 for version in versions if OLDEST_OPSET < version <= graph.opset]:
        yield replace(limits, max_opset=min(older))
    cured = limits
    for finding in errors:
        cured = _cure(finding, cured, graph.ir_version, graph.opset)
    if cured != limits:
        yield cured
    if not graph.operators.isdisjoint(dequantizing.OPERATORS):
        yield with_repairs(limits, "dequantize")


def tidied(limits: Limits) -> Iterator[Limits]:
    """Cheap general remedies, worth an attempt before a search for the fault. The second adds to the first."""
    yield (limits := with_repairs(limits, "weights-as-inputs", "stale-shapes", "fold-constants"))
    yield replace(limits, static_shapes=True)


def last_resorts(limits: Limits, graph: Traits) -> Iterator[Limits]:
    for older in _OPSET_STEPS:
        if older < graph.opset and older >= (limits.min_opset or 0):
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
            return replace(limits, lacks_ops=_joined(limits.lacks_ops, [*lacking_operators(finding)]))
        case diagnosis.UNSUPPORTED_TYPE:
            return replace(limits, lacks_types=_joined(limits.lacks_types, [subject]))
        case diagnosis.DYNAMIC_SHAPE:
            return replace(limits, static_shapes=True)
        case diagnosis.NEEDS_REPAIR:
            return with_repairs(limits, subject)
    return limits


def lacking_operators(finding: Finding) -> dict[str, int]:
    """Types and versions (or 0), from a subject such as "Gelu, com.acme.Frob, Resize-18, Reshape(19)"."""
    subject = finding.subject if finding.code == diagnosis.UNSUPPORTED_OP else None
    named = re.findall(r"(?:[\w.]*\.)?(\w+)(?:[-(](\d+))?", subject or "")
    return {operator: int(version or 0) for operator, version in named}


def _joined(known: Sequence[str], more: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*known, *filter(None, more)]))
