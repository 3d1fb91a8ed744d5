"""Turns a spec, with its `[probe]` values, into the subject of a probe."""

import json
from collections.abc import Mapping
from typing import Any

import psycopg

from statefence.postgres.catalog import Catalog, Column, Connection, Stored, Table, literal
from statefence.postgres.probe.solver import Row
from statefence.postgres.probe.subject import Subject
from statefence.suite.errors import unknown
from statefence.suite.spec import Spec


def subject_of(conn: Connection, catalog: Catalog, stored: Stored) -> Subject:
    spec, values = stored.spec, stored.spec.stored
    if stored.column is None:
        _plan(conn, f"select {stored.state} from {stored.table.sql} where false", spec, "expression")
    by_state, by_table = {}, {}
    for name, columns in spec.probe.items():
        table = catalog.find(name)
        if name in values and (table is None or all(column in stored.table.columns for column in columns)):
            by_state[values[name]] = _row(conn, spec, name, stored.table, columns)
        elif table:
            by_table[table.oid] = _row(conn, spec, name, table, columns)
        else:
            names = [*values, *map(str, catalog.tables.values())]
            raise spec.error(unknown("state or table", name, names), "probe", name)
    return Subject(
        table=stored.table,
        states=tuple(values.values()),
        column=stored.column.name if stored.column else None,
        expression=None if stored.column else stored.state,
        key=stored.key,
        terminal=tuple(values[state] for state in spec.terminal if state in values),
        edges=frozenset((values[old], values[new]) for old, new in spec.edges if old in values and new in values),
        set={values[state]: columns for state, columns in stored.set.items() if state in values},
        null={values[state]: columns for state, columns in stored.null.items() if state in values},
        by_state=by_state,
        by_table=by_table,
    )


def _row(conn: Connection, spec: Spec, key: str, table: Table, values: Mapping[str, Any]) -> Row:
    row = {}
    for name, value in values.items():
        column = table.column(name, spec.place("probe", key, name))
        if column.generated:
            raise spec.error(f"{name} is generated. Supply the columns that it is computed from.", "probe", key, name)
        row[column.name] = text = None if value == {"null": True} else _text(value, column)
        _plan(conn, f"select {literal(text)}::{column.type}", spec, "probe", key, name)
    return row


def _text(value: Any, column: Column) -> str:
    if isinstance(value, list) and not column.type.startswith("json"):
        items = (_text(item, column) for item in value)
        return "{" + ",".join(json.dumps(item, ensure_ascii=False) for item in items) + "}"
    return json.dumps(value, default=str) if isinstance(value, bool | list | dict) else str(value)


def _plan(conn: Connection, query: str, spec: Spec, *key: str) -> None:
    try:
        conn.execute(query, prepare=False)
    except (psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError) as error:
        raise spec.error(f"PostgreSQL refuses this: {error.diag.message_primary or error}.", *key) from None
