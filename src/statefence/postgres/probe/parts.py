"""The places where a table keeps its rows: itself, its partitions, or the tables that inherit from it."""

from collections.abc import Collection
from dataclasses import dataclass

from statefence.postgres.catalog import Catalog, Check, Connection, Table
from statefence.postgres.definitions import columns_in

_TREE = """
with recursive tree (oid) as (select %s::oid union select inhrelid from pg_inherits join tree on inhparent = tree.oid)
select oid, pg_get_partition_constraintdef(oid),
       array(select (tgname, tgfoid, tgtype, tgenabled, tgargs,
                     split_part(pg_get_triggerdef(t.oid), ' FOR EACH ', 2))::text
             from pg_trigger t where tgrelid = tree.oid and not tgisinternal order by 1)
from tree order by oid
"""


@dataclass(frozen=True)
class Part:
    table: Table
    """The table that statements name. An update moves a row to another partition only if it names their parent."""
    leaf: Table
    """The table that holds the row, and whose constraints apply."""
    bound: Check | None = None
    """What a row must satisfy to land in the leaf."""


def read_parts(conn: Connection, catalog: Catalog, table: Table, varied: Collection[str] = ()) -> list[Part]:
    """One of each kind of part. Like partitions count once, unless a `varied` column tells them apart."""
    parts: dict[object, Part] = {}
    for oid, bound, triggers in conn.execute(_TREE, [table.oid]).fetchall():
        leaf = catalog.tables.get(oid)
        if leaf is None or leaf.partitioned:
            continue
        check = Check(f"the bounds of {leaf}", columns_in(bound, leaf), bound, True) if bound else None
        kind = (
            frozenset((check.expression, check.valid) for check in leaf.checks),
            frozenset((key.columns, key.target) for key in leaf.foreign_keys),
            frozenset(column.name for column in leaf.columns.values() if column.not_null),
            tuple(triggers),
            oid if check and set(check.columns) & set(varied) else None,
        )
        parts.setdefault(kind, Part(table if table.partitioned else leaf, leaf, check))
    return list(parts.values())
