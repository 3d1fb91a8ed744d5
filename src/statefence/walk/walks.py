"""The `walk` phase, and the survey that first finds a way to each state and event."""

from collections.abc import Iterator
from itertools import count

from statefence.suite.findings import Progress, Result
from statefence.walk import draws
from statefence.walk.explorer import Explorer
from statefence.walk.machine import Generated, Steering, steering

WALKS_PER_ROUND = 12
"""Steering is brought up to date between rounds."""
OVERTIME = 3
"""How many times its budget a walk may spend while an event has yet to apply."""


def survey(explorer: Explorer, budget: int) -> Iterator[Result]:
    """The same on every seed. It goes on while it keeps reaching something, and longer while something is missing."""
    for number in count():
        known = len(explorer.corpus.ways)
        _round(explorer, draws.derive("survey", number), strides=2 + number % 3)
        yield from explorer.results()
        settled = len(explorer.corpus.ways) <= known * 1.1 and not _unapplied(explorer)
        spent = max(explorer.steps, 20 * (number + 1)) / budget
        if explorer.hung or spent > (
            0.75 if _unapplied(explorer) or _unreached(explorer) else 0.15 if settled else 0.4
        ):
            return


def walk(explorer: Explorer, seed: int, budget: int, label: str) -> Iterator[Result]:
    for number in count():
        _round(explorer, draws.derive(seed, label, number), strides=3 + number % 4)
        spent = max(explorer.steps, 20 * (number + 1))
        if explorer.hung or spent >= budget * (OVERTIME if _unapplied(explorer) else 1):
            break
        yield from explorer.results()
        yield Progress(label, min(spent, budget), budget)
    yield from explorer.results("walk", "its budget of steps was spent")


def _round(explorer: Explorer, seed: int, strides: int) -> None:
    starts = list(dict.fromkeys(way.steps for way in explorer.corpus.ways.values()))
    token = steering.set(Steering(explorer, starts, _wanted(explorer)))
    try:
        draws.run_machine(Generated, seed, draws.settings(WALKS_PER_ROUND, strides + 1))
    finally:
        steering.reset(token)


def _unapplied(explorer: Explorer) -> set[str]:
    known = {feature[1:3] for feature in explorer.corpus.ways if feature[0] == "event"} | explorer.applied
    return {a.name for a in explorer.cast.actions_of(explorer.cast.focus) if (a.spec.name, a.short) not in known}


def _unreached(explorer: Explorer) -> bool:
    lifecycles = explorer.executor.system.lifecycles
    stored = (lifecycles[name] for name in explorer.cast.focus if name in lifecycles)
    return any((each.name, state) not in explorer.states for each in stored for state in each.spec.states)


def _wanted(explorer: Explorer) -> set[str]:
    """Events that have yet to apply, or to apply from one of their states."""
    known = {feature[1:4] for feature in explorer.corpus.ways if feature[0] == "event"}
    actions = explorer.cast.actions_of(explorer.cast.focus)
    partly = {a.name for a in actions for state in a.sources if (a.spec.name, a.short, state) not in known}
    return partly | _unapplied(explorer)
