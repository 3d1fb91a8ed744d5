"""The `walk` phase, and the survey that first finds a way to each state and event."""

from collections.abc import Iterator, Sequence
from itertools import count

from statefence.steps.step import Step
from statefence.suite.findings import Progress, Result
from statefence.walk import draws
from statefence.walk.explorer import Explorer
from statefence.walk.frontier import Frontier
from statefence.walk.goals import goals, unapplied
from statefence.walk.machine import Generated, steered

WALKS_PER_ROUND = 12
"""Steering is brought up to date between rounds."""
STRIDE = 10
FRONTIER = 0.8
"""The steps that the frontier may take, as a share of the walk's budget."""
OVERTIME = 3
"""How many times its budget a walk may spend while an event has yet to apply."""


def survey(explorer: Explorer, budget: int) -> Iterator[Result]:
    """The same on every seed: a few walks, their frontier, and more walks while something is missing."""
    for number in count():
        _round(explorer, draws.derive("survey", number), strides=2 + number % 3)
        yield from explorer.results()
        if number == 0:
            yield from Frontier(explorer).expand(until=explorer.steps + round(budget * FRONTIER))
        spent = max(explorer.steps, 50 * (number + 1)) / budget - FRONTIER
        if explorer.hung or (number and spent > (1 if unapplied(explorer) else 0.3 if goals(explorer) else -1)):
            return


def walk(explorer: Explorer, seed: int, budget: int, label: str) -> Iterator[Result]:
    # Users copy the table of answers into their specs, so it must not grow with the next seed.
    explorer.executor.hears_answers = False
    for number in count():
        _round(explorer, draws.derive(seed, label, number), strides=3 + number % 4)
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


def _round(explorer: Explorer, seed: int, strides: int) -> None:
    with steered(explorer, STRIDE):
        draws.run_machine(Generated, seed, draws.settings(WALKS_PER_ROUND, strides + 1))
