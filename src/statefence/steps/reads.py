"""What a query reads, so that it need not be asked again after a change that cannot alter its answer."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import postgast
from postgast import pg_query_pb2 as nodes

from statefence.postgres.catalog import Catalog, Table, quote
from statefence.postgres.changelog import Change
from statefence.postgres.channel import JSON_TYPES
from statefence.suite import sql


@dataclass(frozen=True)
class Reads:
    """Where the text leaves doubt, it counts as reading everything."""

    tables: Mapping[int, tuple[str, ...] | None] | None
    """Each with its columns, or None for all. None where a view or a function hides the tables."""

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
                    if old[0][column] != new[0][column]:
                        return True
        return False


def reads_of(query: str, catalog: Catalog, functions: Collection[str]) -> Reads:
    """`functions` are those that PostgreSQL does not bring."""
    tree = sql.parse(query)
    local = {node.ctename for node in postgast.find_nodes(tree, nodes.CommonTableExpr)}
    found = {name: catalog.find(quote(*name)) for name in sql.qualified_relations(tree)}
    called = {name.rpartition(".")[2] for name in postgast.extract_functions(tree)}
    if any(table is None and name[-1] not in local for name, table in found.items()) or any(
        name in functions or "_to_xml" in name for name in called
    ):
        return Reads(None)
    tables = [table for table in found.values() if table]
    names = _column_names(tree)
    if names is not None and not names <= {column for table in tables for column in table.columns}:
        names = None  # A system column, a function of the row, or a name that the query gives.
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
    doubtful = any(c.generated or c.base_oid in JSON_TYPES or "json" in c.type for c in columns)
    return None if doubtful else tuple(column.name for column in columns)
