"""The progress rule: once faults stop, every open row can still reach a terminal state."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeVar

from statefence.postgres.oids import TIME_TYPES
from statefence.steps.action import Action
from statefence.steps.attempt import Attempt, Record
from statefence.steps.effect import Move
from statefence.steps.executor import Executor
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.options import allowed_sends
from statefence.steps.step import Send
from statefence.steps.world import Row
from statefence.suite.findings import Finding

T = TypeVar("T")
ROUNDS = 25
HELPINGS = 10
"""How many rows, such as votes, another may be waiting for."""
STEPS, STEPS_PER_EVENT = 300, 12


class _Over(Exception):
    """Every row has ended, a rule has broken, or the budget is spent."""


class Recovery:
    """Tries the events that lead on; then others on the same rows, then passing time, then any event at all."""

    def __init__(self, executor: Executor, record: Record) -> None:
        self._executor, self._record, self._world = executor, record, executor.world
        self._actions = [action for action in executor.system.actions.values() if not action.operator]
        self._of: dict[Lifecycle | None, list[Action]] = {}
        for action in self._actions:
            self._of.setdefault(action.lifecycle, []).append(action)
        self._distances = cache(self._find_distances)
        rows = [row for rows in self._world.in_play.values() for row in rows if row.is_open]
        # The holders of earlier handles are taken to have died, unless nothing in the graph could replace them.
        self._lost = {handle.ref for row in rows if self._ends_without_its_handles(row) for handle in row.handles}
        age = {ref: number for number, ref in enumerate(self._world.born)}
        self._targets = sorted(filter(self._must_end, rows), key=lambda row: -age.get(row.ref, -1))
        self._family = {kin for row in self._targets for kin in (row.lifecycle, *row.lifecycle.descendants)}
        self._limit = executor.steps + STEPS + STEPS_PER_EVENT * len(self._actions)
        self._refused: set[Send] = set()
        self._seen: set[object] = set()
        self._fed: set[tuple[Row, str]] = set()
        self._headway = False

    def run(self) -> None:
        try:
            self._try_everything()
        except _Over:
            if not self._record.findings:
                self._record.unfinished = self._open()

    def _try_everything(self) -> None:
        self._forward()
        idle = 0
        for number in range(ROUNDS):
            edges, self._headway = {row: row.edges for row in self._open()}, False
            near = [action for kin in self._of if kin in self._family for action in self._of[kin]]
            self._sideways(action for action in near if action.kind != "creates")
            self._executor.pass_time(self._record)
            self._refused.clear()
            self._forward()
            self._sideways(action for action in near if action.kind != "creates")
            if number or not self._headway:
                self._sideways(action for action in self._actions if action.kind != "creates" or number in (0, 1, 2))
            if not self._headway:
                for row in self._open():
                    self._feed(row)
            idle = 0 if self._headway else idle + 1
            if idle == 2:
                self._record.unfinished = [row for row in self._open() if row.edges != edges.get(row)]
                self._executor.file(self._record, (_stuck(row) for row in self._open() if row.edges == edges.get(row)))
                return
        raise _Over

    def _feed(self, row: Row) -> None:
        """A row may be waiting for others that refer to it: a payment, or a quorum of votes."""
        if (row, row.state) in self._fed:
            return
        self._fed.add((row, row.state))
        for action in (action for action in self._actions if row.lifecycle in action.row_args.values()):
            self._family |= {action.lifecycle} if action.lifecycle else set()
            self._limit += STEPS_PER_EVENT * HELPINGS
            # New rows are first left as they are, and then taken to their ends.
            for turn in range(2 * HELPINGS):
                sends = list(allowed_sends(action, None, self._world, about=row)) if row.is_open else []
                if not next(self._send(_rotated(sends, turn)), None):
                    break
                self._forward(others=turn >= HELPINGS - 1)
        self._headway |= not row.is_open

    def _forward(self, *, others: bool = True) -> None:
        while self._step_forward(others=others):
            pass

    def _step_forward(self, *, others: bool) -> bool:
        if not self._open():
            raise _Over
        kin = [
            r for each in self._of if others and each in self._family for r in self._world.playing(each) if r.is_open
        ]
        for row in dict.fromkeys([*self._open(), *kin]):
            distance = self._distances(row.lifecycle)
            here, far = distance.get(row.state, 0), len(distance)
            actions = [a for a in self._of.get(row.lifecycle, ()) if row.state in a.sources and a.targets]
            # Rows take turns in how they end, in case another is waiting for one particular end.
            for action in sorted(
                _rotated(actions, row.ref.number - 1),
                key=lambda action: max(distance.get(to, far) for to in action.targets),
            ):
                if min(distance.get(to, far) for to in action.targets) < here:
                    for attempt in self._send(
                        _rotated([*allowed_sends(action, [row], self._world)], row.ref.number - 1)
                    ):
                        if any(_is_nearer(move, distance) for move in attempt.own):
                            return True
        return False

    def _sideways(self, actions: Iterable[Action]) -> None:
        for action in list(actions):
            for _ in self._send(allowed_sends(action, None, self._world)):
                self._forward()

    def _send(self, sends: Iterable[Send]) -> Iterator[Attempt]:
        """Sends each, and yields those that changed something."""
        for send in sends:
            if send in self._refused or send.handle in self._lost:
                continue
            attempt = self._executor.send(send, self._record)
            if self._record.findings or self._executor.steps > self._limit:
                raise _Over
            if not attempt.changed:
                self._refused.add(send)
                continue
            self._refused.clear()
            self._note_headway(attempt)
            yield attempt

    def _note_headway(self, attempt: Attempt) -> None:
        """Anything new on or near the rows that must end counts, and elsewhere a row's first visit to a state."""
        news: set[object] = {(move.row, move.after) for move in attempt.effect.moves.values()}
        action, tables = attempt.action, self._executor.system.catalog.tables
        if (action.lifecycle in self._family or action.kind == "rowless") and action.kind != "creates":
            for change in attempt.effect.changes:
                if change.table in attempt.wrote:
                    columns = tables[change.table].columns
                    values = (change.new or change.old or [{}])[0].items()
                    news.add(repr([v for name, v in values if columns[name].base_oid not in TIME_TYPES]))
        self._headway |= not news <= self._seen
        self._seen |= news

    def _open(self) -> list[Row]:
        return [row for row in self._targets if row.is_open and self._must_end(row)]

    def _must_end(self, row: Row) -> bool:
        return row.state in self._distances(row.lifecycle)

    def _ends_without_its_handles(self, row: Row) -> bool:
        todo = [(row.state, frozenset[str]())]
        lifecycle, seen = row.lifecycle, set(todo)
        while todo:
            state, held = todo.pop()
            if state in lifecycle.terminal:
                return True
            for action in self._of.get(lifecycle, ()):
                lacks = action.holds and action.holds[0] is lifecycle and action.holds[1] not in held
                if state in action.sources and not lacks:
                    after = held | {action.grants} if action.grants else held
                    new = {(to, after) for to in action.targets or [state]} - seen
                    seen |= new
                    todo += new
        return False

    def _find_distances(self, lifecycle: Lifecycle) -> dict[str, int]:
        distance = dict.fromkeys(lifecycle.terminal, 0)
        for steps in range(1, len(lifecycle.spec.states)):
            onward = [action for action in self._of.get(lifecycle, ()) if not action.targets.isdisjoint(distance)]
            distance = {state: steps for action in onward for state in action.sources} | distance
        return distance


def _rotated(items: list[T], by: int) -> list[T]:
    return items and items[by % len(items) :] + items[: by % len(items)]


def _is_nearer(move: Move, distance: dict[str, int]) -> bool:
    return distance.get(move.after, len(distance)) < distance.get(move.start, 0)


def _stuck(row: Row) -> Finding:
    return Finding(
        rule="walk/stuck",
        lifecycle=row.lifecycle.name,
        state=row.state,
        place=row.lifecycle.spec.place("states"),
        message=f"{row} stays {row.state} for ever: no event but an operator's moves it, however much time passes.",
        mend="Add or mend the event that takes such a row on, such as a reaper, a retry or an expiry.",
    )
