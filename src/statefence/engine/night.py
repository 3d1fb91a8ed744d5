"""The nightly run: walks and races on every core, or on a cluster, until the time is up."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from time import monotonic

from statefence.engine import memory
from statefence.engine.check import chosen, closing_tables, new_seed
from statefence.engine.events import Event
from statefence.engine.reach import reach, untested
from statefence.engine.run import Phase, Plan, Run
from statefence.engine.setup import Setup
from statefence.engine.shift import LONGEST_UNIT, SHORTEST_UNIT, Roster, Shift
from statefence.postgres.cleanup import cleanup
from statefence.suite.coverage import Coverage
from statefence.suite.errors import CannotRun
from statefence.suite.findings import Note, Progress, Result, Undecided
from statefence.suite.load import Suite
from statefence.suite.spec import duration
from statefence.walk import draws

PHASES = ("walk", "race")
NOTE_EVERY = 60


def night(
    suite: Suite,
    length: str,
    *,
    only: Collection[str] = (),
    lifecycles: Collection[str] = (),
    seed: int | None = None,
    workers: int | None = None,
    shard: str | None = None,
    scheduler: str | None = None,
    fail_fast: bool = False,
) -> Iterator[Event]:
    run = Run("walk", suite, new_seed() if seed is None else seed, lifecycles, fail_fast, shard)

    def plan() -> Plan:
        seconds, phases, count = _seconds(length), chosen("phase", only, PHASES), workers or os.cpu_count() or 1
        work = [(phase, name) for name in chosen("lifecycle", lifecycles, suite.specs) for phase in phases]
        if not any(event.driven for spec in suite.specs.values() for event in spec.events.values()):
            raise CannotRun("No event has a driver, so there is nothing to walk. Give events 'sql', 'call' or 'http'.")
        index, shards = _shard(shard or "1/1")
        # Shards start at different places, so that even a short night covers every lifecycle between them.
        first = (index - 1) * len(work) // shards
        unit_seconds = min(LONGEST_UNIT, max(SHORTEST_UNIT, seconds * count / len(work) / 2))
        roster = Roster(work[first:] + work[:first], draws.derive(run.seed, index), unit_seconds)
        roster.memory = {name: memory.remembered(suite.root, name) for name in run.specs}
        recalled = sum(map(len, roster.memory.values()))
        yield Note(f"Seed {run.seed}, for {length}" + f", from a corpus of {recalled:,} walks" * bool(recalled) + ".")
        with cleanup() as stack:
            stack.callback(
                lambda: memory.remember(suite.root, {n: s.corpus for n, s in roster.surveys.items()}, roster.memory)
            )
            if scheduler:
                from statefence.engine.cluster import cluster_results

                results = cluster_results(scheduler, suite, roster, seconds)
            else:
                setup = Setup(suite, stack)
                yield Note(setup.server.description)
                results = Shift(setup, roster, count).results(seconds)
            stack.enter_context(closing(results))
            yield Phase("+".join(phases), _watched(run, results, phases))

    return run.events(plan(), lambda: closing_tables(run))


def _watched(run: Run, results: Iterable[Result], phases: Collection[str]) -> Iterator[Result]:
    yield Coverage(stops=frozenset((name, phase, "its time was up") for name in run.specs for phase in phases))
    walked: set[str] = set()
    noted, second = monotonic(), -1
    for result in results:
        if isinstance(result, Coverage):
            walked |= {name for name, phase, _ in result.stops if phase == "walk"}
        if not isinstance(result, Progress):
            yield result
        elif result.done != second:
            second = result.done
            yield replace(result, label=_so_far(run))
            if monotonic() - noted > NOTE_EVERY:
                noted = monotonic()
                yield Note(f"After {result.done // 60} min: {_so_far(run)}.")
    if run.findings:
        return
    yield from untested((spec for name, spec in run.specs.items() if name in walked), run.coverage)
    if not run.coverage.steps:
        yield Undecided(next(iter(run.specs)), "The time was up before any step had run. Give --for more.")


def _so_far(run: Run) -> str:
    reached = [reach(spec, run.coverage) for spec in run.specs.values() if spec.table]
    covered, missed = (sum(len(getattr(each, part)) for each in reached) for part in ("covered", "missed"))
    return f"{run.coverage.steps:,} steps, {run.coverage.schedules:,} schedules, {covered}/{covered + missed} edges"


def _seconds(length: str) -> float:
    try:
        return duration(length + "s" * length.isdigit()).total_seconds()
    except ValueError as error:
        raise CannotRun(f"--for: {error}") from None


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise CannotRun(f"--shard: Write which of how many, counted from 1, as 2/8, and not {text!r}.")
    return int(match[1]), int(match[2])
