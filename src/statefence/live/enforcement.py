"""What must be added to one lifecycle's table, given what the schema phase found there."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from statefence.live.rules import NullState, RowRule, UnknownState, row_rules
from statefence.postgres.catalog import Connection, Stored, literal, quote
from statefence.postgres.definitions import read_triggers
from statefence.suite.findings import Finding

NAME_BYTES = 63
# A CHECK cannot hold a subquery, and one that reads the clock would turn against rows that it once let in.
_UNCHECKABLE = re.compile(r"(?i)\b(select|current_(timestamp|date)|localtimestamp)\b|\b(now|\w+_timestamp)\s*\(")


@dataclass(frozen=True)
class Constraint:
    name: str
    """Quoted."""
    rule: RowRule
    broken: str
    """SQL: the row is one that the constraint would reject."""
    check: str
    not_null: str | None = None
    """The quoted column that becomes NOT NULL, once the CHECK has spared that its scan."""


@dataclass(frozen=True)
class Enforcement:
    stored: Stored
    constraints: tuple[Constraint, ...]
    counted: tuple[RowRule, ...]
    """The rules whose old rows must be repaired first."""
    statements: tuple[str, ...]
    """The guard, and the triggers to enable."""
    validations: tuple[str, ...]
    """For the schema's own constraints that are NOT VALID."""


def enforcement(conn: Connection, stored: Stored, findings: Sequence[Finding]) -> Enforcement:
    found = {finding.rule.partition("/")[2] for finding in findings}
    loose = {finding.column for finding in findings if finding.rule == "schema/implied-column"}
    existing = {quote(check.name) for check in stored.table.checks}
    rules = () if stored.column is None and _UNCHECKABLE.search(stored.state) else tuple(row_rules(stored.spec))
    constraints = []
    for rule in rules:
        broken = rule.broken(stored)
        if isinstance(rule, UnknownState):
            name = _name(stored, "states")
            # The spec may have gained a state since an earlier migration of ours closed the set.
            if "extra-state" in found or ("refused-state" in found and name in existing):
                constraints.append(Constraint(name, rule, broken, stored.in_states(stored.spec.stored)))
        elif isinstance(rule, NullState):
            column = quote(stored.column.name) if stored.column else None
            if "null-state" in found:
                check = f"{column or stored.state} is not null"
                constraints.append(Constraint(_name(stored, "has_state"), rule, broken, check, column))
        elif (column := stored.table.column(rule.column or "", stored.spec.place("implies")).name) in loose:
            constraints.append(Constraint(_name(stored, f"implies_{column}"), rule, broken, f"not ({broken})"))
    validations = tuple(_statements_in(findings, "schema/not-valid"))
    return Enforcement(
        stored,
        tuple(constraints),
        rules if validations else tuple(constraint.rule for constraint in constraints),
        (*_statements_in(findings, "schema/disabled"), *_guard(conn, stored, wanted="guard-gap" in found)),
        validations,
    )


def dollar_quoted(body: str) -> str:
    tag = "$$"
    while tag in body:
        tag = f"$x{tag[1:]}"
    return f"{tag}\n{body}\n{tag}"


def _statements_in(findings: Iterable[Finding], rule: str) -> Iterator[str]:
    return (f"{finding.statement};" for finding in findings if finding.rule == rule)


def _guard(conn: Connection, stored: Stored, *, wanted: bool) -> Iterator[str]:
    """One that an earlier migration of ours made is also replaced if the spec has changed since."""
    table, name, body = stored.table, _name(stored, "guard"), _guard_body(stored)
    ours = [trigger for trigger in read_triggers(conn, [table]) if quote(trigger.name) == name]
    if stored.spec.guesses("terminal", "events") or (not wanted and all(body in each.source for each in ours)):
        return
    yield f"drop trigger if exists {name} on {table.sql};"
    if stored.spec.guard != "none":
        function, column = f"{quote(table.schema)}.{name}()", stored.column and quote(stored.column.name)
        when = f"\n    when (old.{column} is distinct from new.{column})" if column else ""
        yield f"create or replace function {function} returns trigger language plpgsql as {dollar_quoted(body)};"
        yield f"create trigger {name} after update on {table.sql} for each row{when}\n    execute function {function};"


def _guard_body(stored: Stored) -> str:
    spec, values = stored.spec, stored.spec.stored

    def state_of(row: str) -> str:
        if stored.column:
            return f"{row}.{stored.state}"
        return f"(select {stored.state} from (select {row}.*) {quote(stored.table.name)})"

    def exits(state: str) -> str:
        targets = [new for new in values if new == state or (state, new) in spec.edges]
        return ", ".join(literal(values[new]) for new in targets)

    guarded = [state for state in values if spec.guard == "edges" or state in spec.terminal]
    cases = "".join(f"\n        when {literal(values[state])} then new_state in ({exits(state)})" for state in guarded)
    allowed = f"case old_state{cases}\n        else true end" if cases else "true"
    return f"""#variable_conflict use_column
declare
    old_state text := {state_of("old")};
    new_state text := {state_of("new")};
begin
    if ({allowed}) is not true then
        raise exception '% cannot go from % to %', {literal(spec.name)}, old_state, new_state
            using errcode = '{"23514" if spec.guard == "edges" else "55000"}';
    end if;
    return null;
end"""


def _name(stored: Stored, what: str) -> str:
    """PostgreSQL would cut a long name short, and two might then be one."""
    name = f"statefence_{stored.spec.name}_{what}".encode()
    if len(name) > NAME_BYTES:
        name = name[: NAME_BYTES - 9] + b"_" + hashlib.sha256(name).hexdigest()[:8].encode()
    return quote(name.decode(errors="ignore"))
