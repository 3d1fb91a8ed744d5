"""The shortest known way to each kind of situation. Later walks, the table and races all start from these."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from typing import Any

from statefence.postgres.oids import BOOL
from statefence.steps.attempt import Attempt
from statefence.steps.effect import Move
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.step import Fresh, Ref, Send, Step
from statefence.steps.world import Row, World

MAX_STEPS = 60
SMALL = 8
"""Numbers up to this are taken for counters, each value of which is a situation of its own."""

Feature = tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Way:
    steps: tuple[Step, ...]
    row: Ref | None
    """The row that is then in the situation."""
    state: str | None = None


@dataclass
class Corpus:
    """A feature's first item is its kind, and its second the lifecycle.

    `state`: a row in a state, with the handles on it. `event`: the last step applies, from a state. `twins`: it does
    while another row is in that state too. Other kinds only mark that a walk got somewhere new.
    """

    ways: dict[Feature, Way] = field(default_factory=dict)

    def of(self, kind: str, lifecycle: str, *, parts: int | None = None) -> dict[Feature, Way]:
        """With `parts`, features that share so many items count as one, which has the shortest of their ways."""
        found: dict[Feature, Way] = {}
        for feature, way in self.ways.items():
            known = found.get(feature[:parts])
            if feature[:2] == (kind, lifecycle) and (known is None or len(way.steps) < len(known.steps)):
                found[feature[:parts]] = way
        return found

    def note(
        self, attempt: Attempt, steps: Sequence[Step], world: World, focus: Collection[str], made: dict[Row, Feature]
    ) -> list[Row]:
        """`steps` end with `attempt`, and `made` has each row's first arguments. Returns the rows in new shapes."""
        new, ways, length = [], self.ways, len(steps)
        for feature, row in _features(attempt, world, focus, made) if length <= MAX_STEPS else ():
            if (known := ways.get(feature)) is None or length < len(known.steps):
                self.offer(feature, steps, row)
                if known is None and row and row not in new and feature[0] in ("shape", "count", "depth"):
                    new.append(row)
        return new

    def joined(self, other: "Corpus") -> "Corpus":
        shorter = {
            f: way for f, way in other.ways.items() if f not in self.ways or len(way.steps) < len(self.ways[f].steps)
        }
        return Corpus(self.ways | shorter)

    def offer(self, feature: Feature, steps: Sequence[Step], row: Row | None) -> None:
        known = self.ways.get(feature)
        if known is None or len(steps) < len(known.steps):
            self.ways[feature] = Way(tuple(steps), row.ref if row else None, row.state if row else None)


def situation(row: Row) -> Feature:
    handles = row.handles and sorted({(handle.ref.kind, handle.current) for handle in row.handles})
    return "state", row.lifecycle.name, row.state, *handles


def literals(send: Send) -> Feature:
    return send.args and tuple([value for _, value in send.args if type(value) not in (Ref, Fresh)])


def _features(
    attempt: Attempt, world: World, focus: Collection[str], made: dict[Row, Feature]
) -> Iterator[tuple[Feature, Row | None]]:
    action, name, moves = attempt.action, attempt.action.spec.name, attempt.effect.moves
    handles = attempt.granted + attempt.superseded
    for row in dict.fromkeys([*moves, *[handle.row for handle in handles]]) if handles else moves:
        lifecycle, move = row.lifecycle, moves.get(row)
        if lifecycle.name in focus:
            yield from zip(_own_features(row, move, made.get(row)), repeat(row))
        if move and (lifecycle.references or lifecycle.parents) and (move.edges or move.before is None):
            for parent in dict.fromkeys([*world.referred(row), *world.ancestors(row)]):
                if lifecycle.name in focus or parent.lifecycle.name in focus:
                    kin = ("family", parent.lifecycle.name, parent.state, lifecycle.name, row.state)
                    yield (*kin, made.get(parent) if parent.lifecycle.name in focus else None), parent
    for handle in attempt.superseded:
        # Each event that supersedes a handle has its own way of failing to.
        if handle.row.lifecycle.name in focus:
            yield ("state", handle.row.lifecycle.name, handle.row.state, "superseded by", action.name), handle.row
    if name not in focus or not attempt.own:
        # What happens around a row can decide what its own events do.
        around = (action.name, literals(attempt.send), attempt.own[0].after if attempt.own else None)
        for lifecycle, others in world.in_play.items():
            if others and lifecycle.name in focus and others[0].is_open:
                yield ("around", others[0].lifecycle.name, others[0].state, *around), others[0]
    if name not in focus or not attempt.applied:
        return
    move = attempt.own[0] if attempt.own else None
    own, state = (move.row, move.before) if move else (attempt.row, attempt.situation.state)
    company = frozenset(
        [*attempt.wrote, *[(m.row.lifecycle.name, m.before, m.after) for m in moves.values() if m.edges]]
    )
    # Rows that were created with different arguments may run different code.
    origin, given = made.get(own) if own else None, literals(attempt.send)
    yield ("event", name, action.short, state, own and own.state, company, origin, given), own
    for other in world.in_play[own.lifecycle] if own else ():
        if other is not own and (other.is_open or other.state in action.sources):
            alike = made.get(other) == origin
            yield ("twins", name, action.short, state, other.state, alike, alike and origin, given), own


def _own_features(row: Row, move: Move | None, origin: Feature | None) -> Iterator[Feature]:
    name, values = row.lifecycle.name, row.values
    yield situation(row)
    if move is None:
        return
    for old, new in move.edges:
        yield "edge", name, old, new
    flags, counters = _telling_columns(row.lifecycle)
    yield "shape", name, row.state, *[_flag(values[column]) for column in flags]
    yield "depth", name, min(row.edges // 3, 6)
    for column in counters if row.is_open else ():
        value = values[column]
        if type(value) is int and 0 <= value <= SMALL and value != row.first[0][column]:
            yield "count", name, column, value, row.state, origin


def _flag(value: object) -> object:
    return value if value is None or type(value) is bool else ""


@lru_cache(maxsize=256)
def _telling_columns(lifecycle: Lifecycle) -> tuple[list[str], list[str]]:
    """Those that may be NULL or are booleans, and those that may count something."""
    table = lifecycle.table
    keys = {*lifecycle.key, *(column for key in table.foreign_keys for column in key.columns)}
    flags = [column.name for column in table.columns.values() if not column.not_null or column.base_oid == BOOL]
    return flags, [name for name in table.columns if name not in keys and not name.endswith("_id")]
