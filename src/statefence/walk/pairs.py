"""Which events are worth overlapping, and from where."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from statefence.steps.action import Action
from statefence.steps.attempt import Attempt
from statefence.steps.options import allowed_sends, handles_for, variants
from statefence.steps.step import Fresh, Ref, Send
from statefence.steps.world import Row
from statefence.walk.corpus import Feature, Way, literals
from statefence.walk.explorer import Explorer
from statefence.walk.schedules import Schedules
from statefence.walk.start import Start

VARIANTS = 6


@dataclass(eq=False)
class Pair:
    start: Start
    sends: tuple[Send, ...]
    rank: tuple[int, int]
    """How far apart the two events' rows are, and how often a like pair has been met. The lowest goes first."""
    schedules: Schedules = field(default_factory=Schedules)


class Matchmaker:
    """Pairs each event, where it applies, with those that could come between its statements."""

    def __init__(self, explorer: Explorer) -> None:
        self._explorer, self._world = explorer, explorer.world
        self._met: dict[object, int] = {}
        self._seen: set[object] = set()

    def pairs(self, feature: Feature, way: Way) -> list[Pair]:
        *steps, send = way.steps
        explorer = self._explorer
        if not isinstance(send, Send) or not (start := Start.reach(explorer, steps)):
            return []
        action = explorer.executor.system.actions[send.event]
        others = [other for each in explorer.cast.actions for other in self._rivals(each)]
        states = {row: row.state for rows in self._world.in_play.values() for row in rows}
        record = explorer.do(send, learn=False)
        if record.findings:
            return []
        [first] = record.attempts
        rows = {*first.effect.moves, *self._named(send)} & states.keys()
        pairs = []
        for other in dict.fromkeys([send, *(_apart(other, self._world.fresh) for other in others)]):
            rival = explorer.executor.system.actions[other.event]
            theirs = self._named(other) or [
                r for r in states if r.lifecycle is rival.lifecycle and states[r] in rival.sources
            ]
            distance = 0 if other == send else self._distance(first, rows, rival, theirs)
            kind = (
                *sorted([(action.name, feature[3] or ""), (rival.name, states[theirs[0]] if theirs else "")], key=str),
                distance,
            )
            if (detail := (kind, feature, literals(other), other == send)) not in self._seen:
                self._seen.add(detail)
                # Two rows in one state are what a limit or a lock between rows needs, whatever was met before.
                self._met[kind] = times = self._met.get(kind, -1) + 1
                twins = feature[0] == "twins" and rival is action
                pairs.append(Pair(start, (send, other), (0, 0) if twins else (distance, times)))
        return pairs

    def _rivals(self, action: Action) -> Iterator[Send]:
        world = self._world
        rows = list(world.in_play[action.lifecycle]) if action.lifecycle else []
        if action.kind == "names":
            # One that is not allowed yet may be by the time that it runs.
            for row in (row for row in rows if row.is_open or row.state in action.sources):
                kept = handles_for(action, row, world)[-1:] if action.holds else [None]
                for handle in (handle for handle in kept if handle is None or handle.current):
                    yield from islice(
                        variants(action, row, handle, world), VARIANTS if row.state in action.sources else 1
                    )
        elif action.kind != "picks" or rows:
            yield from islice(allowed_sends(action, None, world), VARIANTS)

    def _named(self, send: Send) -> list[Row]:
        world = self._world
        rows = [world.row(ref) for ref in (send.row, *(value for _, value in send.args)) if type(ref) is Ref]
        return rows + ([world.handle(send.handle).row] if send.handle else [])

    def _distance(self, first: Attempt, rows: set[Row], rival: Action, theirs: list[Row]) -> int:
        """0: a shared row. 1: rows of one family or table, or an event that may apply only afterwards. 2: the rest."""
        later = rival.kind == "picks" and not theirs
        named = first.effect.moves.get(theirs[0]) if theirs and rival.kind == "names" else None
        if rival.kind == "names" and (named.start if named else theirs[0].state) not in rival.sources:
            return 1 if named and named.after in rival.sources else 3
        if later:
            return (
                1
                if any(
                    m.row.lifecycle is rival.lifecycle and m.after in rival.sources for m in first.effect.moves.values()
                )
                else 3
            )
        if not rows.isdisjoint(theirs):
            return 0
        ours, others = (set(side).union(*map(self._world.ancestors, side)) for side in (rows, theirs))
        if not (rows.isdisjoint(others) and ours.isdisjoint(theirs)):
            return 0
        return 1 if rival.spec is first.action.spec or not ours.isdisjoint(others) or self._refer(rows, theirs) else 2

    def _refer(self, rows: set[Row], theirs: list[Row]) -> bool:
        tables = [(a.lifecycle.table, b.lifecycle.table) for a in rows for b in theirs]
        return any(key.target == b.oid for pair in tables for a, b in (pair, pair[::-1]) for key in a.foreign_keys)


def _apart(send: Send, used: int) -> Send:
    """With fresh values that the event beside it does not use."""
    return send._replace(
        args=tuple((n, Fresh(v.kind, v.number + used) if type(v) is Fresh else v) for n, v in send.args)
    )
