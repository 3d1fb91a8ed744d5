"""Which events are worth overlapping, from where, and how close they come to one another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from typing import TypeVar

from statefence.steps.action import Action
from statefence.steps.attempt import Attempt, Race
from statefence.steps.options import allowed_sends, handles_for, variants
from statefence.steps.step import Fresh, Overlap, Send, Step
from statefence.steps.wire.statements import COMMITTING
from statefence.steps.world import Row, World
from statefence.walk.corpus import Way, literals
from statefence.walk.explorer import Explorer
from statefence.walk.schedules import Schedules
from statefence.walk.start import Start

VARIANTS, FEW = 6, 3
"""How many choices of arguments are tried for a rival, and for an event in a staged race."""
SHARED_ROW, SHARED_RULE, SHARED_TABLE, UNRELATED = 0.0, 0.5, 2.0, 4.0
T = TypeVar("T")
_LITERALS = re.compile(r"'[^']*'|\d+")


@dataclass(frozen=True)
class Solo:
    """What an event does with nothing beside it."""

    attempt: Attempt
    statements: list[str]
    """The kind of each."""
    path: tuple[str, frozenset[str]]
    """The event and the texts of its statements, which tell one way through its code from another."""
    rows: frozenset[Row]
    """Those that it names or changes."""
    above: frozenset[Row]
    """Those that they belong to."""

    @classmethod
    def run(cls, explorer: Explorer, send: Send) -> "Solo | None":
        """None where it breaks a rule."""
        record, world = explorer.do(Overlap((send,)), learn=False), explorer.world
        if record.findings or not isinstance(race := record.entries[0], Race):
            return None
        [attempt] = race.attempts
        texts = frozenset(_LITERALS.sub("", text) for _, text in race.lines if not text.startswith("["))
        return cls(attempt, race.statements[0], (send.event, texts), *near_rows(attempt, world))

    @property
    def state(self) -> str | None:
        return self.attempt.own[0].before if self.attempt.own else self.attempt.situation.state

    @property
    def commits(self) -> list[int]:
        return [turn for turn, kind in enumerate(self.statements) if kind in COMMITTING]

    @property
    def gaps(self) -> list[tuple[int, int]]:
        """Of commits that it goes on from, the turn after each and the turn after the next."""
        ends = sorted({*(turn + 1 for turn in self.commits), len(self.statements)})
        return outermost(list(pairwise(ends)))

    @property
    def end(self) -> str | None:
        """One statement that writes different states is as many ways through the code."""
        return self.attempt.own[0].after if self.attempt.own else None


@dataclass(eq=False)
class Pair:
    start: Start
    first: Solo
    rival: Send
    guesses: tuple[object, object]
    """What it is like, coarsely and finely, as far as that shows before the rival has been run."""
    spare: frozenset[object]
    """Where an event that picks meets itself: how the rows were made that the first leaves for the second."""
    second: Solo | None = None
    distance: float = SHARED_ROW
    likenesses: tuple[object, ...] = ()
    """What it has in common with other pairs, from the coarsest to the finest."""
    staged: bool = False
    """Its start was made for it, so no other pair is like it."""
    schedules: Schedules = field(default_factory=Schedules)

    @property
    def sends(self) -> tuple[Send, Send]:
        return self.first.attempt.send, self.rival

    @property
    def doubled(self) -> list[object]:
        """Where a request meets itself: its event with each of its arguments."""
        same = self.rival == self.first.attempt.send
        return [(self.rival.event, *value) for value in enumerate(literals(self.rival))] if same else []


class Matchmaker:
    def __init__(self, explorer: Explorer) -> None:
        self._explorer, self._world = explorer, explorer.world
        self._starts: dict[tuple[Step, ...], Start | None] = {}
        self._solos: dict[tuple[Start, Send], Solo | None] = {}

    def stage(self, way: Way) -> tuple[Start, Solo] | None:
        """The point before the last step of `way`, and what that step does alone. The database is left at the point."""
        steps, send = way.steps[:-1], way.steps[-1]
        if steps not in self._starts:
            self._starts[steps] = Start.reach(self._explorer, steps)
        if not (isinstance(send, Send) and (start := self._starts[steps])):
            return None
        solo = self.solo(start, send)
        start.resume()
        return (start, solo) if solo else None

    def solo(self, start: Start, send: Send) -> Solo | None:
        if (start, send) not in self._solos:
            start.resume()
            self._solos[start, send] = Solo.run(self._explorer, send)
        return self._solos[start, send]

    def pairs(self, way: Way) -> list[Pair]:
        """The last step of `way`, with each event that could come between its statements."""
        if not (staged := self.stage(way)) or not staged[1].attempt.wrote:
            return []
        explorer, world, (start, first) = self._explorer, self._world, staged
        send = first.attempt.send
        action = explorer.executor.system.actions[send.event]
        candidates = [row for row in world.playing(action.lifecycle) if row.state in action.sources]
        ours = set(_named(send, world)) | ({world.row(way.row)} if way.row and way.row in start.refs else set())
        looks: dict[Send, tuple[object, ...]] = {send: (True,)} | {
            apart(rival, max([world.fresh, *(v.number for _, v in send.args if type(v) is Fresh)])): self._look(
                action, rival, ours, start
            )
            for action in explorer.cast.actions
            for rival in rivals(action, world)
            if rival != send or action.fresh_args
        }
        taken = frozenset(start.made.get(row) for row in candidates if row in first.rows)
        left = (row for row in candidates if row not in first.rows and action.kind == "picks")
        spare = frozenset((taken, start.made.get(row)) for row in left)
        pairs = []
        for rival, (shares, *look) in looks.items():
            own = spare if rival == send else frozenset()
            coarse = (first.path, first.end, rival.event, shares, rival == send, own)
            if self._has_a_chance(first, rival):
                distance = SHARED_ROW if shares else SHARED_RULE
                pairs.append(Pair(start, first, rival, (coarse, (coarse, first.state, *look)), own, distance=distance))
        return pairs

    def introduce(self, pair: Pair) -> bool:
        """Runs the rival, and says whether it has an effect before the first event or after it."""
        explorer, first = self._explorer, pair.first
        second = self.solo(pair.start, pair.rival)
        if second and not second.attempt.wrote and self._may_enable(first, second.attempt):
            pair.start.resume()
            second = None if explorer.do(first.attempt.send, learn=False).findings else Solo.run(explorer, pair.rival)
        if second is None or not second.attempt.wrote:
            return False
        pair.second, pair.distance = second, distance(explorer, first, second)
        solos, made = (first, second), pair.start.made
        origins = [made.get(solo.attempt.own[0].row) if solo.attempt.own else None for solo in solos]
        alike = None not in origins and origins[0] == origins[1]
        details: list[list[object]] = [
            [(solo.path, solo.end) for solo in solos],
            [(solo.path, solo.state, solo.end, frozenset(solo.attempt.wrote), alike) for solo in solos],
            [
                (solo.path, solo.state, origin, literals(solo.attempt.send))
                for solo, origin in zip(solos, origins, strict=True)
            ],
        ]
        same_request = pair.rival == first.attempt.send
        pair.likenesses = tuple((frozenset(detail), pair.distance, same_request, pair.spare) for detail in details)
        return True

    def _look(self, action: Action, rival: Send, ours: set[Row], start: Start) -> tuple[bool, object, object]:
        """Whether the rival names one of our rows, the states that it finds, and whether its row was made like ours."""
        rows = _named(rival, self._world) or self._world.playing(action.lifecycle)
        alike = any(row not in ours and start.made.get(row) == start.made.get(own) for row in rows for own in ours)
        return not ours.isdisjoint(rows), frozenset(row.state for row in rows), alike

    def _has_a_chance(self, first: Solo, rival: Send) -> bool:
        """Whether the rival finds a row in one of its `from` states, before the first event, during it or after it."""
        action, world = self._explorer.executor.system.actions[rival.event], self._world
        rows = [world.row(rival.row)] if rival.row else world.playing(action.lifecycle)
        moves = first.attempt.effect.moves.values()
        theirs = (m for m in moves if m.row in rows or (not rival.row and m.row.lifecycle is action.lifecycle))
        later = (state for m in theirs for state in (chain([m.start], *m.edges) if first.gaps else [m.after]))
        return not action.sources or not action.sources.isdisjoint([*(row.state for row in rows), *later])

    def _may_enable(self, first: Solo, rival: Attempt) -> bool:
        action = rival.action
        if action.kind == "picks":
            return any(m.row.lifecycle is action.lifecycle for m in first.attempt.effect.moves.values())
        return action.kind != "names" or rival.row in first.rows or not action.reads.isdisjoint(first.attempt.wrote)


def distance(explorer: Explorer, first: Solo, second: Solo) -> float:
    one, other = first.attempt, second.attempt
    if first.rows & (second.rows | second.above) or second.rows & first.above or _changed(one) & _changed(other):
        return SHARED_ROW
    rules = [watched.reads for watched in explorer.executor.watch.invariants]
    if (
        any(not a.action.reads.isdisjoint(b.wrote) for a, b in ((one, other), (other, one)))
        or any(rule.any_of(one.wrote) and rule.any_of(other.wrote) for rule in rules)
        or (one.action is other.action and one.action.kind != "names")
    ):
        return SHARED_RULE
    return UNRELATED if set(one.wrote).isdisjoint(other.wrote) else SHARED_TABLE


def outermost(items: list[T]) -> list[T]:
    """The first two and the last, which stand for all the rounds of a loop."""
    return items[:2] + items[2:][-1:]


def near_rows(attempt: Attempt, world: World) -> tuple[frozenset[Row], frozenset[Row]]:
    """Those that it names or changes, and those that they belong to."""
    rows = frozenset({*attempt.effect.moves, *_named(attempt.send, world)})
    return rows, frozenset(other for row in rows for other in (*world.ancestors(row), *world.referred(row)))


def _changed(attempt: Attempt) -> set[tuple[int, str]]:
    """The rows that it found and changed, also in tables without a spec."""
    return {(c.table, repr(c.old)) for c in attempt.effect.changes if c.old and c.table in attempt.wrote}


def rivals(action: Action, world: World) -> Iterator[Send]:
    rows = list(world.playing(action.lifecycle))
    if action.kind == "names":
        # One that is not allowed yet may be by the time that it runs.
        for row in (row for row in rows if row.is_open or row.state in action.sources):
            kept = handles_for(action, row, world)[-1:] if action.holds else [None]
            for handle in (handle for handle in kept if handle is None or handle.current):
                count = VARIANTS if row.state in action.sources else 1
                yield from islice(variants(action, row, handle, world), count)
    elif action.kind != "picks" or rows:
        yield from islice(allowed_sends(action, None, world), VARIANTS)


def _named(send: Send, world: World) -> list[Row]:
    rows = [world.row(ref) for ref in send.rows]
    return rows + ([world.handle(send.handle).row] if send.handle else [])


def apart(send: Send, used: int) -> Send:
    """With fresh values above the number `used`."""
    numbered = enumerate(send.args, used + 1)
    args = tuple((name, Fresh(v.kind, number) if type(v) is Fresh else v) for number, (name, v) in numbered)
    return send._replace(args=args)
