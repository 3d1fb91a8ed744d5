"""What the guard refuses, what it must allow, and when it fires."""

from collections.abc import Iterator
from functools import partial

from statefence.checks.schema.inquiry import Inquiry, listed
from statefence.postgres.definitions import Trigger
from statefence.postgres.probe.moves import accepts_edit, accepts_move
from statefence.postgres.probe.shapes import Shapes
from statefence.postgres.probe.trials import Answer, Firing
from statefence.suite.findings import Finding
from statefence.suite.spec import Guard, Spec


def check_guard(inquiry: Inquiry) -> Iterator[Finding]:
    spec, gaps = inquiry.spec, {}
    for old, new in _forbidden(spec, spec.guard):
        edge = f"{inquiry.names[old]} -> {inquiry.names[new]}"
        stored = any(new in part.rows for part in inquiry.parts)
        ask = partial(accepts_move, old=old, new=new)
        if stored and (gap := inquiry.gap(f"{edge} is refused", ask, needs=old, about=new)):
            gaps[edge] = gap
    if gaps:
        promise = "leaving a terminal state" if spec.guard == "terminal" else "every unlisted edge"
        message = f"The guard should refuse {promise}, but allows {listed([*gaps])}{inquiry.where(*gaps.values())}."
        mend = "Refuse these moves in an AFTER UPDATE row trigger, or promise less in 'guard'."
        yield inquiry.finding("guard-gap", message, mend, "guard")


def check_metadata(inquiry: Inquiry) -> Iterator[Finding]:
    frozen: dict[str, Answer] = {}
    for part in inquiry.parts if inquiry.spec.metadata else ():
        for state in (state for state in part.subject.terminal if state in part.rows):
            answer, name = accepts_edit(part, part.trials.enabled, state), inquiry.names[state]
            if answer.verdict == "refused":
                frozen[name] = answer
            elif answer.verdict == "undecided":
                inquiry.doubt(f"a row in {name} can be updated", answer, state)
    if frozen:
        message = (
            f"An update that keeps {listed([*frozen])} is refused: {next(iter(frozen.values())).detail.rstrip('.')}."
        )
        mend = "Let the guard refuse only where the new state differs from the old one, or remove 'metadata'."
        yield inquiry.finding("frozen-metadata", message, mend, "metadata")


def check_timing(inquiry: Inquiry) -> Iterator[Finding]:
    """Finds the guards among the BEFORE triggers, and among the disabled ones, by letting each fire alone."""
    early: set[str] = set()
    for part in inquiry.parts:
        for trigger in part.trials.triggers:
            if not trigger.on_update or trigger.name in {*early, *inquiry.dormant}:
                continue
            if not trigger.enabled and _guards(inquiry.spec, part, trigger):
                inquiry.dormant[trigger.name] = trigger
            elif trigger.enabled and trigger.before_row and _guards(inquiry.spec, part, trigger):
                early.add(trigger.name)
                message = (
                    f"The guard {trigger.name} on {trigger.table} fires BEFORE UPDATE. It misses what later triggers "
                    "do to the row, and an update that names a unique column then blocks writes of child rows."
                )
                mend = "Make it an AFTER UPDATE row trigger. If it must also edit the row, split it or waive this."
                yield inquiry.finding("before-guard", message, mend, "guard")


def _guards(spec: Spec, part: Shapes, trigger: Trigger) -> bool:
    alone = frozenset([trigger.name])
    if any(map(trigger.mentions, (*part.named, *part.inputs))):
        edges, without = _forbidden(spec, "edges" if spec.edges else "terminal"), Firing()
    else:
        # It may protect some other column that a move happens to change. It is the guard only if a promise rests on it.
        edges, without = _forbidden(spec, spec.guard), part.trials.enabled - alone
    return any(
        accepts_move(part, alone, old, new).verdict == "refused"
        and accepts_move(part, without, old, new).verdict == "accepted"
        for old, new in edges
        if old in part.rows
    )


def _forbidden(spec: Spec, guard: Guard) -> list[tuple[str, str]]:
    """The moves, as stored values, that such a guard refuses. An operator's edge out of a terminal state is listed."""
    starts = {"none": (), "terminal": spec.terminal, "edges": spec.stored}[guard]
    return [
        (spec.stored[old], value)
        for old in spec.stored
        for new, value in spec.stored.items()
        if old in starts and old != new and (old, new) not in spec.edges
    ]
