"""The `preflight` command: whether a release can go out to some live databases."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

import psycopg

from statefence.engine.events import Event
from statefence.engine.run import Phase, Plan, Run
from statefence.live.drift import Comparison
from statefence.live.inventory import read_inventory
from statefence.live.judgement import judge
from statefence.live.outlook import Outlook
from statefence.live.previous import previous_suite
from statefence.live.release import Release, build_release
from statefence.live.rules import NO_RULES, Rule, Written, suite_rules
from statefence.live.survey import Survey
from statefence.live.upgrade import check_upgrade
from statefence.live.version import check_version, is_stable
from statefence.live.view import View, read_outline
from statefence.postgres.cleanup import cleanup
from statefence.postgres.providers import open_server
from statefence.postgres.readonly import CannotLook, Limits, LiveDatabase, live_databases
from statefence.suite.errors import CannotRun, unknown
from statefence.suite.findings import Finding, Note, Result, Table, Undecided
from statefence.suite.load import Suite

ON_DATABASES = ("schema", "rows", "invariants")
PHASES = ("release", "upgrade", *ON_DATABASES)

Schemas = tuple[Release, Release | None]
"""The release's, and that of the one before."""


def preflight(
    suite: Suite,
    urls: Sequence[str],
    *,
    limits: Limits,
    settle: float,
    only: Collection[str] = (),
    against: str | None = None,
    version: str | None = None,
) -> Iterator[Event]:
    def plan() -> Plan:
        phases = _phases(only, release=version, upgrade=against)
        databases = live_databases(urls, limits) if set(phases) & set(ON_DATABASES) else []
        if version is not None:
            is_stable(version)
        with ExitStack() as stack:
            previous = None if against is None else stack.enter_context(previous_suite(suite, against))
            if "release" in phases:
                yield Phase("release", check_version(suite, version or ""))
            if previous and "upgrade" in phases:
                yield Phase("upgrade", check_upgrade(previous, suite))
            schemas, remarks = _schemas(suite, previous) if "schema" in phases else (None, [])
        yield from (remark if isinstance(remark, Note) else Phase("schema", [remark]) for remark in remarks)
        for database in databases:
            with database:
                for part in _Visit(suite, database, settle).plan(phases, schemas):
                    if isinstance(part, Phase) and len(databases) > 1:
                        part = Phase(part.name, _named(database, part.results))
                    yield part

    return Run("preflight", suite).events(plan())


def _phases(only: Collection[str], **options: str | None) -> list[str]:
    for name in only:
        if name not in PHASES:
            raise CannotRun(unknown("phase", name, PHASES))
        if options.get(name, "") is None:
            raise CannotRun(f"The phase {name} needs {'--release' if name == 'release' else '--against'}.")
    return [name for name in PHASES if (name in only or not only) and options.get(name, "") is not None]


def _schemas(suite: Suite, previous: Suite | None) -> tuple[Schemas | None, list[Note | Undecided]]:
    """The scratch server is gone again before any live database is read."""
    if not _has_schema(suite):
        return None, [Note("The suite has no 'schema' and no 'migrate', so protections are not compared.")]
    try:
        with cleanup() as stack:
            server = stack.enter_context(open_server(suite.settings.postgres, suite.settings.image))
            release = build_release(server, suite)
            try:
                return (release, build_release(server, previous) if previous and _has_schema(previous) else None), []
            except CannotRun as error:
                return (release, None), [Note(f"The previous schema is not used, as it cannot be built: {error}")]
    except (CannotRun, psycopg.OperationalError) as error:
        return None, [Undecided("", f"Could not build the release's schema, to compare protections. {error}")]


def _has_schema(suite: Suite) -> bool:
    return bool(suite.settings.schema_ or suite.settings.migrate)


def _named(database: LiveDatabase, results: Iterable[Result]) -> Iterator[Result]:
    for result in results:
        if isinstance(result, Finding | Undecided):
            yield replace(result, message=f"{database.name}: {result.message}")
        else:
            yield replace(result, title=f"{database.name}: {result.title}") if isinstance(result, Table) else result


class _Visit:
    def __init__(self, suite: Suite, database: LiveDatabase, settle: float) -> None:
        self._suite, self._database, self._settle = suite, database, settle
        self._constraints: list[Rule] = []

    def plan(self, phases: Sequence[str], schemas: Schemas | None) -> Plan:
        try:
            with self._database.read() as conn:
                self._view = View(read_outline(conn))
                [(standby,)] = conn.execute("select pg_is_in_recovery()").fetchall()
                version = conn.info.server_version // 10000
        except CannotLook as error:
            yield Phase("connect", [Undecided("", str(error))])
            return
        yield Note(f"{self._database.name}: PostgreSQL {version}{', a standby, which may lag' if standby else ''}")
        if schemas:
            yield Phase("schema", self._schema(*schemas))
        # The schema phase has told what the migration adds, and so which constraints to count.
        survey, rules = Survey(self._database, self._suite, self._view, samples=True), suite_rules(self._suite)
        if not rules and not schemas:
            raise CannotRun(NO_RULES)
        derived = [rule for rule in rules if not isinstance(rule, Written) and "rows" in phases]
        if "rows" in phases or self._constraints:
            yield Phase("rows", judge(survey, [*derived, *self._constraints], self._settle))
        if "invariants" in phases and self._suite.invariants:
            yield Phase("invariants", judge(survey, [r for r in rules if isinstance(r, Written)], self._settle))

    def _schema(self, release: Release, previous: Release | None) -> Iterator[Result]:
        try:
            with self._database.read() as conn:
                live = read_inventory(conn)
        except CannotLook as error:
            yield Undecided("", f"Could not read the protections. {error}")
            return
        if not any(key in live for key in release.inventory if key.kind == "table"):
            yield Undecided("", "It has none of the release's tables. Check the URL, and the role's search_path.")
            return
        specs = reversed([spec for spec in self._suite.specs.values() if spec.table])
        lifecycles = {str(release.catalog.find(spec.table or "")): spec.name for spec in specs}
        comparison = Comparison(release, previous, live)
        outlook = Outlook(comparison, self._view.catalog)
        self._view, self._constraints = outlook.view, [*outlook.constraints(lifecycles)]
        yield from comparison.drift(lifecycles)
        if pending := tuple(comparison.pending()):
            yield Table(pending, ("table", "what", "added by"), "Pending: the migration will add these")
