"""Runs the schema's checks on one stored lifecycle."""

from collections.abc import Iterator

from statefence.checks.schema.guard import check_guard, check_metadata, check_timing
from statefence.checks.schema.inquiry import Inquiry
from statefence.checks.schema.protections import check_enabled, check_valid
from statefence.checks.schema.states import check_closed, check_declared, check_implied
from statefence.checks.schema.subject import subject_of
from statefence.postgres.catalog import Catalog, Connection
from statefence.postgres.probe.table import open_table
from statefence.suite.findings import Result, Undecided
from statefence.suite.load import Suite
from statefence.suite.spec import Spec


def check_schema(conn: Connection, catalog: Catalog, suite: Suite, spec: Spec) -> Iterator[Result]:
    stored = catalog.locate(spec)
    with open_table(conn, catalog, subject_of(conn, catalog, stored), suite.settings.timeout) as parts:
        # The transaction ends before the first result, since the caller may stop there or use the connection.
        results = list(_results(Inquiry(stored, parts), conn, catalog))
    yield from results


def _results(inquiry: Inquiry, conn: Connection, catalog: Catalog) -> Iterator[Result]:
    spec, table = inquiry.spec, inquiry.stored.table
    if inquiry.column is None:
        message = f"The state of {table} is held in an expression, and not in one column."
        mend = "Store the state in one column, with a CHECK for its values and one for each column that it implies."
        yield inquiry.finding("expression", message, mend, "expression")
    if not inquiry.parts:
        message = f"{table} has no partition to hold a probe row. Create one in 'schema' or 'migrate'."
        yield Undecided(spec.name, message, spec.place("table"))
        return
    yield from check_declared(inquiry)
    yield from check_closed(inquiry, conn, catalog)
    yield from check_implied(inquiry)
    yield from check_guard(inquiry)
    yield from check_metadata(inquiry)
    yield from check_timing(inquiry)
    yield from check_valid(inquiry, conn)
    yield from check_enabled(inquiry)
    yield from inquiry.doubts()
