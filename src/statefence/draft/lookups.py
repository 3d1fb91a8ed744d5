"""Tables whose rows are part of a schema: those that list states, and those in which a guard looks up its edges."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import psycopg

from statefence.draft.usage import Usage, is_name
from statefence.postgres.candidates import MAX_LOOKUP
from statefence.postgres.catalog import Catalog, Column, Connection, Table, literal, quote
from statefence.postgres.definitions import literals, mentions, read_triggers
from statefence.postgres.status_columns import named_so, words_of
from statefence.suite.spec import MAX_STATES

_LABEL = re.compile(r"(?=.{1,40}$)[\w:./()&'-]+( [\w:./()&'-]+){0,3}")
_NAME_COLUMNS = ("name", "code", "slug", "key", "status", "state", "value", "label", "title")
_LIST_WORDS = frozenset(("status", "statuses", "state", "states", "phase", "phases", "stage", "stages"))
_EDGE_WORDS = _LIST_WORDS | {"from", "to", "old", "new", "source", "target", "src", "dst"}


@dataclass(frozen=True)
class Lookup:
    table: Table
    columns: tuple[str, ...]
    """The one that is referred to; and, if that holds codes, the one that names them."""


def lookup_of(catalog: Catalog, table: Table, column: Column) -> Lookup | None:
    for key in table.foreign_keys:
        target = catalog.tables.get(key.target)
        if key.columns != (column.name,) or target is None or target is table:
            continue
        if named_so(table, column) or (words_of(target.name) or [""])[-1] in _LIST_WORDS:
            texts = [
                name for name, other in target.columns.items() if other.type.startswith(("text", "char", "citext"))
            ]
            names = [name for word in _NAME_COLUMNS for name in texts if words_of(name)[-1:] == [word]]
            return Lookup(target, key.target_columns + (() if key.target_columns[0] in texts else tuple(names[:1])))
    return None


def names_in(conn: Connection, lookup: Lookup) -> dict[str, str]:
    if len(lookup.columns) < 2:
        return {}
    query = f"select {', '.join(_as_text(lookup.columns))} from {lookup.table.sql} limit {MAX_STATES}"
    return {code: name for code, name in conn.execute(query.encode()) if name}


def copy_states(conn: Connection, usage: Usage, lookup: Lookup) -> str:
    """Copies the codes and names of the states to the scratch database, and gives the SQL that did so."""
    rows = usage.rows(lookup.table, _as_text(lookup.columns), MAX_STATES + 1)
    named = all(_LABEL.fullmatch(value) for row in rows for value in row if value)
    return _insert(conn, lookup.table, lookup.columns, rows) if named and len(rows) <= MAX_STATES else ""


def edge_tables(conn: Connection, catalog: Catalog, table: Table, column: Column) -> Iterator[tuple[Table, str]]:
    """The other tables that the triggers on a status column read, each with those triggers' source."""
    source = "\n".join(t.source for t in read_triggers(conn, [table]) if t.mentions(column.name))
    for name in dict.fromkeys(re.findall(r'(?:from|join)\s+([\w."]+)', source, re.IGNORECASE)):
        if (other := catalog.find(name)) and other is not table:
            yield other, source


def copy_edges(
    conn: Connection, catalog: Catalog, usage: Usage, table: Table, source: str, states: Collection[str]
) -> str:
    """As `copy_states`, if all that the triggers read is states, flags and words that stand in their own source."""
    read = [name for name in table.columns if mentions(source, name) and table.primary_key != (name,)]
    ends = [name for name in read if _EDGE_WORDS & set(words_of(name))]
    rows = usage.rows(table, _as_text(read), MAX_LOOKUP + 1) if len(ends) > 1 else []
    known = {None, "true", "false", *states, *literals(source), *(other.name for other in catalog.tables.values())}
    cells = ((name, value) for row in rows for name, value in zip(read, row, strict=True))
    if len(rows) > MAX_LOOKUP or not all(value in known or (name in ends and is_name(value)) for name, value in cells):
        return ""
    return _insert(conn, table, read, list(dict.fromkeys(rows)))


def _as_text(columns: Sequence[str]) -> list[str]:
    return [f"{quote(name)}::text" for name in columns]


def _insert(conn: Connection, table: Table, columns: Sequence[str], rows: Sequence[Sequence[str | None]]) -> str:
    """The other columns stay empty, so they lose their NOT NULL; those of the primary key are numbered."""
    needed = [c for c in table.columns.values() if c.not_null and not (c.default or c.identity or c.name in columns)]
    numbered = [column for column in needed if column.name in table.primary_key]
    script = [f"ALTER TABLE {table.sql} ALTER {quote(c.name)} DROP NOT NULL;" for c in needed if c not in numbered]
    lines = [
        ", ".join(map(literal, [*row, *(str(number).zfill(32 if c.type == "uuid" else 0) for c in numbered)]))
        for number, row in enumerate(rows, 1)
    ]
    names = ", ".join(map(quote, [*columns, *(column.name for column in numbered)]))
    script.append(f"INSERT INTO {table.sql} ({names}) OVERRIDING SYSTEM VALUE VALUES")
    text = "\n".join([*script, ",\n".join(f"    ({line})" for line in lines) + ";\n"]) if rows else ""
    try:
        conn.execute(text.encode())
    except psycopg.Error as error:
        if error.sqlstate is None:
            raise
        return ""
    return text
