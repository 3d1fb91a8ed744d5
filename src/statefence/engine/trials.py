"""Runs the gate once as it is, and then on a mutant only those parts of it that could come out differently."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing.connection import wait
from time import perf_counter
from typing import Literal

import psycopg

from statefence.checks.schema import check_schema, check_unspecified
from statefence.draft.findings import allowing_for_drafts
from statefence.engine.check import PHASES
from statefence.engine.events import Finished
from statefence.engine.reach import untested
from statefence.engine.run import INTERRUPTED, Phase, Plan, Run
from statefence.engine.session import ServerLost, Unit
from statefence.engine.setup import Setup
from statefence.engine.workers import Briefing, Pool, WorkerLost
from statefence.mutation.mutant import Mutant, Tripwire
from statefence.mutation.tripwires import Tripwires
from statefence.postgres.catalog import Catalog
from statefence.postgres.cleanup import cleanup
from statefence.postgres.database import Database
from statefence.suite.errors import CannotRun
from statefence.suite.findings import Finding, Progress, Result, Undecided
from statefence.suite.load import Suite

PATIENCE = 5
"""How many times as long as the unmutated run of a lifecycle, and one event's time-out, a mutant may stay silent."""
_START = Unit("replay", "", 0)


@dataclass(frozen=True)
class Fate:
    result: Literal["killed", "survived", "undecided"]
    why: str


@dataclass(frozen=True)
class Explored:
    unit: Unit
    results: tuple[Result, ...]
    untouched: frozenset[Tripwire]
    """By this unit and by the earlier ones of its lifecycle, whose survey it starts from."""


class Baseline(Setup):
    """Serves the unmutated gate, and remembers what each part of it gave and came up against."""

    def __init__(self, suite: Suite, stack: ExitStack) -> None:
        super().__init__(suite, stack)
        self.wires: list[Tripwire] = []
        self.probed: dict[str | None, list[Result]] = {}
        """Per lifecycle, and under None for columns that have none."""
        self.explored: list[Explored] = []
        self.seconds: dict[str, float] = {}

    @cached_property
    def explorers(self) -> Pool:
        return _Recorder(self, self._stack)

    def plan(self, units: Sequence[Unit]) -> None:
        """No unit starts before it is asked for, since the tripwires are read between them."""
        list(self.explorers.results(_START))

    def schema(self, lifecycles: Sequence[str], *, unspecified: bool) -> Iterator[Result]:
        for name in (*lifecycles, None):
            self.probed[name] = list(super().schema([name] if name else [], unspecified=not name))
            yield from self.probed[name]


class _Recorder(Pool):
    def __init__(self, baseline: Baseline, stack: ExitStack) -> None:
        self._baseline, self._database, self._stack = baseline, baseline.copy(), stack
        super().__init__([Briefing(baseline.suite.root, self._database, races=True)], stack)

    def results(self, unit: Unit) -> Iterator[Result]:
        baseline, results, began = self._baseline, [], perf_counter()
        wires = None if unit is _START else self._wires
        for result in super().results(unit):
            results += [result] * (not isinstance(result, Progress))
            yield result
        baseline.seconds[unit.lifecycle] = baseline.seconds.get(unit.lifecycle, 0) + perf_counter() - began
        if wires:
            earlier = (each.untouched for each in baseline.explored if each.unit.lifecycle == unit.lifecycle)
            baseline.explored.append(Explored(unit, tuple(results), wires.untouched().intersection(*earlier)))

    @cached_property
    def _wires(self) -> Tripwires:
        return Tripwires(self._stack.enter_context(self._database.connect()), self._baseline.wires)


class _Impatient(Pool):
    """The gate times each event, but not what a machine or an import does."""

    seconds = 0.0

    def _listen(self) -> None:
        if not wait([worker.pipe for worker in self._busy], self.seconds):
            raise CannotRun(f"It hung: nothing was heard for {self.seconds:.0f} s.")
        super()._listen()


def fate_of(mutant: Mutant, baseline: Baseline) -> Fate:
    with cleanup() as stack:
        return _Trial(mutant, baseline, stack).fate()


