"""The live rows as the pending migration will find them, and the constraints that it will hold them to."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from statefence.live.drift import Comparison
from statefence.live.inventory import Key
from statefence.live.keys import KeyRejects, duplicates, orphans
from statefence.live.rules import Rule
from statefence.live.scan import Rejects
from statefence.live.view import Guess, View
from statefence.postgres.catalog import Catalog, Column, Table, quote
from statefence.postgres.oids import TEXT


class Outlook:
    """A new table is empty, a new column holds its default, and an enum that gains or changes labels is text."""

    def __init__(self, comparison: Comparison, live: Catalog) -> None:
        self._comparison, self._release = comparison, comparison.release
        self._live = {str(table): table for table in live.tables.values()}
        self._fills = {fill for stage in comparison.pending_stages for fill in stage.fills}
        self._wanted = {str(table): table for table in self._release.catalog.tables.values()}
        wanted = [table for table in self._wanted.values() if table.root is None]
        self._changed = self._changed_enums(wanted)
        self._stand_ins: dict[int, str] = {}
        self._guesses: dict[int, tuple[Guess, ...]] = {}
        for table in wanted:
            if str(table) in self._live:
                self._extend(self._live[str(table)], table)
            elif self._is_pending(Key("table", str(table))):
                self._create(table)
        self.view = View(Catalog({table.oid: table for table in self._live.values()}), self._stand_ins, self._guesses)

    def constraints(self, lifecycles: Mapping[str, str]) -> Iterator[Rule]:
        """The release's constraints that the live database does not vouch for already."""
        for key, item in self._release.inventory.items():
            found, table = self._comparison.live.get(key), self._live.get(key.table)
            if table is None or table.oid < 0 or (found and found.in_force):
                continue
            shown = {"CHECK": f"CHECK {item.name} {item.definition}", "NOT NULL": f"NOT NULL on {item.name}"}
            about: dict[str, Any] = {
                "name": f"{table}/{item.name}",
                "rule": "live/rejected-rows",
                "lifecycle": lifecycles.get(key.table, key.table),
                "description": f"A row of {table} would be rejected by the release's "
                + shown.get(key.kind, f"{key.kind} {item.name}"),
                "mend": "Repair these rows before the migration adds the constraint, or in it.",
                "place": None,
            }
            if key.kind == "CHECK":
                yield Rejects(**about, table=table, condition=f"not ({self._as_text(item.definition)})")
            elif key.kind == "NOT NULL":
                yield Rejects(**about, column=item.name, table=table, condition=f"{quote(item.name)} is null")
            elif item.in_force and (query := self._against_key(key.kind, item.name, table)):
                yield KeyRejects(**about, query=self._as_text(query))

    def _against_key(self, kind: str, name: str, table: Table) -> str | None:
        """None where the answer depends on values that the migration has yet to make."""
        if kind == "unique index":
            unique = self._release.uniques[self._wanted[str(table)].oid, name]
            unknown = self.view.rests_on(" ".join([*unique.keys, unique.predicate]), table)
            return None if unknown else duplicates(self.view, table, unique)
        if kind != "foreign key":
            return None
        foreign = next(each for each in self._wanted[str(table)].foreign_keys if each.name == name)
        target = self._live.get(str(self._release.catalog.tables[foreign.target]))
        if target is None or (target.name, None) in self._fills:
            return None
        ends = ((foreign.columns, table), (foreign.target_columns, target))
        guessed = any(self.view.rests_on(" ".join(columns), each) for columns, each in ends)
        return None if guessed else orphans(self.view, table, foreign, target)

    def _is_pending(self, key: Key) -> bool:
        return key in self._release.inventory and self._comparison.added_by(key) is not None

    def _changed_enums(self, tables: Iterable[Table]) -> set[int]:
        """Those that no live column has, or has with all their labels."""
        live, types = self._comparison.live, self._release.types
        whole: dict[int, bool] = {}
        for table in tables:
            for name, column in table.columns.items():
                if Key("column", str(table), name) in live:
                    labels = (Key("enum label", str(table), f"{name} {x}") for x in types[column.base_oid][1])
                    whole[column.base_oid] = whole.get(column.base_oid, True) and all(key in live for key in labels)
        return {oid for oid, (_, labels) in types.items() if labels and not whole.get(oid)}

    def _as_text(self, expression: str) -> str:
        for oid in self._changed:
            expression = re.sub(rf"::{re.escape(self._release.types[oid][0])}(?![\w.])", "::text", expression)
        return expression

    def _typed(self, column: Column) -> Column:
        """The column with a type that the live database has."""
        if column.base_oid in self._changed:
            return replace(column, type="text", type_oid=TEXT, base_oid=TEXT)
        return replace(column, type=self._release.types[column.base_oid][0], type_oid=TEXT)

    def _create(self, wanted: Table) -> None:
        columns = {name: self._typed(column) for name, column in wanted.columns.items()}
        table = self._live[str(wanted)] = replace(wanted, oid=-wanted.oid, columns=columns)
        nulls = "".join(f"null::{column.type} as {quote(name)}, " for name, column in columns.items())
        self._stand_ins[table.oid] = f"select {nulls}null::tid as ctid where false"
        filled = (table.name, None) in self._fills
        self._guesses[table.oid] = (Guess(str(table), None, filled, self._comparison.retired("table")),)

    def _extend(self, table: Table, wanted: Table) -> None:
        columns, values, guesses = dict(table.columns), {}, []
        for name, column in wanted.columns.items():
            if name in table.columns and column.base_oid in self._changed:
                columns[name], values[name] = self._typed(column), f"{quote(name)}::text"
            elif name not in table.columns and self._is_pending(Key("column", str(table), name)):
                counts = column.identity or "nextval(" in (column.default or "")
                default = "1" if counts else self._as_text(column.default or "null")
                columns[name] = self._typed(column)
                values[name] = f"({default})::{columns[name].type}"
                filled = (table.name, name) in self._fills
                guesses.append(Guess(str(table), name, filled, self._comparison.retired("column", str(table))))
        if values:
            listed = "".join(f"{values.get(name, quote(name))} as {quote(name)}, " for name in columns)
            self._live[str(table)] = replace(table, columns=columns)
            self._stand_ins[table.oid], self._guesses[table.oid] = f"select {listed}ctid from {table.sql}", (*guesses,)
