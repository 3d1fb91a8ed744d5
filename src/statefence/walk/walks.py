"""The `walk` phase, and the survey that first finds a way to each state and event."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count

from statefence.steps.executor import Executor
from statefence.steps.step import Step
from statefence.suite.findings import Progress, Result
from statefence.walk import draws
from statefence.walk.explorer import Explorer
from statefence.walk.frontier import Frontier
from statefence.walk.goals import goals, unapplied
from statefence.walk.lanes import Lanes
from statefence.walk.machine import Steering, Tour

WALKS_PER_ROUND = 12
"""Steering is brought up to date between rounds."""
QUICK_ROUND = 6
"""How many times as long a round is where several walks are under way, since starting one costs as much as a walk."""
FRONTIER = 0.8
"""The steps that the frontier may take, as a share of the walk's budget."""
OVERTIME = 3
"""How many times its budget a walk may spend while an event has yet to apply."""


def survey(explorer: Explorer, budget: int) -> Iterator[Result]:
    """The same on every seed: a few walks, their frontier, and more walks while something is missing."""
    for number in count():
        _round([explorer], draws.derive("survey", number), 20 + 10 * (number % 3), WALKS_PER_ROUND)
        yield from explorer.results()
        if number == 0:
            yield from Frontier(explorer).expand(until=explorer.steps + round(budget * FRONTIER))
        spent = max(explorer.steps, 50 * (number + 1)) / budget - FRONTIER
        if explorer.hung or (number and spent > (1 if unapplied(explorer) else 0.3 if goals(explorer) else -1)):
            return


def walk(explorer: Explorer, seed: int, budget: int, label: str, spares: Sequence[Executor] = ()) -> Iterator[Result]:
    """Each of `spares` has a further walk under way."""
    # Users copy the table of answers into their specs, so it must not grow with the next seed.
    explorer.executor.hears_answers = False
    explorers = [explorer, *map(explorer.beside, spares)]
    for number in count():
        walks = WALKS_PER_ROUND * (QUICK_ROUND if spares else 1)
        _round(explorers, draws.derive(seed, label, number), 30 + 10 * (number % 4), walks)
        spent = max(explorer.steps, 20 * (number + 1))
        if explorer.hung or spent >= budget * (OVERTIME if unapplied(explorer) else 1):
            break
        yield from explorer.results()
        yield Progress(label, min(spent, budget), budget)
    yield from explorer.results("walk", "its budget of steps was spent")


def recall(explorer: Explorer, memory: Sequence[Sequence[Step]]) -> Iterator[Result]:
    """Takes the walks of an earlier night again. Those that no longer run are forgotten."""
    for number, steps in enumerate(memory, 1):
        explorer.begin(steps)
        if number % WALKS_PER_ROUND == 0:
            yield from explorer.results()


def _round(explorers: Sequence[Explorer], seed: int, steps: int, walks: int) -> None:
    lanes, steerings = Lanes(explorers), {explorer: Steering.of(explorer, steps) for explorer in explorers}
    draws.run_machine(partial(Tour, steerings, lanes, count(seed)), seed, draws.settings(2, walks // 2))
    lanes.finish()
