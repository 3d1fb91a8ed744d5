"""The shortest known way to each kind of situation. Later walks, the table and races all start from these."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from statefence.postgres.channel import BOOL
from statefence.steps.attempt import Attempt
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.step import Fresh, Ref, Send, Step
from statefence.steps.world import Row, World

MAX_STEPS = 60
SMALL = 12
"""Numbers up to this are taken for counters, each value of which is a situation of its own."""

Feature = tuple[Hashable, ...]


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
        self, attempt: Attempt, steps: Sequence[Step], world: World, focus: Collection[str], made: dict[Row, Send]
    ) -> list[Row]:
        """`steps` end with `attempt`, and `made` has the step that created each row. Returns the rows in new shapes."""
        new = []
        for feature, row in _features(attempt, world, focus, made) if len(steps) <= MAX_STEPS else ():
            if self.offer(feature, steps, row) and row and row not in new and feature[0] in ("shape", "count", "depth"):
                new.append(row)
        return new

    def joined(self, other: "Corpus") -> "Corpus":
        shorter = {
            f: way for f, way in other.ways.items() if f not in self.ways or len(way.steps) < len(self.ways[f].steps)
        }
        return Corpus(self.ways | shorter)

    def offer(self, feature: Feature, steps: Sequence[Step], row: Row | None) -> bool:
        known = self.ways.get(feature)
        if known is None or len(steps) < len(known.steps):
            self.ways[feature] = Way(tuple(steps), row.ref if row else None, row.state if row else None)
        return known is None


def situation(row: Row) -> Feature:
    handles = sorted({(handle.ref.kind, handle.current) for handle in row.handles})
    return "state", row.lifecycle.name, row.state, *handles


def literals(send: Send) -> Feature:
    return tuple(value for _, value in send.args if type(value) not in (Ref, Fresh))


def _features(
    attempt: Attempt, world: World, focus: Collection[str], made: dict[Row, Send]
) -> Iterator[tuple[Feature, Row | None]]:
    action, name = attempt.action, attempt.action.spec.name
    rows = [*attempt.effect.moves, *(handle.row for handle in (*attempt.granted, *attempt.superseded))]
    for row in rows:
        lifecycle = row.lifecycle
        if lifecycle.name in focus:
            yield situation(row), row
            for edge in attempt.effect.moves[row].edges if row in attempt.effect.moves else ():
                yield ("edge", lifecycle.name, *edge), row
            flags, counters = _telling_columns(lifecycle)
            values = row.values
            yield ("shape", lifecycle.name, row.state, *[_flag(values[column]) for column in flags]), row
            yield ("depth", lifecycle.name, min(row.edges // 3, 6)), row
            for column in counters:
                if type(values[column]) is int and 0 <= values[column] <= SMALL:
                    yield ("count", lifecycle.name, column, values[column], row.state), row
        for link in lifecycle.parents:
            if (lifecycle.name in focus or link.parent.name in focus) and (parent := world.parent(row, link)):
                yield ("family", link.parent.name, parent.state, lifecycle.name, row.state), parent
    if name not in focus or not attempt.own:
        # What happens around a row can decide what its own events do.
        around = (action.name, literals(attempt.send), attempt.own[0].after if attempt.own else None)
        for lifecycle, others in world.in_play.items():
            if lifecycle.name in focus and others and others[0].is_open:
                yield ("around", lifecycle.name, others[0].state, *around), others[0]
    if name not in focus or not attempt.applied:
        return
    move = attempt.own[0] if attempt.own else None
    own, state = (move.row, move.before) if move else (attempt.row, attempt.situation.state)
    company = frozenset((m.row.lifecycle.name, m.before, m.after) for m in attempt.effect.moves.values() if m.edges)
    yield ("event", name, action.short, state, own and own.state, company, literals(attempt.send)), own
    for other in world.in_play[own.lifecycle] if own else ():
        if other is not own and own and other.state in (action.sources or action.targets):
            origin = literals(made[own]) if own in made and other in made and made[own] == made[other] else None
            yield ("twins", name, action.short, state, origin, literals(attempt.send)), own


def _flag(value: object) -> object:
    return value if value is None or type(value) is bool else ""


@lru_cache(maxsize=256)
def _telling_columns(lifecycle: Lifecycle) -> tuple[list[str], list[str]]:
    """Those that may be NULL or are booleans, and those that may count something."""
    table = lifecycle.table
    keys = {*lifecycle.key, *(column for key in table.foreign_keys for column in key.columns)}
    flags = [column.name for column in table.columns.values() if not column.not_null or column.base_oid == BOOL]
    return flags, [name for name in table.columns if name not in keys and not name.endswith("_id")]
