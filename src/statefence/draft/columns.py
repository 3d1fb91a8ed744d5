"""Finds the columns to draft: those that the gate would ask a spec for, and those that their values give away."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

from statefence.draft.lookups import lookup_of, names_in
from statefence.draft.usage import Usage, is_name
from statefence.postgres.candidates import listed_values
from statefence.postgres.catalog import Catalog, Column, Connection, Table
from statefence.postgres.definitions import literals, read_triggers, read_type
from statefence.postgres.status_columns import is_stage, movable_columns, named_so, shown_by_values, status_columns

_PREDICATES = "select indrelid, pg_get_expr(indpred, indrelid) from pg_index where indpred is not null order by 1, 2"
_COMPARISON = r"""["\s)]*(?:::[\w ]+?\)*)?\s*(?:=|<>|!=|(?:not\s+)?in\b|is\s+(?:not\s+)?distinct\s+from)\s*
    ( '(?:[^']|'')*' | \d+ | (?:any|all)[\s(]*(?:array\[[^]]*]|'[^']*') | \((?!\s*select)[^()]*\) )"""


@dataclass(frozen=True)
class Candidate:
    """States are stored values, as text. Which of them the table accepts is for a probe to say."""

    table: Table
    column: Column
    numeric: bool
    default: str | None
    listed: tuple[str, ...]
    """What its type, its own CHECKs and its lookup table name."""
    met: tuple[str, ...]
    """What its default and its rows hold, and what CHECKs, indexes and triggers compare it with."""
    names: Mapping[str, str]
    """What its lookup table calls each code."""


def find_columns(conn: Connection, catalog: Catalog, usage: Usage) -> Iterator[Candidate]:
    certain = {(found.table, found.column.name) for found in status_columns(conn, catalog)}
    category = cache(lambda oid: read_type(conn, oid).category)
    predicates = {oid: [row[1] for row in rows] for oid, rows in groupby(conn.execute(_PREDICATES), lambda row: row[0])}
    for table, pairs in groupby(movable_columns(conn, catalog), lambda pair: pair[0]):
        columns = [column for _, column in pairs if category(column.base_oid) in "SEN"]
        texts = [column for column in columns if category(column.base_oid) == "S"]
        glanced = usage.glance(table, texts) if texts else {}
        conditions = "\n".join([*(check.expression for check in table.checks), *predicates.get(table.oid, ())])
        for column in columns:
            numeric = category(column.base_oid) == "N"
            seen = [*_compared(conditions, column), *glanced.get(column.name, ())]
            values = partial(_telling, conn, catalog, table, column, seen, numeric)
            if (table, column.name) in certain or shown_by_values(table, column, values):
                yield _candidate(conn, catalog, table, column, conditions, usage, numeric)
            elif numeric and column.name.lower() in ("status", "state") and named_so(table, column):
                found = _candidate(conn, catalog, table, column, conditions, usage, numeric)
                if not found.names and len(found.met) > 1 and all(int(code) < 20 for code in found.met):
                    yield found


def _telling(
    conn: Connection, catalog: Catalog, table: Table, column: Column, seen: Sequence[str], numeric: bool
) -> list[str]:
    """The words by which to judge a column. Most columns have none, and cost no query."""
    lookup = lookup_of(catalog, table, column)
    if numeric:
        return list(names_in(conn, lookup).values()) if lookup else []
    refers = any(column.name in key.columns for key in table.foreign_keys)
    plain = column.type.startswith(("text", "character")) and not any(c.columns == (column.name,) for c in table.checks)
    listed = listed_values(conn, catalog, table, column) if lookup or not (plain or refers) else []
    return list(dict.fromkeys([*listed, *literals(column.default or ""), *seen]))


def _candidate(
    conn: Connection, catalog: Catalog, table: Table, column: Column, conditions: str, usage: Usage, numeric: bool
) -> Candidate:
    default = None
    if constant := re.fullmatch(r"\(?('(?:[^']|'')*'|\d+)\)?(::[^()]+(\(\d+\))?)?", column.default or ""):
        default = literals(constant[1])[0]
    triggers = "\n".join(t.source for t in read_triggers(conn, [table]) if t.mentions(column.name))
    met = [
        *_compared(f"{conditions}\n{triggers}", column),
        *(value for value in literals(triggers) if is_stage(value) and " " not in value and ":" not in value),
        *usage.states(table, column, numeric=numeric),
    ]
    met = [value for value in [default or "", *met] if (re.fullmatch(r"-?\d+", value) if numeric else is_name(value))]
    lookup = lookup_of(catalog, table, column)
    listed = tuple(listed_values(conn, catalog, table, column))
    names = names_in(conn, lookup) if lookup else {}
    return Candidate(table, column, numeric, default, listed, tuple(dict.fromkeys(met)), names)


def _compared(text: str, column: Column) -> list[str]:
    if column.name not in text.replace('""', '"') and column.name not in text.lower():
        return []
    # What `old.state || new.state` is compared with is no state.
    pattern = rf"""(\|\|\s*\w*\.?"?)?(?<!\w){re.escape(column.name)}{_COMPARISON}"""
    found = re.findall(pattern, text, re.IGNORECASE | re.VERBOSE)
    return [value for joined, operand in found if not joined for value in literals(operand)]
