"""`mutate`: weakens the system one piece at a time, and reports what the gate fails to notice."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase

from statefence.draft.findings import with_stand_ins
from statefence.engine.check import PHASES, Gate, chosen, new_seed
from statefence.engine.events import Event
from statefence.engine.run import Phase, Plan, Run
from statefence.engine.trials import Baseline, Fate, fate_of, without_traces
from statefence.mutation.conditions import event_mutants
from statefence.mutation.mutant import Mutant
from statefence.mutation.protections import Protections
from statefence.postgres.cleanup import cleanup
from statefence.postgres.scripts import read_scripts
from statefence.suite.errors import CannotRun, unknown
from statefence.suite.findings import Note, Progress, Result, Table, Undecided
from statefence.suite.load import Suite
from statefence.suite.waivers import stale


def mutate(
    suite: Suite,
    *,
    only: Collection[str] = (),
    lifecycles: Collection[str] = (),
    names: Collection[str] = (),
    seed: int | None = None,
    fail_fast: bool = False,
    listing: bool = False,
) -> Iterator[Event]:
    """`lifecycles` and `names` choose mutants. Each is judged by the phases in `only`, for all lifecycles."""
    seed = new_seed() if seed is None else seed
    run = Run("mutate", suite, None if listing else seed, fail_fast=fail_fast)
    fates: dict[str, tuple[Mutant, Fate]] = {}

    def plan() -> Plan:
        phases, wanted = chosen("phase", only, PHASES), chosen("lifecycle", lifecycles, suite.specs)
        with cleanup() as stack:
            _write_no_bytecode(stack)
            baseline = Baseline(with_stand_ins(suite), stack)
            every = _mutants(baseline)
            mutants = _named(names, [mutant for mutant in every if suite.filed_under(mutant.lifecycle) in wanted])
            if listing:
                rows = tuple((mutant.name, mutant.lifecycle, str(mutant.place)) for mutant in mutants)
                yield Phase("list", [Table(rows, ("mutant", "lifecycle", "place"), f"Mutants: {len(rows)}")])
                return
            baseline.wires += [mutant.tripwire for mutant in mutants if mutant.tripwire]
            doubts: list[Undecided] = []
            for part in Gate(suite, stack, seed, workers=1, races=True, setup=baseline).plan(run, phases):
                yield part._replace(results=_verdicts(part.results, doubts)) if isinstance(part, Phase) else part
            if run.findings or doubts:
                yield Note(f"Nothing was mutated, since the gate does not pass. See statefence check --seed {seed}")
            else:
                if left_out := [phase for phase in PHASES[2:] if phase not in phases]:
                    yield Note(f"The phases that were left out may kill a survivor: {', '.join(left_out)}.")
                yield Phase("mutate", _tried(mutants, every, baseline, fates))

    return run.events(plan(), lambda: _table(suite, fates.values()))


def _write_no_bytecode(stack: ExitStack) -> None:
    """The suite's code runs in child processes, which would leave it in the suite's folders."""
    if not os.environ.get(name := "PYTHONDONTWRITEBYTECODE"):
        os.environ[name] = "1"
        stack.callback(os.environ.pop, name, None)


def _mutants(baseline: Baseline) -> list[Mutant]:
    suite, database = baseline.suite, baseline.copy()
    with database.connect() as conn:
        dropped = list(Protections(conn, suite, read_scripts(suite)).mutants())
    baseline.server.drop(database)
    return [*dropped, *(mutant for spec in suite.specs.values() for mutant in event_mutants(spec))]


def _named(names: Collection[str], mutants: Sequence[Mutant]) -> list[Mutant]:
    def matches(mutant: Mutant, name: str) -> bool:
        return mutant.name == name or fnmatchcase(mutant.name, name)

    for name in names:
        if not any(matches(mutant, name) for mutant in mutants):
            raise CannotRun(unknown("mutant", name, (mutant.name for mutant in mutants)))
    if not mutants:
        raise CannotRun(
            "There is nothing to mutate: no CHECK, unique index or trigger, and no WHERE in an event's sql."
        )
    return [mutant for mutant in mutants if not names or any(matches(mutant, name) for name in names)]


def _verdicts(results: Iterable[Result], doubts: list[Undecided]) -> Iterator[Result]:
    """The unmutated gate's results, without its tables."""
    for result in without_traces(results):
        if isinstance(result, Undecided):
            doubts.append(result)
        if not isinstance(result, Table):
            yield result


def _tried(
    mutants: Sequence[Mutant], every: Sequence[Mutant], baseline: Baseline, fates: dict[str, tuple[Mutant, Fate]]
) -> Iterator[Result]:
    for done, mutant in enumerate(mutants):
        yield Progress(mutant.name, done, len(mutants))
        fates[mutant.name] = mutant, (fate := fate_of(mutant, baseline))
        if fate.result == "survived":
            found = mutant.survival
            yield replace(found, message=f"{found.message[:-1]}: {fate.why}.") if fate.why else found
        elif fate.result == "undecided":
            yield Undecided(mutant.lifecycle, f"The mutant {mutant.name} was not judged. {fate.why}", mutant.place)
    killed = {name for name, (_, fate) in fates.items() if fate.result == "killed"}
    # A mutant that was not tried may still be what its waiver says.
    yield from stale(baseline.suite.waivers, [each.survival for each in every if each.name not in killed], ["mutate"])


def _table(suite: Suite, fates: Collection[tuple[Mutant, Fate]]) -> Iterator[Table]:
    rows = []
    for mutant, fate in fates:
        waiver = suite.waiver_of(mutant.survival) if fate.result == "survived" else None
        rows.append((mutant.name, "waived", waiver.reason) if waiver else (mutant.name, fate.result, fate.why))
    if rows:
        counts = ", ".join(f"{count} {result}" for result, count in sorted(Counter(row[1] for row in rows).items()))
        yield Table(tuple(rows), ("mutant", "result", "why"), f"Mutants: {len(rows)} ({counts})")
