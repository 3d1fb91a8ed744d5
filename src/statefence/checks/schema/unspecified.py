"""Status-like columns that no spec describes."""

from collections.abc import Iterator

from statefence.postgres.catalog import Catalog, Connection
from statefence.postgres.definitions import columns_in
from statefence.postgres.status_columns import status_columns
from statefence.suite.findings import Finding, Result
from statefence.suite.load import Suite

SHOWN_VALUES = 6


def check_unspecified(conn: Connection, catalog: Catalog, suite: Suite) -> Iterator[Result]:
    journals = {catalog.table(name, suite.place("journals")) for name in suite.settings.journals}
    described = set()
    for stored in (catalog.locate(spec) for spec in suite.specs.values() if spec.table):
        table = stored.table
        names = [stored.column.name] if stored.column else columns_in(stored.state, table)
        described |= {(table.root or table.oid, name) for name in names}
    for found in status_columns(conn, catalog):
        table, name = found.table, found.column.name
        if table not in journals and (table.oid, name) not in described:
            shown = ", ".join(found.values[:SHOWN_VALUES]) + (", ..." if len(found.values) > SHOWN_VALUES else "")
            yield Finding(
                rule="schema/no-spec",
                lifecycle=str(table),
                column=name,
                message=f"{table}.{name} looks like a lifecycle{f' ({shown})' if shown else ''}, and has no spec.",
                mend=f"Describe it in specs/{table.name}.toml. If it is no lifecycle, waive this finding.",
            )
