"""The rules that a live database is held to: the suite's invariants, and those that follow from its specs."""

from collections.abc import Iterator
from dataclasses import dataclass

from statefence.postgres.catalog import Stored, literal, quote
from statefence.suite.errors import Place
from statefence.suite.invariants import Invariant
from statefence.suite.load import Suite
from statefence.suite.spec import Spec, duration

EVENTUAL_DELAY = "5m"
NO_RULES = "No spec has a table and there is no invariant, so no row can be checked. Add either."


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule:
    name: str
    """Its label in metrics. Only a derived rule has a slash in it, so none can take an invariant's name."""
    rule: str
    lifecycle: str
    description: str
    mend: str
    place: Place | None
    column: str | None = None
    severity: str = "warning"
    delay: str = "0s"
    settles: str | None = None
    """The event that makes it hold, where it holds only eventually."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Written(Rule):
    invariant: Invariant


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenChild(Rule):
    parent: Spec
    index: int
    guessed: bool
    """Whether it rests on a draft's guess."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RowRule(Rule):
    """One that a single row of its lifecycle keeps or breaks."""

    def cases(self, stored: Stored) -> dict[str, str]:
        """Per declared state, the SQL condition under which a row in it breaks the rule."""
        return {}

    def broken(self, stored: Stored) -> str:
        return among(stored, self.cases(stored))


class UnknownState(RowRule):
    def broken(self, stored: Stored) -> str:
        if not stored.spec.states:
            raise stored.spec.error("The spec is a draft that lists no states. List them.", "states")
        return f"not ({stored.in_states(stored.spec.stored)})"


class NullState(RowRule):
    def broken(self, stored: Stored) -> str:
        return f"{quote(stored.column.name) if stored.column else stored.state} is null"


class ImpliedColumn(RowRule):
    def cases(self, stored: Stored) -> dict[str, str]:
        name = stored.table.column(self.column or "", stored.spec.place("implies")).name
        implies = {state: implied for state, implied in stored.spec.implies.items() if state in stored.spec.stored}
        filled = {state: f"{quote(name)} is null" for state, each in implies.items() if self.column in each.set}
        return filled | {
            state: f"{quote(name)} is not null" for state, each in implies.items() if self.column in each.null
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Overdue(Rule):
    state: str
    since: str
    seconds: float


def among(stored: Stored, cases: dict[str, str]) -> str:
    """SQL: the row meets the condition of the state that it is in."""
    states: dict[str, list[str]] = {}
    for state, condition in cases.items():
        states.setdefault(condition, []).append(state)
    return " or ".join(f"({each} and {stored.in_states(named)})" for each, named in states.items()) or "false"


def suite_rules(suite: Suite) -> list[Rule]:
    derived = [rule for spec in suite.specs.values() if spec.table for rule in _derived(suite, spec)]
    return [*derived, *map(_written, suite.invariants)]


def row_rules(spec: Spec) -> Iterator[RowRule]:
    """Those that a CHECK can enforce."""
    yield UnknownState(
        name=f"{spec.name}/unknown-state",
        rule="live/unknown-state",
        lifecycle=spec.name,
        description=f"A row of {spec.name} is in a state that the spec lacks.",
        mend="Move these rows to a declared state, or declare theirs.",
        place=spec.place("states"),
        column=spec.column,
        severity=_severity(spec),
    )
    yield NullState(
        name=f"{spec.name}/null-state",
        rule="live/null-state",
        lifecycle=spec.name,
        description=f"The state of a row of {spec.name} is NULL.",
        mend="Give these rows a state.",
        place=spec.place("column" if spec.column else "expression"),
        column=spec.column,
        severity=_severity(spec),
    )
    implies = {state: implied for state, implied in spec.implies.items() if state in spec.stored}
    for column in dict.fromkeys(name for implied in implies.values() for name in (*implied.set, *implied.null)):
        filled = [state for state, implied in implies.items() if column in implied.set]
        empty = [state for state, implied in implies.items() if column in implied.null]
        ways = [f"{how} in {', '.join(states)}" for how, states in (("NULL", filled), ("set", empty)) if states]
        yield ImpliedColumn(
            name=f"{spec.name}/implied-column/{column}",
            rule="live/implied-column",
            lifecycle=spec.name,
            description=f"A row of {spec.name} has {column} {', or '.join(ways)}.",
            mend=f"Repair {column} in these rows. 'statefence sql' prints a migration with a place for that.",
            place=spec.place("implies", (filled + empty)[0]),
            column=column,
            severity=_severity(spec),
        )


def _derived(suite: Suite, spec: Spec) -> Iterator[Rule]:
    yield from row_rules(spec)
    for state, limit in spec.overdue.items():
        yield Overdue(
            name=f"{spec.name}/overdue/{state}",
            rule="live/overdue",
            lifecycle=spec.name,
            description=f"A row of {spec.name} has been {state} for more than {limit.after}.",
            mend=f"Find out why nothing takes these rows out of {literal(state)}, or raise the limit.",
            place=spec.place("overdue", state),
            state=state,
            since=limit.since or spec.since or "",
            seconds=duration(limit.after).total_seconds(),
        )
    for index, child in enumerate(spec.children):
        earlier = sum(other.spec == child.spec for other in spec.children[:index])
        closer = suite.closer(spec, child)
        yield OpenChild(
            name=f"{spec.name}/open-child/{child.spec}" + (f"/{earlier + 1}" if earlier else ""),
            rule="live/open-child",
            lifecycle=spec.name,
            description=f"A row of {child.spec} is open, though its {spec.name} has ended.",
            mend=f"Find out why {closer} has not closed them." if closer else "Close these children.",
            place=spec.place("children", index),
            severity=_severity(spec),
            delay=EVENTUAL_DELAY if closer else "0s",
            settles=closer,
            parent=spec,
            index=index,
            guessed=spec.guesses("children", "terminal") or suite.specs[child.spec].guesses("terminal"),
        )


def _written(invariant: Invariant) -> Written:
    hasty = invariant.settles and not duration(invariant.delay)
    return Written(
        name=invariant.name,
        rule="live/invariant",
        lifecycle=invariant.lifecycle,
        description=invariant.description,
        mend="Repair these rows, so that the query returns none.",
        place=invariant.place,
        severity=invariant.severity,
        delay=EVENTUAL_DELAY if hasty else invariant.delay,
        settles=invariant.settles,
        invariant=invariant,
    )


def _severity(spec: Spec) -> str:
    return "warning" if spec.damage == "stuck-work" else "critical"
