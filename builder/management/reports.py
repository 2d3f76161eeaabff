"""How saved tests went, for a terminal and for a CI system."""

import re
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from runtime.document.jsontext import pretty_json
from runtime.saved_tests.verdicts import Verdict, failures_in

_RECORD_AGAIN = "If the {} is right as it is, press Record again in the editor's Saved tests tab."
_GIVE_VARIABLES = "Give it under the test's vars."
_GIVE_ARGUMENTS = "Correct the test's arguments."
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def failure_lines(file: str, verdict: Verdict) -> list[str]:
    remedy = _GIVE_VARIABLES if verdict.lacks_variables else _RECORD_AGAIN.format(verdict.kind)
    advice = [remedy] * verdict.needs_recording + [_GIVE_ARGUMENTS] * verdict.needs_arguments
    reasons = (f"  {' '.join(reason.splitlines())}" for reason in [*verdict.reasons, *advice])
    return [f"{file}: failed: {verdict.tool}: {verdict.name}", *reasons]


def note_lines(file: str, verdicts: list[Verdict]) -> list[str]:
    return [f"{file}: note: {verdict.tool}: {verdict.name}: {note}" for verdict in verdicts for note in verdict.notes]


def junit_xml(verdicts: Mapping[str, list[Verdict]], errors: Mapping[str, str]) -> bytes:
    """A suite for each file. One that could not be read or has errors is a single case, with an error."""
    root = Element("testsuites", name="toolrail")
    for file, own in verdicts.items():
        suite = SubElement(root, "testsuite", _counts(own, int(file in errors)), name=file)
        if file in errors:
            case = SubElement(suite, "testcase", classname=file, name="The document is valid", file=file)
            SubElement(case, "error", message=errors[file].partition("\n")[0]).text = errors[file]
        for verdict in own:
            case = SubElement(suite, "testcase", classname=verdict.tool, name=verdict.name, file=file)
            case.set("time", f"{verdict.seconds:.3f}")
            if not verdict.passed:
                sides = (("Expected", verdict.expected), ("Actual", verdict.actual))
                whole = (f"{label}: {pretty_json(result)}" for label, result in sides if result is not None)
                SubElement(case, "failure", message=verdict.reasons[0]).text = "\n".join([*verdict.reasons, *whole])
            if verdict.notes:
                SubElement(case, "system-out").text = "\n".join(verdict.notes)
    root.attrib |= _counts([verdict for own in verdicts.values() for verdict in own], len(errors))
    indent(root)
    text = _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def _counts(verdicts: list[Verdict], errors: int) -> dict[str, str]:
    return {
        "tests": str(len(verdicts) + errors),
        "failures": str(len(failures_in(verdicts))),
        "errors": str(errors),
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }
