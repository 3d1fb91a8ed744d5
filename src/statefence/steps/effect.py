"""Turns logged changes into what they did to each row, and brings the world up to date."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from statefence.postgres.changelog import Change, Image
from statefence.steps.lifecycle import Key, Lifecycle
from statefence.steps.world import DELETED, Row, World

Pair = tuple[Image | None, Image | None]


@dataclass(slots=True, eq=False)
class Move:
    """What one event did to one row."""

    row: Row
    before: str | None
    """None for a new row."""
    start: str
    """`before`, or the state in which a new row was inserted."""
    after: str
    edges: list[tuple[str, str]]
    changed: bool
    """Whether any column differs in the end."""
    duplicate: bool = False
    """It was inserted under the key of a row that still exists."""
    position: int = 0
    """Where in the log the transaction that last changed it ended."""

    def __str__(self) -> str:
        path = " -> ".join([self.start, *(new for _, new in self.edges)])
        return path if self.before else f"-> {path}"


@dataclass(slots=True)
class Effect:
    changes: list[Change] = field(default_factory=list)
    moves: dict[Row, Move] = field(default_factory=dict)

    def written(self) -> set[int]:
        """Tables whose rows differ in the end. An update to the same values, or a write taken back, is no change."""
        if len(self.changes) == 1:
            change = self.changes[0]
            return {change.table} if change.old != change.new else set()
        balance: dict[tuple[int, str], int] = {}
        for change in self.changes:
            for image, sign in ((change.old, -1), (change.new, 1)):
                if image is not None:
                    row = (change.table, repr(image))
                    balance[row] = balance.get(row, 0) + sign
        return {table for (table, _), count in balance.items() if count}

    def extend(self, later: "Effect") -> None:
        self.changes += later.changes
        for move in later.moves.values():
            self.add(move)

    def add(self, move: Move) -> None:
        if (first := self.moves.get(move.row)) is not None:
            edges = first.edges + move.edges
            if move.before is None:
                # It was deleted by one transaction and inserted again by the next.
                edges.append((first.after, move.start))
            changed, duplicate = first.changed or move.changed, first.duplicate or move.duplicate
            move = Move(move.row, first.before, first.start, move.after, edges, changed, duplicate, move.position)
        self.moves[move.row] = move


def changed_columns(changes: Iterable[Change]) -> set[tuple[int, str]]:
    """Each with its table."""
    return {
        (change.table, column)
        for change in changes
        for column, value in (change.new or change.old or [{}])[0].items()
        if not (change.old and change.new and change.old[0][column] == value)
    }


def transactions(changes: Sequence[Change]) -> list[list[Change]]:
    """`changes` by transaction, in the order in which those made their last change."""
    if changes[0].transaction == changes[-1].transaction and len(changes) < 3:
        return [list(changes)]
    grouped: dict[int, list[Change]] = {}
    for change in changes:
        grouped.setdefault(change.transaction, []).append(change)
    return sorted(grouped.values(), key=lambda group: group[-1].position)


def absorb(world: World, on_table: Mapping[int, Sequence[Lifecycle]], changes: list[Change]) -> Effect:
    effect = Effect(changes)
    for transaction in transactions(changes) if changes else ():
        by_row: dict[tuple[Lifecycle, Key], list[Pair]] = {}
        for change in transaction:
            for lifecycle in on_table.get(change.table, ()):
                key = lifecycle.key_of(change.new or change.old or [])
                if change.old and change.new and (old_key := lifecycle.key_of(change.old)) != key:
                    by_row[lifecycle, key] = by_row.pop((lifecycle, old_key), [])
                    if row := world.find(lifecycle, old_key):
                        world.rekey(row, key)
                by_row.setdefault((lifecycle, key), []).append((change.old, change.new))
        for (lifecycle, key), pairs in by_row.items():
            effect.add(_move(world, lifecycle, key, pairs, transaction[-1].position))
    return effect


def restate(world: World, effect: Effect, lifecycle: Lifecycle, images: Iterable[Image]) -> None:
    """Takes the states of a lifecycle whose expression reads other rows from a fresh look at its table."""
    for image in images:
        row, state = world.find(lifecycle, lifecycle.key_of(image)), lifecycle.state_of(image)
        if row is not None and (row.state != state or row in effect.moves):
            world.touch(row)
            before = effect.moves[row].before if row in effect.moves else row.state
            edges = [(before, state)] if before not in (None, state) and before is not None else []
            effect.moves[row] = Move(row, before, before or state, state, edges, changed=True)
            row.state, row.image = state, image


def _move(world: World, lifecycle: Lifecycle, key: Key, pairs: list[Pair], position: int) -> Move:
    row = world.find(lifecycle, key)
    existed = row is not None and row.exists
    chain = _chain(pairs, existed) if len(pairs) > 1 else pairs
    first, last = chain[0][0], chain[-1][1]
    # Leaving out the gaps merges a delete and an insert of one key.
    images = [] if first is None else [first]
    for _, new in chain:
        if new is not None:
            images.append(new)
    states = list(map(lifecycle.state_of, images))
    if row is None:
        row = world.add(lifecycle, images[0])
    elif first is None:
        for handle in row.handles:
            handle.current = False
    elif lifecycle.reads_other_rows:
        states[0] = row.state
    if last is None:
        states.append(lifecycle.spec.gone or DELETED)
    edges = [edge for edge in pairwise(states) if edge[0] != edge[1]]
    world.touch(row)
    row.state, row.image, row.exists = states[-1], images[-1], last is not None
    row.edges += len(edges)
    before = None if first is None else states[0]
    return Move(row, before, states[0], states[-1], edges, first != last, existed and first is None, position)


def _chain(pairs: list[Pair], existed: bool) -> list[Pair]:
    """Orders the changes of one row so that each starts where the last ended. Nested triggers log out of order."""
    news = [new for _, new in pairs]
    starts = [old for old, _ in pairs if old is not None and old not in news]
    current = starts[0] if starts else (pairs[0][0] if existed else None)
    chain, rest = [], list(pairs)
    while rest:
        chain.append(rest.pop(next((index for index, pair in enumerate(rest) if pair[0] == current), 0)))
        current = chain[-1][1]
    return chain
