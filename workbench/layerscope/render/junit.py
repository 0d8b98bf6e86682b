"""A check's results as JUnit XML, which CI systems show as tests."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from layerscope_engine.base.errors import printable, printable_lines

if TYPE_CHECKING:
    from ..api.checking import Checked

_ELEMENTS = {0: "system-out", 1: "failure", 2: "error"}
"""What holds a file's report, by its exit status."""


def junit_xml(results: Sequence["Checked"], passed_over: Sequence[str]) -> str:
    """Makes a test case of each file. The text is ASCII, so no console's encoding can spoil it."""
    statuses = [checked.result.exit_status for checked in results]
    counts = {"tests": str(len(statuses)), "failures": str(statuses.count(1)), "errors": str(statuses.count(2))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="layerscope check", skipped="0")
    for checked, status in zip(results, statuses, strict=True):
        name, group = printable(checked.file), checked.summary.get("target", "layerscope")
        case = ElementTree.SubElement(suite, "testcase", name=name, classname=group, file=name)
        verdict = {"type": checked.result.value, "message": printable(checked.headline)} if status else {}
        ElementTree.SubElement(case, _ELEMENTS[status], verdict).text = printable_lines(
            checked.report or checked.headline
        )
    if passed_over:
        ElementTree.SubElement(suite, "system-err").text = "\n".join(printable(f"Passed over {n}") for n in passed_over)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "us-ascii").decode()}'
