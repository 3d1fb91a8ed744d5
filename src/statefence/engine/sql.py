"""The `sql` command: the migration for what the schema phase finds, tried on a scratch database."""

from collections.abc import Callable, Collection, Iterable, Iterator

import psycopg

from statefence.checks.schema import check_schema
from statefence.engine.check import chosen
from statefence.engine.events import Event
from statefence.engine.run import Phase, Plan, Run
from statefence.engine.setup import Setup
from statefence.live.enforcement import enforcement
from statefence.live.migration import migration
from statefence.postgres.catalog import Catalog, Connection
from statefence.postgres.cleanup import cleanup
from statefence.suite.findings import Finding, Result, Undecided
from statefence.suite.load import Suite
from statefence.suite.spec import Spec


def sql(
    suite: Suite, deliver: Callable[[str], None], *, lifecycles: Collection[str], not_valid: bool, transaction: bool
) -> Iterator[Event]:
    """Hands the migration to `deliver`. The run's findings are those that remain after it."""
    run = Run("sql", suite, lifecycles=lifecycles)
    specs = [spec for spec in run.specs.values() if spec.table and not spec.guesses("states")]

    def remaining(conn: Connection, text: str) -> Iterator[Result]:
        yield from _drafts(run.specs.values())
        try:
            conn.execute(text)
        except psycopg.Error as error:
            yield Undecided("", f"The migration fails on the suite's own schema: {error.diag.message_primary or error}")
            return
        catalog = Catalog.read(conn)
        for spec in specs:
            results = check_schema(conn, catalog, suite, spec)
            yield from (result for result in results if getattr(result, "rule", "") != "schema/expression")

    def plan() -> Plan:
        chosen("lifecycle", lifecycles, suite.specs)
        with cleanup() as stack:
            conn = stack.enter_context(Setup(suite, stack).template.connect())
            catalog, plans = Catalog.read(conn), []
            for spec in specs:
                results = check_schema(conn, catalog, suite, spec)
                found = [each for each in results if isinstance(each, Finding) and not suite.waiver_of(each)]
                plans.append(enforcement(conn, catalog.locate(spec), found))
            deliver(migration(plans, not_valid=not_valid, transaction=transaction))
            yield Phase("schema", remaining(conn, migration(plans, not_valid=not_valid)))

    return run.events(plan())


def _drafts(specs: Iterable[Spec]) -> Iterator[Undecided]:
    for spec in specs:
        if spec.guesses("states") or (spec.guard != "none" and spec.guesses("terminal", "events")):
            left_out = "The lifecycle" if spec.guesses("states") else "The guard"
            message = f"{left_out} is left out, as it rests on guesses. Settle the keys that 'draft' lists."
            yield Undecided(spec.name, message, spec.place("draft"))
