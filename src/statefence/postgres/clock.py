"""Passes time, by moving the `clock` columns into the past."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any

import psycopg

from statefence.postgres.bypass import Bypass
from statefence.postgres.catalog import Catalog, Column, Table, quote
from statefence.postgres.changelog import KEPT, Change, kept
from statefence.postgres.channel import Channel, Query, Request
from statefence.postgres.oids import DATE, FLOAT8, INT4, INT8, NUMERIC, TIME_TYPES
from statefence.suite.errors import CannotRun, SuiteError
from statefence.suite.spec import Spec

MARGIN_DAYS = 400
"""How far into the past the latest value moves, so that "older than a year" holds too."""
NEVER_DAYS = 36500
"""A value further off than this stands for "never", and does not set the distance."""

_EPOCH_TYPES = (INT4, INT8, FLOAT8, NUMERIC)
_EPOCH_UNITS = ((10**17, 10**9), (10**14, 10**6), (10**11, 10**3), (0, 1))
"""A number above the first of a pair counts that many ticks a second."""
_NO_WAIT: Request = (Query("select set_config('lock_timeout', '2ms', true)"), None)
_DAYS = "current_setting('statefence.days')::int"


class Clock:
    def __init__(self, catalog: Catalog, specs: Iterable[Spec], bypass: Bypass) -> None:
        self._catalog = catalog
        self._bypass = bypass
        self.columns: defaultdict[int, dict[str, Column]] = defaultdict(dict)
        """Per table, the columns that move."""
        for spec in specs:
            for name in spec.clock:
                self._add(*self._find(spec, name))
        self._batch = cache(self._build_batch)

    def advance(self, channel: Channel, filled: Iterable[int], *, waits: bool = True) -> tuple[timedelta, list[Change]]:
        """Lapses every clock column of the `filled` tables, and returns how far they moved and the changes.

        `channel` keeps its changes. Unless it `waits`, a row that is locked raises LockNotAvailable.
        """
        tables = tuple(sorted(filled))
        if not tables:
            return timedelta(days=MARGIN_DAYS), []
        try:
            head = [] if waits else [_NO_WAIT]
            results = channel.run(*head, *self._batch(tables), KEPT)[len(head) :]
        except (psycopg.IntegrityError, psycopg.DataError) as error:
            raise CannotRun(f"Cannot let time pass: {error}. List in 'clock' the columns that move together.") from None
        return timedelta(days=int(results[0].get_value(0, 0) or 0)), kept(results[-1], channel)

    def _find(self, spec: Spec, name: str) -> tuple[Table, Column]:
        place = spec.place("clock")
        other, _, bare = name.rpartition(".")
        if not (other or spec.table):
            raise SuiteError(place, f"This lifecycle has no table. Write 'table.{name}'.")
        table = self._catalog.table(other or spec.table or "", place)
        column = table.column(bare, place)
        if column.base_oid not in TIME_TYPES + _EPOCH_TYPES or column.generated:
            problem = f"A clock is a writable timestamp, date or epoch number; '{name}' is {column.type}. Name another."
            raise SuiteError(place, problem)
        return table, column

    def _add(self, table: Table, column: Column) -> None:
        """Times that a CHECK compares with a clock column must move with it."""
        if column.name in self.columns[table.oid]:
            return
        self.columns[table.oid][column.name] = column
        for check in table.checks:
            if column.name in check.columns and any(
                sign in check.expression for sign in (" < ", " > ", " <= ", " >= ")
            ):
                for other in map(table.columns.__getitem__, check.columns):
                    if other.base_oid in TIME_TYPES and not other.generated:
                        self._add(table, other)

    def _build_batch(self, tables: tuple[int, ...]) -> list[Request]:
        ahead, updates = [], []
        for oid in tables:
            table, columns = self._catalog.tables[oid].sql, self.columns[oid].values()
            ahead += [f"select {_days_ahead(column)} from {table}" for column in columns]
            moves = ", ".join(f"{quote(column.name)} = {_moved(column)}" for column in columns)
            any_set = " or ".join(f"{quote(column.name)} is not null" for column in columns)
            updates.append((Query(f"update {table} set {moves} where {any_set}"), None))
        distance = (
            f"select set_config('statefence.days', ({MARGIN_DAYS} + greatest(0, floor(max(days))))::int::text, true) "
            f"from ({' union all '.join(ahead)}) ahead (days) where days < {NEVER_DAYS}"
        )
        return [(Query(distance), None), *self._bypass.around(tables, updates)]


def moved(value: Any, distance: timedelta) -> Any:
    """A value that was read from a clock column, as it stands there after time has passed."""
    if isinstance(value, date):
        return value - distance
    if isinstance(value, str) and value.isdigit():
        return str(moved(int(value), distance))
    if isinstance(value, str):
        return (datetime.fromisoformat(value) - distance).isoformat()
    floor, ticks = next((unit for unit in _EPOCH_UNITS if value > unit[0]), (value - 1, 0))
    return max(value - distance.days * 86400 * ticks, floor + 1)


def _by_unit(column: Column, then: str, otherwise: str) -> str:
    name = quote(column.name)
    cases = (f"when {name} > {floor} then {then.format(name, ticks * 86400, floor)}" for floor, ticks in _EPOCH_UNITS)
    return f"case {' '.join(cases)} else {otherwise} end"


def _days_ahead(column: Column) -> str:
    if column.base_oid in TIME_TYPES:
        return f"((extract(epoch from {quote(column.name)}) - extract(epoch from now())) / 86400)::float8"
    return f"({_by_unit(column, '{0} / {1}', '0')} - extract(epoch from now()) / 86400)::float8"


def _moved(column: Column) -> str:
    name = quote(column.name)
    if column.base_oid == DATE:
        return f"{name} - {_DAYS}"
    if column.base_oid in TIME_TYPES:
        return f"{name} - {_DAYS} * interval '24 hours'"
    return _by_unit(column, f"greatest({{0}} - {_DAYS} * {{1}}::numeric, {{2}} + 1)", name)