class _Trial:
    def __init__(self, mutant: Mutant, baseline: Baseline, stack: ExitStack) -> None:
        self._mutant, self._baseline, self._stack, self._suite = mutant, baseline, stack, baseline.suite
        self._run = Run("mutate", self._suite, fail_fast=True)
        self._part = ""
        self._explored = 0
        self._trouble: CannotRun | None = None
        """What went wrong through no fault of the mutant's."""

    def fate(self) -> Fate:
        for event in self._run.events(self._plan()):
            if isinstance(event, Undecided):
                return Fate("killed", f"{self._part}: undecided: {_first_line(event.message)}")
        assert isinstance(event, Finished)
        if self._trouble:
            return Fate("undecided", _first_line(str(self._trouble)))
        if event.findings:
            found = event.findings[0]
            about = found.invariant or found.field or found.event or found.column
            return Fate(
                "killed", " ".join(filter(None, [f"{self._part}:", found.rule, about, "(flaky)" * found.flaky]))
            )
        if event.error == INTERRUPTED:
            raise KeyboardInterrupt
        if event.error:
            return Fate("killed", f"{self._part}: cannot run: {_first_line(event.error)}")
        never_met = self._baseline.explored and not self._explored
        return Fate("survived", "no step came up against it" if never_met else "")

    def _plan(self) -> Plan:
        if self._baseline.probed and self._mutant.drop:
            yield Phase("schema", allowing_for_drafts(self._suite, self._probe()), deterministic=True)
        yield Phase("walk", without_traces(self._explore()))

    def _probe(self) -> Iterator[Result]:
        mutant, suite = self._mutant, self._suite
        with self._copy().connect() as conn:
            catalog = Catalog.read(conn)
            for name in sorted(self._baseline.probed, key=lambda name: name != mutant.lifecycle):
                self._part = f"schema {name or ''}".strip()
                if name is None:
                    yield from check_unspecified(conn, catalog, suite)
                elif name in mutant.probed_by:
                    yield from check_schema(conn, catalog, suite, suite.specs[name])
                else:
                    yield from self._baseline.probed[name]
        self._part = "schema"

    def _explore(self) -> Iterator[Result]:
        explored = sorted(self._baseline.explored, key=self._promise)
        for each in explored:
            self._part = f"{each.unit.phase} {each.unit.lifecycle}"
            if self._mutant.tripwire in each.untouched:
                yield from each.results
                continue
            self._explored += 1
            pool, seconds = self._pool, self._baseline.seconds
            pool.seconds = PATIENCE * (seconds[""] + seconds[each.unit.lifecycle] + self._suite.settings.timeout)
            try:
                yield from pool.results(each.unit)
            except (ServerLost, WorkerLost) as error:
                self._trouble = error
                raise
        if any(each.unit.phase == "walk" for each in explored):
            self._part = "walk"
            yield from untested(self._suite.specs.values(), self._run.coverage)

    def _promise(self, explored: Explored) -> tuple[int, int]:
        """An event is mostly sent by its own lifecycle. Otherwise the cheapest phase comes first."""
        cost, foreign = PHASES.index(explored.unit.phase), explored.unit.lifecycle != self._mutant.lifecycle
        return (foreign, cost) if self._mutant.spec else (cost, foreign)

    @cached_property
    def _pool(self) -> _Impatient:
        specs = (self._mutant.spec,) if self._mutant.spec else ()
        return _Impatient([Briefing(self._suite.root, self._copy(), races=True, specs=specs)], self._stack)

    def _copy(self) -> Database:
        try:
            database = self._baseline.copy()
            self._stack.callback(self._baseline.server.drop, database)
            if self._mutant.drop:
                with database.connect() as conn:
                    conn.execute(self._mutant.drop.encode())
        except (CannotRun, psycopg.Error) as error:
            self._trouble = CannotRun(f"It could not be made: {self._baseline.template.redact(str(error))}")
            raise self._trouble from None
        return database


def without_traces(results: Iterable[Result]) -> Iterator[Result]:
    """A run saves the trace of each finding in the suite."""
    return (replace(result, trace_text=None) if isinstance(result, Finding) else result for result in results)


def _first_line(text: str) -> str:
    return text.partition("\n")[0]
