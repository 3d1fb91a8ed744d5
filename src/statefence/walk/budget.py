"""How much the gate explores for each lifecycle. It is bounded by counts, so that one seed gives one run."""

from collections.abc import Sequence

from statefence.steps.action import Action
from statefence.steps.system import System

STEPS, STEPS_PER_EVENT = 7000, 160
SCHEDULES, SCHEDULES_PER_EVENT = 900, 45
"""A suite gets the first figure, or the second for each event where that comes to more."""


def steps(system: System, lifecycle: str) -> int:
    return _share(system, lifecycle, system.suite.settings.budget.steps, STEPS, STEPS_PER_EVENT)


def schedules(system: System, lifecycle: str) -> int:
    return _share(system, lifecycle, system.suite.settings.budget.schedules, SCHEDULES, SCHEDULES_PER_EVENT)


def _share(system: System, lifecycle: str, given: int | None, least: int, per_event: int) -> int:
    actions = list(system.actions.values())
    total = given or max(least * _pace(actions), per_event * len(actions))
    # A lifecycle with no driver of its own is still moved by others.
    shares = len(actions) + len(system.lifecycles)
    own = len(system.actions_of(lifecycle)) + (lifecycle in system.lifecycles)
    return max(1, round(total * own / shares)) if own and actions else 0


def _pace(actions: Sequence[Action]) -> float:
    """Slower drivers get fewer steps."""
    costs = [1 if action.event.sql else 1.5 if action.event.call else 3 for action in actions]
    return len(costs) / (sum(costs) or 1)
