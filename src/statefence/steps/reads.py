"""What a query reads, so that it need not be asked again after a change that cannot alter its answer."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import postgast
from postgast import pg_query_pb2 as nodes

from statefence.postgres.catalog import Catalog, Connection, Table, quote
from statefence.postgres.changelog import Change
from statefence.postgres.oids import JSON_TYPES
from statefence.suite import sql

_HIDING = """
select from pg_proc where proname = any(%s) and (pronamespace <> 'pg_catalog'::regnamespace or proname ~ '_to_xml')
union all select from pg_class where oid = any(%s) and relhassubclass and relkind = 'r'
"""
"""Functions that may read anything, and tables with heirs, whose changes are logged under their own names."""


@dataclass(frozen=True)
class Reads:
    """Where the text leaves doubt, it counts as reading everything."""

    tables: Mapping[int, tuple[str, ...] | None] | None
    """Each with its columns, or None for all. None where something hides the tables."""

    def any_of(self, tables: Collection[int]) -> bool:
        return self.tables is None or not self.tables.keys().isdisjoint(tables)

    def altered_by(self, changes: Iterable[Change]) -> bool:
        if (tables := self.tables) is None:
            return True
        for _, _, _, table, old, new in changes:
            if table in tables:
                if old is None or new is None or (columns := tables[table]) is None:
                    return True
                for column in columns:
                    # In an array or a record, JSON's null and SQL's look alike.
                    if (value := old[0][column]) != new[0][column] or type(value) in (list, dict):
                        return True
        return False


def reads_of(conn: Connection, catalog: Catalog, query: str) -> Reads:
    tree = sql.parse(query)
    local = {node.ctename for node in postgast.find_nodes(tree, nodes.CommonTableExpr)}
    found = {name: catalog.find(quote(*name)) for name in sql.qualified_relations(tree)}
    tables = [table for table in found.values() if table]
    # `t.f` may be the function f of the row t.
    fields = [node.fields[-1].string.sval for node in postgast.find_nodes(tree, nodes.ColumnRef) if node.fields[1:]]
    called = [name.rpartition(".")[2] for name in postgast.extract_functions(tree)]
    called += [name for name in fields if not any(name in table.columns for table in tables)]
    views = any(table is None and name[-1] not in local for name, table in found.items())
    if views or conn.execute(_HIDING, [called, [table.oid for table in tables]]).rowcount:
        return Reads(None)
    names = _column_names(tree)
    if names is not None and not names <= {column for table in tables for column in table.columns}:
        names = None  # A system column, or a name that the query gives.
    return Reads({table.root or table.oid: _comparable(table, names) for table in tables})


def _column_names(tree: nodes.ParseResult) -> set[str] | None:
    """None where the query may reach columns that it does not name."""
    names: set[str] = set()
    rows: set[str] = set()
    for _, node in postgast.walk(tree):
        if isinstance(node, nodes.ColumnRef):
            names.add(node.fields[-1].string.sval or "*")
        elif isinstance(node, nodes.RangeVar):
            rows.add(node.relname)
        elif isinstance(node, nodes.Alias):
            rows.add(node.aliasname)
            names.update("*" for _ in node.colnames)
        elif isinstance(node, nodes.JoinExpr):
            names.update(["*"] if node.is_natural else (name.string.sval for name in node.using_clause))
    return None if "*" in names or names & rows else names


def _comparable(table: Table, names: set[str] | None) -> tuple[str, ...] | None:
    """The log cannot tell JSON's null from SQL's, and has no value for a virtual column."""
    if names is None or table.root is not None:
        return None
    columns = [column for column in table.columns.values() if column.name in names]
    doubtful = any(c.generated or c.base_oid in JSON_TYPES for c in columns)
    return None if doubtful else tuple(column.name for column in columns)
