"""Turns a run of TLC into a pass, a finding, or the reason why it is neither."""

import re
from textwrap import shorten

from statefence.suite.errors import Place
from statefence.suite.findings import Finding, Undecided
from statefence.tla.behaviour import counterexample
from statefence.tla.models import Model
from statefence.tla.output import Code, Output
from statefence.tla.tlc import MAX_OUTPUT_BYTES, Tlc

LINES_SHOWN = 14
_NAMED = re.compile(r"(?:Invariant|[Pp]roperty) (.+?) (?:is|was) violated", re.DOTALL)
_LOCATION = re.compile(r"line (\d+), col \d+ to line \d+, col \d+ of module (\w+)|Line (\d+), column .* in (\w+)")
_ASSERTION = re.compile(r"The first argument of Assert evaluated to FALSE; the second argument was:\s*(.*)")
_PREAMBLE = re.compile(r"TLC threw an unexpected exception.*?The exception was a \S+\s*:", re.DOTALL)
_SMALLER = "Make the constants smaller or bound the model with a CONSTRAINT"
_MEND_STEPS = "Mend the action that should not have been possible, or the property if it asks too much."
_MEND_START = "Mend Init, or the property if it asks too much."
_VIOLATIONS = {
    Code.INVARIANT: ("invariant", "The invariant {} is violated.", _MEND_STEPS),
    Code.INVARIANT_AT_START: ("invariant", "The invariant {} is violated by an initial state.", _MEND_START),
    Code.ACTION_PROPERTY: ("property", "The last step violates the property {}.", _MEND_STEPS),
    Code.PROPERTY_AT_START: ("property", "The property {} is violated by an initial state.", _MEND_START),
    Code.TEMPORAL_PROPERTY: (
        "liveness",
        "This endless behaviour violates the temporal property {}.",
        "Add the action that makes progress, or the fairness that the real system has.",
    ),
    Code.DEADLOCK: (
        "deadlock",
        "Deadlock: no action is enabled in the last state.",
        "Add the missing action. If the model is meant to stop there, write CHECK_DEADLOCK FALSE in its configuration.",
    ),
    Code.ASSUMPTION_FALSE: ("assumption", "An ASSUME is false.", "Give the constants values that satisfy it."),
}


def judge(model: Model, output: Output, tlc: Tlc) -> Finding | Undecided | None:
    """None if the model did what was expected of it."""
    if finding := violation(model, output):
        expected = model.expects and (finding.rule, finding.invariant) == ("tla/invariant", model.expects)
        return None if expected else finding
    if not output.completed:
        return trouble(model, output, tlc)
    only_assumes = not model.listed("INIT") + model.listed("SPECIFICATION") + model.listed("INVARIANT")
    if not output.states and not (only_assumes and any("ASSUM" in text for text in model.texts().values())):
        problem = "TLC found no initial state, so it checked nothing. Name a SPECIFICATION whose Init can hold."
        return Undecided(model.name, problem, model.place)
    if model.expects:
        return Finding(
            rule="tla/not-broken",
            lifecycle=model.name,
            invariant=model.expects,
            place=model.place,
            message=f"This configuration is expected to break {model.expects}, which holds in all of its "
            f"{output.states:,} states.",
            mend="Strengthen the invariant, or raise the constants until the missing fence matters.",
        )
    return None


def violation(model: Model, output: Output) -> Finding | None:
    name = None
    if error := next((error for error in output.errors if error.code in _VIOLATIONS), None):
        what, message, mend = _VIOLATIONS[Code(error.code)]
        # Only the newest releases say which temporal property it was.
        named = _NAMED.search(error.text)
        names = [] if what in ("deadlock", "assumption") else [named[1]] if named else model.listed("PROPERTY")
        name = names[0] if len(names) == 1 and names[0].isidentifier() else None
        message, place = (
            message.format(" or ".join(names)),
            model.definition(name) if name else _place(model, error.text),
        )
    elif failed := _ASSERTION.search(errors := "\n".join(error.text for error in output.errors)):
        what, message, mend = "assertion", f"An assertion failed: {failed[1]}", _MEND_STEPS
        place = _place(model, errors)
    else:
        return None
    if model.expects and name != model.expects:
        mend += f" This configuration is expected to break {model.expects} and nothing before it."
    return Finding(
        rule=f"tla/{what}",
        lifecycle=model.name,
        invariant=name,
        place=place,
        message=message,
        mend=mend,
        evidence=counterexample(output),
    )


def trouble(model: Model, output: Output, tlc: Tlc) -> Undecided:
    """Why TLC did not finish."""
    said, place = "", model.place
    if output.stopped == "time":
        problem = f"TLC timed out after {tlc.seconds:g} s. {_SMALLER}, or raise --timeout."
    elif output.stopped:
        problem = f"TLC printed more than {MAX_OUTPUT_BYTES >> 20} MB. Remove the model's Print calls."
    elif output.out_of_memory:
        problem = f"TLC ran out of its {tlc.megabytes} MB of memory. {_SMALLER}, or raise --memory."
    elif not output.version:
        problem = f"{tlc.java} could not run TLC from {tlc.jar}. Use Java 11 or later, and a whole tla2tools.jar."
        said = output.before_search
    elif output.texts(Code.PARSING_FAILED) or re.search(r"\*\*\* ?(Errors|Abort|Parse Error)", output.before_search):
        problem, said = "TLC cannot parse the model. Mend what it names:", output.before_search
        place = _parse_place(model, said)
    elif output.errors:
        problem = "TLC cannot evaluate the model under this configuration. Mend what it names:"
        said = _PREAMBLE.sub("", "\n".join(error.text for error in output.errors))
        place = _place(model, said)
    else:
        problem = f"TLC ended with status {output.status} and no verdict. Run it again; the system may have ended it."
    if output.version == "2.15" and said:
        said = "\n".join([*said.splitlines()[: LINES_SHOWN - 1], "If it needs a newer TLC: statefence tla --install"])
    lines = [shorten(line, 300, placeholder=" ...") for line in said.splitlines() if line.strip()][:LINES_SHOWN]
    return Undecided(model.name, "\n  ".join([problem, *lines]), place)


def _parse_place(model: Model, said: str) -> Place:
    line, module = re.search(r"at line (\d+)", said), re.search(r"(?:In|parse) module (\w+)", said)
    if line and module:
        return model.module_place(module[1], int(line[1]))
    return _place(model, said) if _LOCATION.search(said) else model.module_place(model.module.stem, None)


def _place(model: Model, text: str) -> Place:
    """TLC lists nested expressions with the innermost last, and separate errors with the earliest first."""
    found = [(int(a or c), b or d) for a, b, c, d in _LOCATION.findall(text) if (b or d) in model.sources]
    if not found:
        return model.place
    line, module = found[-1 if "nested" in text else 0]
    return model.module_place(module, line)
