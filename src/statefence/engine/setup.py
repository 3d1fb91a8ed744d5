"""What a run needs set up: a server, a template, and databases to probe and explore. Each is made on first use."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property

from statefence.checks.schema import check_schema, check_unspecified
from statefence.engine.session import Session, Unit
from statefence.engine.workers import Briefing, Pool
from statefence.postgres.catalog import Catalog, Connection
from statefence.postgres.database import Database
from statefence.postgres.providers import open_server
from statefence.postgres.scripts import read_scripts
from statefence.postgres.template import build_template
from statefence.suite.findings import Result
from statefence.suite.load import Suite


class Setup:
    """With no `workers`, the user's code runs in this process. `stack` takes everything down again."""

    def __init__(
        self, suite: Suite, stack: ExitStack, *, workers: int = 0, races: bool = False, quiet: bool = True
    ) -> None:
        self._quiet = quiet
        self.suite, self._stack, self._workers, self._races = suite, stack, workers, races
        scripts = read_scripts(suite)
        self.server = stack.enter_context(open_server(suite.settings.postgres, suite.settings.image))
        self.template = build_template(self.server, suite, scripts)

    def copy(self) -> Database:
        return self.server.create_database(self.template)

    @cached_property
    def explorers(self) -> Session | Pool:
        if not self._workers:
            return Session(self.suite, self.copy(), self._stack, races=self._races, quiet=self._quiet)
        return Pool([Briefing(self.suite.root, self.copy(), self._races) for _ in range(self._workers)], self._stack)

    def plan(self, units: Sequence[Unit]) -> None:
        """Checks the suite against the database and the code, so that a mistake shows before any phase has run."""
        if isinstance(self.explorers, Pool):
            nothing = Unit("replay", "", 0)
            self.explorers.plan([nothing, *units])
            list(self.explorers.results(nothing))

    def schema(self, lifecycles: Sequence[str], *, unspecified: bool) -> Iterator[Result]:
        conn, catalog = self._probed
        for name in lifecycles:
            if (spec := self.suite.specs[name]).table is not None:
                yield from check_schema(conn, catalog, self.suite, spec)
        if unspecified:
            yield from check_unspecified(conn, catalog, self.suite)

    @cached_property
    def _probed(self) -> tuple[Connection, Catalog]:
        conn = self._stack.enter_context(self.copy().connect())
        return conn, Catalog.read(conn)
