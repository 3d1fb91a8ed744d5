"""The report for CI systems: one test case for each phase and lifecycle."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from statefence.engine.events import Finished, PhaseEnded
from statefence.report.text import finding_text, printable, undecided_text


def render(run: Finished) -> str:
    root = Element("testsuites", name="statefence")
    suite = SubElement(root, "testsuite", name="statefence", time=f"{sum(phase.seconds for phase in run.phases):.3f}")
    for phase in run.phases:
        named = [finding.lifecycle for finding in phase.findings] + [each.lifecycle for each in phase.undecided]
        lifecycles = list(dict.fromkeys([*run.specs, *named]))
        for lifecycle in lifecycles:
            case = SubElement(suite, "testcase", classname=printable(lifecycle), name=phase.name)
            case.set("time", f"{phase.seconds / len(lifecycles):.3f}")
            _outcome(case, phase, lifecycle)
    if run.error is not None:
        _detail(SubElement(suite, "testcase", classname="statefence", name="run"), "error", run.error, run.error)
    for element in (root, suite):
        element.set("tests", str(len(suite)))
        for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _outcome(case: Element, phase: PhaseEnded, lifecycle: str) -> None:
    if findings := [finding for finding in phase.findings if finding.lifecycle == lifecycle]:
        message = "; ".join(f"{finding.rule}: {finding.message}" for finding in findings)
        _detail(case, "failure", message, "\n\n".join(map(finding_text, findings)))
    elif undecided := [each for each in phase.undecided if each.lifecycle == lifecycle]:
        _detail(case, "error", undecided[0].message, "\n\n".join(map(undecided_text, undecided)))
    elif not phase.complete:
        _detail(case, "skipped", "The run stopped before this phase was complete.", "")


def _detail(case: Element, tag: str, message: str, text: str) -> None:
    SubElement(case, tag, message=printable(message)).text = printable(text)
