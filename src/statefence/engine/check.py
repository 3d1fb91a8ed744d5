"""The gate: which phases run, for which lifecycles, in which order."""

import os
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain

from statefence.checks.graph import check_graph
from statefence.checks.rigor import rigor_table
from statefence.checks.source import check_source
from statefence.draft.findings import allowing_for_drafts, check_draft, has_drafts, only_undriven_drafts, with_stand_ins
from statefence.engine.events import Event, Finished
from statefence.engine.reach import answers_table, coverage_table, untested
from statefence.engine.run import FAILURES, Phase, Plan, Run
from statefence.engine.session import Unit
from statefence.engine.setup import Setup
from statefence.engine.traces import kept_traces
from statefence.postgres.cleanup import cleanup
from statefence.suite.errors import CannotRun, unknown
from statefence.suite.findings import Note, Result, Table
from statefence.suite.load import Suite

PHASES = ("graph", "source", "schema", "table", "walk", "race")
EXPLORING = PHASES[3:]
EVENTS_WORTH_A_WORKER = 15
MOST_WORKERS = 4


def check(
    suite: Suite,
    *,
    only: Collection[str] = PHASES,
    lifecycles: Collection[str] = (),
    seed: int | None = None,
    workers: int | None = None,
    fail_fast: bool = False,
) -> Iterator[Event]:
    """Runs the gate. With one worker the suite's code runs in this process; the default suits the suite's size."""
    seed = new_seed() if seed is None else seed
    run = Run("check", suite, seed, lifecycles, fail_fast)

    def plan() -> Plan:
        phases = chosen("phase", only, PHASES)
        events = sum(event.driven for spec in run.specs.values() for event in spec.events.values())
        count = workers or min(os.cpu_count() or 1, MOST_WORKERS, events // EVENTS_WORTH_A_WORKER, len(run.specs))
        with cleanup() as stack:
            yield from Gate(suite, stack, seed, workers=count if count > 1 else 0, races="race" in phases).plan(
                run, phases
            )

    return run.events(plan(), lambda: closing_tables(run))


def new_seed() -> int:
    return secrets.randbelow(1_000_000)


def chosen(kind: str, names: Collection[str], valid: Collection[str]) -> list[str]:
    """`names` in the order of `valid`, or all of those where there are no names."""
    for name in names:
        if name not in valid:
            raise CannotRun(unknown(kind, name, valid))
    return [name for name in valid if name in names or not names]


def closing_tables(run: Run) -> Iterator[Table]:
    specs = run.specs.values()
    return chain(coverage_table(specs, run.coverage), answers_table(specs, run.coverage))


class Gate:
    """It can serve several runs, as pytest needs, from one server."""

    def __init__(
        self, suite: Suite, stack: ExitStack, seed: int, *, workers: int, races: bool, setup: Setup | None = None
    ) -> None:
        self._suite, self._stack, self._seed, self._workers = suite, stack, seed, workers
        self._made: Setup | CannotRun | None = setup
        self._traces = kept_traces(suite)
        self._races = races or any(trace.overlaps for _, trace in self._traces)

    @property
    def _setup(self) -> Setup:
        if self._made is None:
            try:
                self._made = Setup(with_stand_ins(self._suite), self._stack, workers=self._workers, races=self._races)
            except CannotRun as error:
                self._made = error
        if isinstance(self._made, CannotRun):
            raise self._made
        return self._made

    def phases_of(self, lifecycle: str) -> list[str]:
        """Those that have anything to look at."""
        suite = self._suite
        spec, carries_the_rest = suite.specs[lifecycle], suite.filed_under(None) == lifecycle
        driven = bool(spec.table) or any(event.driven for event in spec.events.values())
        has_work = {"source": bool(suite.settings.source.paths), "schema": bool(spec.table) or carries_the_rest}
        return [phase for phase in PHASES if (has_work | {"table": driven, "race": driven}).get(phase, True)]

    def run_one(self, lifecycle: str, phase: str) -> Finished:
        run = Run("check", self._suite, self._seed, [lifecycle], traces=f"{FAILURES}/{lifecycle}-{phase}")
        *_, finished = run.events(self.plan(run, [phase], keeper="walk"))
        assert isinstance(finished, Finished)
        return finished

    def plan(self, run: Run, phases: Sequence[str], keeper: str | None = None) -> Plan:
        """`keeper` is the phase that runs the kept traces. Default: `walk`, or else the first that explores."""
        suite, names = self._suite, chosen("lifecycle", run.lifecycles, self._suite.specs)
        if not suite.settings.source.paths and tuple(phases) == PHASES:
            phases = [phase for phase in phases if phase != "source"]
        asks_of_drafts, idle = has_drafts(suite) and set(phases) - {"source", "schema"}, only_undriven_drafts(suite)
        phases = [phase for phase in phases if not (idle and phase in EXPLORING)]
        exploring = [phase for phase in phases if phase in EXPLORING]
        # The largest go first, so that no worker is left with one when the others have finished.
        by_size = sorted(names, key=lambda name: -len(suite.specs[name].events))
        keeper = keeper or next((phase for phase in ("walk", *exploring) if phase in exploring), None)
        units = {phase: [self._unit(phase, name, keeper) for name in by_size] for phase in exploring}
        if set(phases) - {"graph"}:
            yield Note(self._setup.server.description)
            if not idle:
                self._setup.plan([unit for each in units.values() for unit in each])
        for phase in phases:
            if phase == "graph":
                yield Phase(phase, allowing_for_drafts(suite, self._graph(names)), deterministic=True)
            elif phase == "source":
                yield Phase(phase, self._source(run), deterministic=True)
            elif phase == "schema":
                probed = self._setup.schema(names, unspecified=run.answers_for(None))
                yield Phase(phase, allowing_for_drafts(suite, probed), deterministic=True)
            else:
                yield Phase(phase, self._explore(run, units[phase], judges=phase == exploring[-1] and "walk" in phases))
        if asks_of_drafts:
            found = (finding for name in names for finding in check_draft(suite.specs[name]))
            yield Phase("draft", found, deterministic={"graph", "schema"} <= set(phases))

    def _unit(self, phase: str, name: str, keeper: str | None) -> Unit:
        own = (pair for pair in self._traces if self._suite.filed_under(pair[1].lifecycle) == name)
        return Unit(phase, name, self._seed, tuple(own) if phase == keeper else ())

    def _graph(self, names: Sequence[str]) -> Iterator[Result]:
        specs = [self._suite.specs[name] for name in names]
        for spec in specs:
            yield from check_graph(spec)
        yield rigor_table(self._suite, specs)

    def _source(self, run: Run) -> Iterator[Result]:
        yield from (result for result in self._source_results if run.answers_for(getattr(result, "lifecycle", None)))

    @cached_property
    def _source_results(self) -> list[Result]:
        if not self._suite.settings.source.paths:
            return [Note("The settings name no Python code under [source], so that phase has nothing to read.")]
        with self._setup.copy().as_default():
            return list(check_source(self._suite))

    def _explore(self, run: Run, units: Sequence[Unit], *, judges: bool) -> Iterator[Result]:
        for unit in units:
            yield from self._setup.explorers.results(unit)
        if judges and not run.findings:
            yield from untested(run.specs.values(), run.coverage)
