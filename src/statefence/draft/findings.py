"""What the gate says of a spec that is marked as a draft."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from statefence.suite.findings import Finding, Result, Table, Undecided
from statefence.suite.load import Suite
from statefence.suite.spec import Guess, Spec

QUESTIONS: dict[Guess, str] = {
    "table": "Which table holds the lifecycle?",
    "key": "The table has no primary key. Which columns identify a row?",
    "states": "Which states does the code write? The schema does not list them all.",
    "initial": "In which states may a row start?",
    "terminal": "In which states has a row ended? If in none, give the reason in 'continuing'.",
    "children": "Must these rows end when their parent does? Delete those that need not.",
    "events": "The guard allows these moves. Does the code make each, and no other?",
}
HIDDEN_STATES = "specs/hidden-states.md"

_ASKED: dict[str, Guess] = {"graph/no-initial": "initial", "graph/no-terminal": "terminal"}
_STAND_IN = {"0": "0"}
"""Text and numbers both take it."""


def check_draft(spec: Spec) -> Iterator[Finding]:
    if spec.draft is None:
        return
    if spec.table is None and spec.guesses("table"):
        mend = f"Name the table and its 'column', or an 'expression' for the state. See {HIDDEN_STATES}, if it exists."
        yield _finding(spec, "no-lifecycle", "No status column was found, so nothing is checked.", mend, "draft")
        return
    if spec.draft:
        rows = tuple((key, _value(spec, key), QUESTIONS[key]) for key in spec.draft)
        mend = "Correct each key, and then take it off the list in 'draft'."
        found = _finding(spec, "guess", f"Guessed or unknown: {', '.join(spec.draft)}.", mend, "draft")
        yield replace(found, evidence=(Table(rows),))
    if not spec.events:
        mend = (
            "List them as [events.NAME]; `statefence learn 'TEST COMMAND'` proposes those that your tests make. "
            "If the closed set is all that you want checked, delete 'draft'."
        )
        yield _finding(spec, "no-events", "No move is listed, so none is checked.", mend, "events")
    elif undriven := spec.undriven:
        mend = (
            "Give each 'sql', 'call' or 'http'. If the graph and the schema are all you want checked, delete 'draft'."
        )
        yield _finding(spec, "no-driver", f"No code is run for {', '.join(undriven)}.", mend, "events", undriven[0])


def allowing_for_drafts(suite: Suite, results: Iterable[Result]) -> Iterator[Result]:
    """What rests on a guess is no fault of the system's. It becomes a `draft/` finding, or is left to one."""
    for result in results:
        spec = suite.specs.get(getattr(result, "lifecycle", ""))
        if spec is None or spec.draft is None:
            yield result
        elif isinstance(result, Undecided):
            yield Finding(rule="draft/probe", lifecycle=spec.name, message=result.message, place=result.place)
        elif isinstance(result, Finding):
            yield from _softened(spec, result)


def with_stand_ins(suite: Suite) -> Suite:
    """Gives a state to each draft that knows none, since a column may be open or nullable whatever its states are."""
    empty = {name: spec for name, spec in suite.specs.items() if spec.table and not spec.states}
    copies = {name: spec.model_copy(update={"states": _STAND_IN}) for name, spec in empty.items()}
    for copy in copies.values():
        vars(copy).pop("stored", None)
    return replace(suite, specs={**suite.specs, **copies})


def has_drafts(suite: Suite) -> bool:
    """Or a waiver that says so, and that may have outlived them."""
    waived = any(waiver.family == "draft" for waiver in suite.settings.waivers)
    return waived or any(spec.draft is not None for spec in suite.specs.values())


def only_undriven_drafts(suite: Suite) -> bool:
    """Then there is nothing to walk, and no phase may say that a walk went well."""
    specs = suite.specs.values()
    idle = all(spec.draft is not None and not any(event.driven for event in spec.events.values()) for spec in specs)
    return idle and not suite.invariants and not any((suite.root / name).exists() for name in ("stateful", "traces"))


def _softened(spec: Spec, finding: Finding) -> Iterator[Finding]:
    rule = finding.rule
    if (rule in _ASKED and spec.guesses(_ASKED[rule])) or (rule == "schema/refused-state" and not spec.states):
        return
    if rule.startswith("graph/") and rule != "graph/rigor" and spec.guesses("states", "initial", "terminal", "events"):
        yield replace(finding, rule="draft/graph")
    elif rule == "schema/extra-state" and spec.guesses("states"):
        yield replace(finding, mend="Complete 'states', and then add a CHECK that allows only those.")
    else:
        yield finding


def _value(spec: Spec, key: Guess) -> str:
    value = [child.spec for child in spec.children] if key == "children" else getattr(spec, key) or ()
    return (value if isinstance(value, str) else ", ".join(value)) or "unknown"


def _finding(spec: Spec, what: str, message: str, mend: str, *key: str) -> Finding:
    return Finding(rule=f"draft/{what}", lifecycle=spec.name, message=message, mend=mend, place=spec.place(*key))
