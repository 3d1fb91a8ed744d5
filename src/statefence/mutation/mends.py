"""What a suite could add so as to notice that a protection of the schema has gone."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

import postgast
import psycopg
from postgast import pg_query_pb2 as nodes

from statefence.postgres.catalog import Check, Column, Connection, Stored, Table, literal, quote
from statefence.postgres.definitions import literals, mentions, with_functions
from statefence.suite import sql, toml
from statefence.suite.load import Suite

MOST_COLUMNS = 4
_ODD_VALUES = ("", "other", "0", "-1")


class Mends:
    PROBE = "If correct code never tries it, let a machine in stateful/ make the forbidden write and expect the error."

    def __init__(self, conn: Connection, suite: Suite) -> None:
        self._conn, self._suite = conn, suite

    def for_check(self, table: Table, check: Check, lifecycles: Sequence[Stored]) -> str:
        for stored in lifecycles:
            if entries := list(self._implied(stored, check)):
                return f"Add to [implies] in {stored.spec.place().file}: {'; '.join(entries)}."
        invariant = _invariant(f"select * from {table.sql} where not {check.expression}")
        return "\n".join([invariant, *self._exercise(table, check), self.PROBE])

    def for_domain(self, definition: str, users: Sequence[tuple[Table, Column]]) -> str:
        expression = definition.removeprefix("CHECK ").removesuffix(" NOT VALID")
        parts = re.split(r"\bVALUE\b", expression)
        queries = [f"select * from {table.sql} where not {quote(column.name).join(parts)}" for table, column in users]
        return "\n".join([*map(_invariant, queries[:1]), self.PROBE])

    def for_unique(self, table: Table, keys: Sequence[str], predicate: str | None, definition: str) -> str:
        known = [] if "NULLS NOT DISTINCT" in definition else [f"{key} is not null" for key in keys]
        where = " and ".join([*filter(None, [predicate]), *known]) or "true"
        query = (
            f"select {', '.join(keys)} from {table.sql} where {where} group by {', '.join(keys)} having count(*) > 1"
        )
        repeat = "An event must be able to try a duplicate: give its 'args' a short list of values, and no fresh one."
        return "\n".join([_invariant(query), repeat, self.PROBE])

    def for_trigger(self, definition: str, lifecycles: Sequence[Stored]) -> str:
        source = with_functions(self._conn, definition)
        refuses = mentions(source, "raise") and mentions(definition, "update")
        for spec in (stored.spec for stored in lifecycles):
            if refuses and spec.guard != "edges" and spec.column and mentions(source, spec.column):
                guards = ['"terminal"'] * (spec.guard == "none" and bool(spec.terminal)) + ['"edges"']
                return (
                    f"If it guards the state, set guard = {' or '.join(guards)} in {spec.place().file}.\n{self.PROBE}"
                )
        return f"Add an invariant that returns the rows that it would have refused, mended or recorded.\n{self.PROBE}"

    def _implied(self, stored: Stored, check: Check) -> Iterator[str]:
        """What the CHECK implies and the spec lacks, where it only asks of other columns whether they are NULL."""
        if stored.column is None or stored.column.name not in check.columns or len(check.columns) > MOST_COLUMNS:
            return
        state, tree = stored.column, sql.parse(f"select {check.expression}")
        others = [name for name in check.columns if name != state.name]
        uses = [ref.fields[-1].string.sval for ref in postgast.find_nodes(tree, nodes.ColumnRef)]
        tests = [test.arg.column_ref for test in postgast.find_nodes(tree, nodes.NullTest)]
        if sum(name in others for name in uses) != sum(
            ref.fields[-1].string.sval in others for ref in tests if ref.fields
        ):
            return
        for name, value in stored.spec.stored.items():
            row = {state.name: f"{literal(value)}::{state.type}"}
            shapes = (dict(zip(others, shape, strict=True)) for shape in product(("1", "null"), repeat=len(others)))
            allowed = [shape for shape in shapes if not self._refuses(check, row | shape)]
            lists = {
                key: [c for c in others if c not in said.get(name, ()) and {shape[c] for shape in allowed} == {given}]
                for key, given, said in (("set", "1", stored.set), ("null", "null", stored.null))
            }
            if parts := [toml.pair(key, found) for key, found in lists.items() if found]:
                yield f"{name} = {{ {', '.join(parts)} }}"

    def _exercise(self, table: Table, check: Check) -> Iterator[str]:
        """An argument that is named like a column of the CHECK, with a value that it refuses if one is found."""
        for spec in self._suite.specs.values():
            for name, event in spec.events.items():
                if not any(mentions(text, table.name) for text in (spec.table or "", *event.sql)):
                    continue
                for column in (c for c in check.columns if c in event.args and event.args[c].values):
                    value = self._refused_value(table.columns[column], check)
                    yield (
                        f"To exercise it, add {value or 'a value that it refuses'} to args.{column} of "
                        f"{spec.name}.{name}, and \"23514\" to its 'refusals'."
                    )
                    return

    def _refused_value(self, column: Column, check: Check) -> str | None:
        near = [str(int(text) + step) for text in literals(check.expression) if text.isdecimal() for step in (0, -1, 1)]
        for value in (*near, *_ODD_VALUES):
            if self._refuses(check, {column.name: f"{literal(value)}::{column.type}"}):
                return value if value.lstrip("-").isdecimal() else toml.value(value)
        return None

    def _refuses(self, check: Check, row: dict[str, str]) -> bool:
        columns = ", ".join(f"{value} as {quote(name)}" for name, value in row.items())
        try:
            return bool(
                self._conn.execute(f"select from (select {columns}) r where not {check.expression}".encode()).rowcount
            )
        except psycopg.Error:
            return False


def _invariant(query: str) -> str:
    return f"Add an invariant: {query}"
