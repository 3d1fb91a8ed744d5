"""What a database's rows say about its states. Whatever does not look like the name of a state stays in here."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from statefence.postgres.catalog import Column, Table, literal, quote
from statefence.postgres.readonly import CannotLook, LiveDatabase
from statefence.postgres.status_columns import is_stage

GLANCE_ROWS = 1000
COUNTED_ROWS = 1_000_000
MOST_STATES = 30
LONGEST_NAME = 40

_NAME = re.compile(r"[^\W\d_]+([_:-]?[^\W\d_]+)*+([_-]?\d{1,2})?")
_PHRASE = re.compile(r"[^\W\d_]+( [^\W\d_]+){1,2}")
_JOINING = frozenset(("in", "on", "not", "for", "to", "do", "hold", "review", "awaiting", "payment", "partially"))
_MISSING = ("42P01", "42703", "3F000")


def is_name(value: str) -> bool:
    """One word such as `past_due`, or a set phrase such as `In progress`."""
    if len(value) > LONGEST_NAME:
        return False
    if _PHRASE.fullmatch(value):
        return all(is_stage(word) or word.lower() in _JOINING for word in value.split())
    return bool(_NAME.fullmatch(value))


def state_names(counts: Mapping[str, int]) -> list[str]:
    """Nothing, unless the column as a whole looks like one of states: few names, which recur or are usual ones."""
    names = [value for value in counts if is_name(value)]
    usual = sum(counts[name] for name in names if is_stage(name) or counts[name] > 2)
    if len(counts) > MOST_STATES or 2 * usual < sum(counts.values()) or 2 * len(names) <= len(counts):
        return []
    return sorted(names, key=lambda name: (-counts[name], name))


class Usage:
    """Tables are named as in the scratch database, and read in `source`."""

    def __init__(self, source: LiveDatabase) -> None:
        self._source = source
        self.unread: dict[str, str] = {}
        """Per table that could not be read, why."""

    def glance(self, table: Table, columns: Sequence[Column]) -> dict[str, list[str]]:
        """The names of states in the first rows of each of the text `columns`."""
        rows = self.rows(table, [_cut(column) for column in columns], GLANCE_ROWS)
        counts = (Counter(value for value in values if value) for values in zip(*rows, strict=True))
        return {column.name: state_names(count) for column, count in zip(columns, counts, strict=False)}

    def states(self, table: Table, column: Column, *, numeric: bool) -> list[str]:
        rows = f"select {_cut(column)} from {table.sql} limit {COUNTED_ROWS}"
        query = f"select v, count(*) from ({rows}) s (v) where v <> '' group by v limit {MOST_STATES + 1}"
        counts: dict[str, int] = dict(self._ask(table, query))
        if not numeric:
            return state_names(counts)
        codes = len(counts) <= MOST_STATES and all(re.fullmatch(r"-?\d{1,3}", value) for value in counts)
        return sorted(counts, key=int) if codes else []

    def json_keys(self, table: Table, column: Column, keys: Sequence[str]) -> list[str]:
        """Those of `keys` that the first rows have."""
        rows = self.rows(table, [f"{quote(column.name)} -> {literal(key)} is not null" for key in keys], GLANCE_ROWS)
        return [key for key, present in zip(keys, zip(*rows, strict=True), strict=False) if any(present)]

    def rows(self, table: Table, expressions: Sequence[str], limit: int) -> list[tuple[Any, ...]]:
        return self._ask(table, f"select {', '.join(expressions)} from {table.sql} limit {limit}")

    def _ask(self, table: Table, query: str) -> list[tuple[Any, ...]]:
        if str(table) in self.unread:
            return []
        try:
            with self._source.read() as conn:
                return conn.execute(query.encode()).fetchall()
        except CannotLook as error:
            if error.sqlstate is None:
                raise
            if error.sqlstate not in _MISSING:
                self.unread[str(table)] = str(error)
            return []


def _cut(column: Column) -> str:
    return f"left({quote(column.name)}::text, {LONGEST_NAME + 1})"
