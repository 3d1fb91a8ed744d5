"""Chooses a walk's next step from random numbers and the rows that exist. It asks the database nothing."""

from bisect import bisect
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import accumulate
from math import log2, prod
from random import Random
from typing import Any, TypeVar

from statefence.steps.action import Action
from statefence.steps.attempt import Record
from statefence.steps.options import forbidden_sends, handles_for, rows_for
from statefence.steps.step import Fresh, Ref, Send, Step, Unrunnable
from statefence.steps.world import Handle, Row
from statefence.walk.explorer import Explorer
from statefence.walk.goals import Goal

T = TypeVar("T")
TRIES = 40
SUPPORTING = 0.35
"""The weight of an event outside the focus, beside one within it."""


class Chooser:
    """Each walk has a temperament of its own: which events it favours, how many rows it keeps, how soon it ends them.

    Between them the walks cover what one fixed mix would not, such as many rounds on a single row.
    """

    def __init__(self, explorer: Explorer, random: Random, wanted: Collection[str]) -> None:
        """`wanted` are events that have yet to apply."""
        cast, clocks = explorer.cast, explorer.executor.clock.columns
        self._explorer, self._world, self._clocks = explorer, explorer.world, clocks
        self._eagerness = 0.0
        self._goal: tuple[Goal, Row] | None = None
        self._actions = cast.actions
        if cast.outsiders and random.random() < (0.5 if wanted else 0.2):
            guests = random.sample(cast.outsiders, random.randint(1, min(len(cast.outsiders), 3 if wanted else 1)))
            self._actions = cast.actions_of(cast.with_needs(guests) | cast.names)
        self._focus = cast.focus
        self._haste = random.choice((1.0, 0.3, 0.05, 0.01))
        self._fuss = random.choice((1.0, 1.0, 0.1))
        self._crowd = random.choice((1, 1, 2, 2, 3, 5))
        self._mischief = random.choice((0.02, 0.05, 0.2))
        self._staleness = random.choice((0.1, 0.3, 0.5))
        self._time = random.choice((0.02, 0.06, 0.15)) if clocks else 0
        self._loyalty = random.choice((0.0, 0.6, 0.95))
        self._habit = random.choice((0.0, 0.5, 0.9))
        self._habits: dict[tuple[str, str], Any] = {}
        spread = random.choice(((1.0,), (0.3, 1, 3), (0, 0, 1, 1, 4)))
        own = sum(action.spec.name in cast.focus for action in self._actions)
        support = min(SUPPORTING, max(own, 3) / (len(self._actions) - own + 1))
        weights = [
            self._weight(a, random.choice(spread), support) * (4 if a.name in wanted else 1) for a in self._actions
        ]
        self._thresholds = list(accumulate(weights))
        self._futile: set[Step] = set()
        """Steps that changed nothing, since the last one that did."""
        self._sent: list[Send] = []
        self._next: list[Step] = []

    def pursue(self, goal: Goal, row: Ref) -> None:
        """Keeps `row` in its state, changes what is around it, and now and then tries the goal's event."""
        with suppress(Unrunnable):
            self._goal = goal, self._world.row(row)
        self._eagerness = 0.35 if goal.actions[0].spec.name == goal.lifecycle else 0.08

    def choose(self, random: Random) -> Step | None:
        """None where nothing is left to try."""
        if self._next:
            return self._next.pop()
        goal, held = self._goal if self._goal and self._goal[1].state == self._goal[0].state else (None, None)
        for attempt in range(TRIES if self._actions else 0):
            draw = random.random()
            step: Step | None
            if draw < self._time:
                step = "time"
            elif goal and draw < self._time + self._eagerness and attempt < 3:
                step = self._send(_one(goal.actions, random), random, held)
            elif draw > 0.975 and self._sent:
                step = _one(self._sent, random)
            else:
                # Late tries ignore the weights, or a walk would end wherever its favourites cannot run.
                weighted = bisect(self._thresholds, random.random() * self._thresholds[-1])
                fair = attempt > TRIES // 2 or weighted == len(self._actions)
                action = _one(self._actions, random) if fair or goal else self._actions[weighted]
                step = None if held and not fair and _would_move(action, held) else self._send(action, random)
            if step is not None and step not in self._futile:
                return step
        return None

    def learn(self, record: Record, random: Random) -> None:
        step = record.step
        if step == "time":
            self._futile = set() if random.random() < 0.1 else {step}
        elif isinstance(step, Send):
            [attempt] = record.attempts
            action = attempt.action
            if attempt.changed:
                # Time has no more to do until a clock column is written.
                self._futile &= {"time"} if self._clocks.keys().isdisjoint(attempt.wrote) else set()
                self._sent.append(step)
                again = 0.5 if self._explorer.cast.enablers(action) else 0.3 if action.idempotent else 0.05
                if not self._next and random.random() < again:
                    self._next = [step]
                # Where a row is as none has been before, every event that must be refused is tried at once.
                for row in self._explorer.discoveries:
                    self._next += forbidden_sends(
                        self._explorer.executor.system.actions_of(row.ref.kind), row, self._world
                    )
                return
            self._futile.add(step)
            could = action.kind == "picks" and self._candidates(action)
            waits = could or (attempt.situation.when is False and attempt.situation.state in action.sources)
            if waits and (enablers := self._explorer.cast.enablers(action)) and random.random() < 0.7:
                self._next += [step, enabler] if (enabler := self._send(_one(enablers, random), random)) else []
            elif waits and self._clocks and "time" not in self._futile and random.random() < 0.4:
                self._next = [step, "time"]

    def _weight(self, action: Action, favour: float, support: float) -> float:
        within = action.spec.name in self._focus
        variety = 1 + log2(prod(map(len, action.choices.values()))) / 3
        if action.kind == "creates":
            return max(favour, 1) * 2
        ends = action.lifecycle and action.targets and action.targets <= action.lifecycle.terminal
        # A sweep that ends rows mostly finds none, and is worth asking however long the walk lets them live.
        pace = max(self._haste, 0.3 * (action.kind == "picks")) if ends else 1 if action.targets else self._fuss
        return favour * variety * (1 if within else support) * pace

    def _candidates(self, action: Action) -> list[Row]:
        rows = self._world.playing(action.lifecycle)
        return [row for row in rows if row.state in action.sources]

    def _send(self, action: Action, random: Random, favourite: Row | None = None) -> Send | None:
        world, row, handle = self._world, None, None
        mischief = random.random() < self._mischief
        rows = world.playing(action.lifecycle)
        if action.kind == "creates":
            crowd = self._crowd if action.spec.name in self._focus else min(self._crowd, 2)
            if len(rows) >= crowd and random.random() > 0.03 and len([r for r in rows if r.is_open]) >= crowd:
                return None
        elif action.kind != "rowless":
            if not (rows := rows if mischief else self._candidates(action)):
                return None
            if action.kind == "names" and favourite in rows:
                row = favourite
            elif action.kind == "names":
                row = rows[0] if not mischief and random.random() < self._loyalty else _one(rows, random)
        if action.holds and (handle := self._handle(action, row, random)) is None:
            return None
        args: list[tuple[str, Any]] = []
        for name in action.arguments:
            value = self._argument(action, name, handle, random)
            if value is _NO_ROW:
                return None
            args.append((name, Fresh(value, world.fresh + len(args) + 1) if name in action.fresh_args else value))
        return Send(action.name, row.ref if row else None, handle.ref if handle else None, tuple(args))

    def _handle(self, action: Action, row: Row | None, random: Random) -> Handle | None:
        kept = handles_for(action, row, self._world)
        current = random.random() > self._staleness
        liked = [handle for handle in kept if handle.current == current] or kept
        return (liked[-1] if random.random() < 0.6 else _one(liked, random)) if liked else None

    def _argument(self, action: Action, name: str, handle: Handle | None, random: Random) -> Any:
        if name in action.fresh_args:
            return action.fresh_args[name]
        if name in action.choices:
            value = _one(action.choices[name], random)
            return self._habits.setdefault((action.name, name), value) if random.random() < self._habit else value
        rows = rows_for(action, name, handle, self._world)
        if random.random() > self._mischief:
            rows = [row for row in rows if row.is_open] or (rows if random.random() < 0.3 else ())
        if not rows:
            return _NO_ROW
        return (rows[0] if random.random() < self._loyalty else _one(rows, random)).ref


_NO_ROW = object()


def _would_move(action: Action, row: Row) -> bool:
    if action.lifecycle is None or not action.targets or action.kind == "creates":
        return False
    if action.lifecycle is row.lifecycle:
        return row.state in action.sources and action.targets != {row.state}
    return action.targets <= action.lifecycle.terminal and row.lifecycle in action.lifecycle.descendants


def _one(items: Sequence[T], random: Random) -> T:
    return items[int(random.random() * len(items))]
