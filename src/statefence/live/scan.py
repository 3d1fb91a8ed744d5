"""Counts, in one pass over a table, the rows that break each of its rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from statefence.live.counts import SAMPLE_CHARACTERS, SAMPLE_ROWS, Census, Count
from statefence.live.rules import Overdue, RowRule, Rule, among
from statefence.live.view import View
from statefence.postgres.catalog import Connection, Stored, Table, literal, quote
from statefence.postgres.definitions import read_type
from statefence.postgres.oids import DATE, INTEGER_TYPES, NUMBER_TYPES, TIMESTAMP
from statefence.suite import findings
from statefence.suite.sql import expression

_NAIVE_TIMES = (DATE, TIMESTAMP)
# Each of these few groups keeps its least and greatest key, so samples cost the server no memory however many rows
# are broken. The planner expects two values of a boolean, and so will not sort.
_GROUPS = ", ".join(f"hashtid(ctid) & {bit} = 0" for bit in (1, 2, 4, 8))


@dataclass(frozen=True, eq=False, kw_only=True)
class Rejects(Rule):
    """A constraint of the release's schema, which may be on any table."""

    table: Table
    condition: str


class Scan:
    """`lifecycles` are those that are stored in `table`."""

    def __init__(self, conn: Connection, view: View, table: Table, lifecycles: Sequence[Stored]) -> None:
        self._conn, self._view, self._table = conn, view, table
        self._lifecycles = {stored.spec.name: stored for stored in lifecycles}
        self._source = f"{view.source(table)} {quote(table.name)}"
        self._key = next((stored.key for stored in lifecycles if stored.key), table.primary_key or ("ctid",))

    def with_samples(self, rules: Sequence[Rule]) -> Iterator[Count]:
        began, conditions, key = perf_counter(), [self._broken(rule) for rule in rules], self._sample_key()
        aggregates = ", ".join(
            f"count(*) filter (where {each}), left(min({key}) filter (where {each})::text, {SAMPLE_CHARACTERS}), "
            f"left(max({key}) filter (where {each})::text, {SAMPLE_CHARACTERS})"
            for each in conditions
        )
        groups = self._ask(f"select {aggregates} from {self._source} where {self._suspect(rules)} group by {_GROUPS}")
        header = (self._key[0] if len(self._key) == 1 else f"({', '.join(self._key)})",)
        for index, (rule, condition) in enumerate(zip(rules, conditions, strict=True)):
            keys = {each for group in groups for each in group[3 * index + 1 : 3 * index + 3] if each is not None}
            shown = tuple((each,) for each in sorted(keys, key=lambda each: (len(each), each))[:SAMPLE_ROWS])
            yield Count(
                rule,
                sum(group[3 * index] for group in groups),
                perf_counter() - began,
                findings.Table(shown, header) if shown else None,
                self._view.rests_on(condition, self._table),
            )

    def with_census(self, rules: Sequence[Rule], lifecycles: Sequence[str]) -> Iterator[Count | Census]:
        began, counted = perf_counter(), [self._lifecycles[name] for name in lifecycles]
        states = [f"case when {each.in_states(each.spec.stored)} then {each.state} end" for each in counted]
        ages = [self._oldest(stored) for stored in counted]
        broken = [f"count(*) filter (where {self._broken(rule)})" for rule in rules]
        grouping = ", ".join(str(number + 1) for number in range(len(states))) or "()"
        columns = ", ".join([*states, *(age or "null" for age in ages), "count(*)", *broken])
        groups = self._ask(f"select {columns} from {self._source} group by {grouping}")
        total = 2 * len(states)
        for index, (stored, age) in enumerate(zip(counted, ages, strict=True)):
            rows = {
                state: sum(group[total] for group in groups if group[index] == value)
                for state, value in stored.spec.stored.items()
            }
            oldest = max([0.0, *(group[len(states) + index] or 0.0 for group in groups)])
            yield Census(stored.spec.name, rows, oldest if age else None)
        for index, rule in enumerate(rules, total + 1):
            yield Count(rule, sum(group[index] for group in groups), perf_counter() - began)

    def _ask(self, query: str) -> list[tuple[Any, ...]]:
        """A binary result makes psycopg use the extended protocol, which takes only one statement."""
        return self._conn.execute(query, binary=True).fetchall()

    def _broken(self, rule: Rule) -> str:
        if isinstance(rule, Rejects):
            return rule.condition
        stored = self._lifecycles[rule.lifecycle]
        return rule.broken(stored) if isinstance(rule, RowRule) else among(stored, self._cases(rule, stored))

    def _cases(self, rule: Rule, stored: Stored) -> dict[str, str]:
        if isinstance(rule, Overdue):
            return {rule.state: f"{self._moment(rule.since)} < now() - interval '{rule.seconds:.0f} seconds'"}
        return rule.cases(stored) if isinstance(rule, RowRule) else {}

    def _suspect(self, rules: Sequence[Rule]) -> str:
        """Lets through every row that breaks a rule, for one look at its state. Sound rows then cost little."""
        tests = [f"({rule.condition})" for rule in rules if isinstance(rule, Rejects)]
        for name, stored in self._lifecycles.items():
            if own := [self._cases(r, stored) for r in rules if r.lifecycle == name and not isinstance(r, Rejects)]:
                subject, states = self._comparable(stored)
                broken = {v: " or ".join(each[s] for each in own if s in each) for s, v in states.items()}
                branches = "".join(f" when {literal(value)} then {test or 'false'}" for value, test in broken.items())
                tests.append(f"case {subject}{branches} else true end" if branches else "true")
        return " or ".join(tests)

    def _comparable(self, stored: Stored) -> tuple[str, dict[str, str]]:
        """The state in the form that compares fastest, and the states that its type can hold."""
        states, column = stored.spec.stored, stored.column
        if column and column.base_oid in INTEGER_TYPES:
            return quote(column.name), {s: v for s, v in states.items() if re.fullmatch(r"0|-?[1-9][0-9]{0,3}", v)}
        if column and (labels := read_type(self._conn, column.type_oid).labels):
            return quote(column.name), {state: value for state, value in states.items() if value in labels}
        return stored.state, states

    def _sample_key(self) -> str:
        names, first = ", ".join(map(quote, self._key)), self._table.columns.get(self._key[0])
        if len(self._key) == 1 and first and first.base_oid in INTEGER_TYPES:
            return names
        return f'({names})::text collate "C"'

    def _oldest(self, stored: Stored) -> str | None:
        spec = stored.spec
        times = {
            state: spec.since or (spec.overdue[state].since if state in spec.overdue else None)
            for state in spec.stored
            if state not in spec.terminal
        }
        moments = {since: self._moment(since) for since in set(times.values()) if since}
        branches = [f"when {literal(spec.states[state])} then {moments[at]}" for state, at in times.items() if at]
        earliest = f"min(case {stored.state} {' '.join(branches)} end)"
        return f"(extract(epoch from now()) - extract(epoch from {earliest}))::float8" if branches else None

    def _moment(self, since: str) -> str:
        """`since` with a time zone. A time without one is UTC, and a number's size tells its unit."""
        text = expression(since).text
        described = self._conn.execute(f"select {text} from {self._source} where false", binary=True).description
        kind = described[0].type_code if described else None
        if kind in NUMBER_TYPES:
            units = " ".join(f"when {text} > 1e{power + 8} then 1e{power}" for power in (9, 6, 3))
            return f"to_timestamp({text}::float8 / (case {units} else 1 end)::float8)"
        return f"({text}::timestamp at time zone 'UTC')" if kind in _NAIVE_TIMES else text
