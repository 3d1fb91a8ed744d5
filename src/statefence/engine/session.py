"""Explores one scratch database, a unit of work at a time. The command line, pytest and workers all use it."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import psycopg

from statefence.postgres.database import Database
from statefence.steps.executor import Executor
from statefence.steps.step import Step
from statefence.steps.trace import Trace
from statefence.suite.coverage import Coverage
from statefence.suite.errors import CannotRun
from statefence.suite.findings import Finding, Result
from statefence.suite.load import Suite
from statefence.walk import budget, draws
from statefence.walk.corpus import Corpus
from statefence.walk.explorer import Causes, Explorer
from statefence.walk.machines import Machine, load_machines, run_machine
from statefence.walk.races import Races
from statefence.walk.replay import replay
from statefence.walk.table import table
from statefence.walk.walks import recall, survey, walk

MOST_EFFORT = 20
"""How many times the gate's budget one unit of the nightly run may spend."""


@dataclass(frozen=True, eq=False)
class Overtime:
    """What sets a unit of the nightly run apart from one of the gate."""

    round: int
    seconds: float
    """How long it may take once the lifecycle has been surveyed."""
    deadline: float
    """When the whole run ends, by `time.monotonic`."""
    memory: tuple[tuple[Step, ...], ...] = ()
    """Walks of earlier nights, to be learned again."""
    known: tuple[Finding, ...] = ()
    """Faults that need no shrinking again."""


@dataclass(frozen=True)
class Unit:
    """One phase for one lifecycle. What it does depends on nothing but these fields and the suite."""

    phase: str
    lifecycle: str
    seed: int
    traces: tuple[tuple[str, Trace], ...] = ()
    """To run first, each with its file."""
    overtime: Overtime | None = None


@dataclass(frozen=True)
class Survey:
    corpus: Corpus
    results: tuple[Result, ...]


class Session:
    def __init__(
        self,
        suite: Suite,
        database: Database,
        stack: ExitStack,
        *,
        races: bool,
        quiet: bool = True,
        spares: Iterable[Database] = (),
    ) -> None:
        """With `quiet`, what the suite's code prints or logs is dropped; it would bury the report.

        Walks of the nightly run take turns on `database` and `spares`.
        """
        self._database = database
        self._sink = stack.enter_context(Path(os.devnull).open("w", errors="replace")) if quiet else None  # noqa: SIM115
        stack.enter_context(draws.contained())
        with self._hushed(), self._server_needed():
            self._spares = [Executor(suite, spare, stack) for spare in spares]
            self.executor = Executor(suite, database, stack, races=races)
            self.machines: list[Machine] = load_machines(suite)
        self.surveys: dict[str, Survey] = {}
        self._known: Causes = {}

    def results(self, unit: Unit) -> Iterator[Result]:
        results = self._results(unit)
        while True:
            with self._hushed():
                result = next(results, None)
            if result is None:
                return
            yield result

    @contextmanager
    def _hushed(self) -> Iterator[None]:
        with redirect_stdout(self._sink or sys.stdout), redirect_stderr(self._sink or sys.stderr):
            yield

    @contextmanager
    def _server_needed(self) -> Iterator[None]:
        try:
            yield
        except psycopg.OperationalError as error:
            raise ServerLost(f"The scratch database stopped answering: {self._database.redact(str(error))}") from None

    def _results(self, unit: Unit) -> Iterator[Result]:
        with self._server_needed():
            for file, trace in unit.traces:
                yield from replay(self.executor, trace, file, self.machines)
            if unit.phase != "replay":
                yield from self._explore(unit) if unit.overtime is None else self._work_overtime(unit, unit.overtime)

    def _explore(self, unit: Unit) -> Iterator[Result]:
        executor, name = self.executor, unit.lifecycle
        machines = [machine for machine in self.machines if unit.phase == "walk" and machine.lifecycles[0] == name]
        yield from self._run([machine for machine in machines if not machine.extends_ours], unit.seed, None)
        corpus = None
        if steps := budget.steps(executor.system, name):
            yield from self._survey(name, steps)
            explorer = Explorer(executor, [name], self._known, self.surveys[name].corpus)
            corpus = explorer.corpus
            if unit.phase == "table":
                yield from table(explorer, name)
            elif unit.phase == "walk":
                yield from walk(explorer, unit.seed, steps, name)
            else:
                yield from Races(explorer, name, unit.seed, budget.schedules(executor.system, name)).run()
        yield from self._run([machine for machine in machines if machine.extends_ours], unit.seed, corpus)

    def _work_overtime(self, unit: Unit, overtime: Overtime) -> Iterator[Result]:
        """Unlike the gate it is bounded by time, and what it reaches is added to the survey."""
        name, system = unit.lifecycle, self.executor.system
        for executor in (self.executor, *self._spares):
            executor.deadline = overtime.deadline
        self._known |= {finding.cause: finding for finding in overtime.known}
        if steps := budget.steps(system, name):
            yield from _until(overtime.deadline, self._survey(name, steps))
        if not steps or name not in self.surveys:
            yield from _until(overtime.deadline, self._explore(unit)) if not steps else ()
            return
        explorer = Explorer(self.executor, [name], self._known, self.surveys[name].corpus)
        effort, deadline = (
            min(1 + overtime.round, MOST_EFFORT),
            min(overtime.deadline, time.monotonic() + overtime.seconds),
        )
        if unit.phase == "walk":
            machines = [machine for machine in self.machines if machine.lifecycles[0] == name]
            walks = walk(explorer, unit.seed, steps * effort, name, self._spares)
            work = chain(self._run(machines, unit.seed, explorer.corpus), walks)
        else:
            schedules = budget.schedules(system, name) * effort
            work = chain(Races(explorer, name, unit.seed, schedules, shuffled=overtime.round > 0).run())
        yield from _until(deadline, chain(recall(explorer, overtime.memory), work))
        yield from explorer.results()
        self.surveys[name] = Survey(explorer.corpus, ())

    def _run(self, machines: list[Machine], seed: int, corpus: Corpus | None) -> Iterator[Result]:
        for machine in machines:
            explorer = Explorer(self.executor, machine.lifecycles, self._known, corpus)
            yield from run_machine(machine, explorer, draws.derive(seed, machine.name) % 2**32)

    def _survey(self, lifecycle: str, steps: int) -> Iterator[Result]:
        if known := self.surveys.get(lifecycle):
            yield from known.results
            return
        explorer, results = Explorer(self.executor, [lifecycle], self._known), []
        for result in survey(explorer, steps):
            results.append(replace(result, steps=0, seconds=0.0) if isinstance(result, Coverage) else result)
            yield result
        self.surveys[lifecycle] = Survey(explorer.corpus, tuple(results))


def _until(deadline: float, results: Iterable[Result]) -> Iterator[Result]:
    for result in results:
        yield result
        # A stretch ends with what it reached, after its cost and its findings, so none is left behind.
        if isinstance(result, Coverage) and not result.seconds and time.monotonic() > deadline:
            return


class ServerLost(CannotRun):
    pass
