"""The rows that a unique index or a foreign key would reject. Unlike a CHECK, each takes a query of its own."""

from collections.abc import Mapping
from dataclasses import dataclass

from statefence.live.rules import Rule
from statefence.live.view import View
from statefence.postgres.catalog import Connection, ForeignKey, Table, quote

_UNIQUE = """
select indrelid, relname, array(select pg_get_indexdef(indexrelid, n, true) from generate_series(1, indnkeyatts) n),
       coalesce(pg_get_expr(indpred, indrelid), 'true'), pg_get_indexdef(indexrelid) !~ ' NULLS NOT DISTINCT'
from pg_index join pg_class c on c.oid = indexrelid where indisunique and indrelid = any(%s::oid[])
"""


@dataclass(frozen=True, eq=False, kw_only=True)
class KeyRejects(Rule):
    query: str


@dataclass(frozen=True)
class Unique:
    keys: list[str]
    """Columns or expressions, as SQL."""
    predicate: str
    nulls_differ: bool


def read_uniques(conn: Connection, tables: Mapping[int, Table]) -> dict[tuple[int, str], Unique]:
    """By the table's oid and the index's name."""
    return {(oid, name): Unique(*rest) for oid, name, *rest in conn.execute(_UNIQUE, [list(tables)])}


def duplicates(view: View, table: Table, unique: Unique) -> str:
    """Every row that shares its key with another."""
    held = [unique.predicate, *(f"num_nulls({key}) = 0" for key in unique.keys if unique.nulls_differ)]
    copies = f"count(*) over (partition by {', '.join(unique.keys)}) as statefence_copies"
    rows = f"select {_shown(table)}, {copies} from {_own_rows(view, table)} indexed where {' and '.join(held)}"
    return f"select {_shown(table)} from ({rows}) counted where statefence_copies > 1"


def orphans(view: View, table: Table, foreign: ForeignKey, target: Table) -> str:
    pairs = zip(foreign.columns, foreign.target_columns, strict=True)
    refers = " and ".join(f"child.{quote(own)} = parent.{quote(other)}" for own, other in pairs)
    named = f"num_nulls({', '.join(map(quote, foreign.columns))}) = 0"
    found = f"exists (select from {_own_rows(view, target)} parent where {refers})"
    return f"select {_shown(table)} from {_own_rows(view, table)} child where {named} and not {found}"


def _shown(table: Table) -> str:
    return ", ".join(map(quote, table.primary_key or ("ctid",)))


def _own_rows(view: View, table: Table) -> str:
    """A key holds across partitions, but not across inheritance."""
    return view.source(table) if table.partitioned or table.oid in view.stand_ins else f"only {table.sql}"
