"""A run as JUnit XML: each recipe is a class, and each of its targets a test."""

import re
from xml.etree import ElementTree

from orchestrator.manifest import Report
from orchestrator.report.summary import title

# XML has no way to write these, not even escaped.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def render(report: Report) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=title(report))
    for result in report.results:
        case = _case(suite, result.dir, result.seconds)
        if not result.ok:
            reason = result.reason or result.status
            kind = "error" if result.status == "unavailable" else "failure"
            ElementTree.SubElement(case, kind, type=result.status, message=reason).text = reason
        ElementTree.SubElement(case, "system-out").text = "\n".join(
            [result.status, *result.repairs, *result.notes]
        )
    for label in report.skipped:
        ElementTree.SubElement(_case(suite, label, 0), "skipped", message="--fail-fast stopped the run")
    counted = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(f"testcase/{tag}"))) for name, tag in counted.items()}
        element.set("time", f"{sum(result.seconds for result in report.results):.3f}")
    ElementTree.indent(root)
    text = _FORBIDDEN.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def _case(suite: ElementTree.Element, label: str, seconds: float) -> ElementTree.Element:
    recipe, _, target = label.partition("/")
    return ElementTree.SubElement(suite, "testcase", classname=recipe, name=target, time=f"{seconds:.3f}")
