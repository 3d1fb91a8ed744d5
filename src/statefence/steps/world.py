"""The rows and handles that a list of steps has come to know, under their logical names."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from statefence.postgres.changelog import Image
from statefence.steps.drivers.parameters import Parameters
from statefence.steps.lifecycle import Key, Lifecycle, Link
from statefence.steps.step import Ref, Send, Unrunnable

DELETED = "(deleted)"
"""The state of a deleted row whose spec has no `gone`."""
SEED_ROWS_IN_PLAY = 6
"""Per state. Other starting rows come into play when an event changes them."""


@dataclass(eq=False, slots=True)
class Row:
    lifecycle: Lifecycle
    ref: Ref
    key: Key
    state: str
    image: Image
    """As it is now, or as it was when it was deleted."""
    first: Image
    """As it was when it was first seen."""
    exists: bool = True
    handles: list["Handle"] = field(default_factory=list)
    edges: int = 0
    """How many it has taken."""

    def __str__(self) -> str:
        return str(self.ref)

    __repr__ = __str__

    @property
    def values(self) -> dict[str, Any]:
        """Its columns, as JSON values."""
        values: dict[str, Any] = self.image[0]
        return values

    @property
    def is_open(self) -> bool:
        return self.exists and self.state not in self.lifecycle.terminal


@dataclass(eq=False, slots=True)
class Handle:
    ref: Ref
    row: Row
    fields: Parameters
    clocked: tuple[str, ...]
    """Fields that were read from a clock column, and so move when time passes."""
    current: bool = True

    def __str__(self) -> str:
        return str(self.ref)

    __repr__ = __str__


@dataclass(frozen=True)
class Memento:
    """A world at one moment."""

    rows: list[tuple[Row, Row]]
    """Each row that has been touched, with a copy of it."""
    handles: list[tuple[Handle, Parameters, bool]]
    born: tuple[Ref, ...]
    fresh: int


class World:
    def __init__(self, seeds: Mapping[Lifecycle, Iterable[Image]]) -> None:
        self._all: dict[str, list[Row]] = {lifecycle.name: [] for lifecycle in seeds}
        self._by_key: dict[tuple[Lifecycle, Key], Row] = {}
        self._first: dict[Lifecycle, list[Row]] = {lifecycle: [] for lifecycle in seeds}
        self._undo: dict[Row, tuple[Key, str, Image] | None] = {}
        self.in_play: dict[Lifecycle, list[Row]] = {lifecycle: [] for lifecycle in seeds}
        """The rows that steps are drawn from, in order of creation."""
        self.handles: dict[str, list[Handle]] = {}
        self.born: list[Ref] = []
        """Every row and handle that steps have made, in order."""
        self.fresh = 0
        """The highest number of a fresh value so far."""
        for lifecycle, images in seeds.items():
            rows = [self.add(lifecycle, image) for image in images]
            for state in lifecycle.spec.states:
                self._first[lifecycle] += [row for row in rows if row.state == state][:SEED_ROWS_IN_PLAY]
        self._undo = {row: (row.key, row.state, row.image) for row in self._undo}
        self.reset()

    def reset(self) -> None:
        for row in self._undo:
            self._by_key.pop((row.lifecycle, row.key), None)
        for row, start in self._undo.items():
            if start is None:
                self._all[row.ref.kind].pop()
            else:
                row.key, row.state, row.image = start
                row.exists, row.handles, row.edges = True, [], 0
                self._by_key[row.lifecycle, row.key] = row
        for lifecycle in {row.lifecycle for row in self._undo}:
            self.in_play[lifecycle] = list(self._first[lifecycle])
        self._undo, self.handles, self.born, self.fresh = {}, {}, [], 0

    def save(self) -> Memento:
        rows = [(row, replace(row)) for row in self._undo]
        handles = [(handle, handle.fields, handle.current) for named in self.handles.values() for handle in named]
        return Memento(
            rows, sorted(handles, key=lambda saved: self.born.index(saved[0].ref)), (*self.born,), self.fresh
        )

    def restore(self, memento: Memento) -> None:
        self.reset()
        for row, saved in memento.rows:
            if row.ref.number > len(self._all[row.ref.kind]):
                self._enter(row)
            self.rekey(row, saved.key)
            row.state, row.image, row.exists, row.edges = saved.state, saved.image, saved.exists, saved.edges
            row.handles = []
        for handle, fields, current in memento.handles:
            handle.fields, handle.current = fields, current
            handle.row.handles.append(handle)
            self.handles.setdefault(handle.ref.kind, []).append(handle)
        self.born, self.fresh = list(memento.born), memento.fresh

    def rows(self, lifecycle: Lifecycle) -> list[Row]:
        return self._all[lifecycle.name]

    def playing(self, lifecycle: Lifecycle | None) -> list[Row]:
        return self.in_play[lifecycle] if lifecycle else []

    def referred(self, row: Row) -> list[Row]:
        """The rows that its foreign keys point at."""
        found = (self.find(other, other.key_in(row.values, columns)) for other, columns in row.lifecycle.references)
        return [other for other in found if other]

    def next_row(self, kind: str) -> Ref:
        return Ref(kind, len(self._all[kind]) + 1)

    def awaits(self, send: Send) -> Ref | None:
        """A row that `send` names, and that is yet to be made."""
        return next((ref for ref in send.rows if ref.kind in self._all and ref.number > len(self._all[ref.kind])), None)

    def add(self, lifecycle: Lifecycle, image: Image) -> Row:
        ref = self.next_row(lifecycle.name)
        row = Row(lifecycle, ref, lifecycle.key_of(image), lifecycle.state_of(image), image, image)
        self._enter(row)
        self._by_key[lifecycle, row.key] = row
        self.born.append(ref)
        return row

    def _enter(self, row: Row) -> None:
        self._all[row.ref.kind].append(row)
        self.in_play[row.lifecycle].append(row)
        self._undo[row] = None

    def touch(self, row: Row) -> None:
        """Call before changing `row`."""
        if row not in self._undo:
            self._undo[row] = (row.key, row.state, row.image)
            if row not in self._first[row.lifecycle]:
                self.in_play[row.lifecycle].append(row)

    def rekey(self, row: Row, key: Key) -> None:
        self.touch(row)
        if self._by_key.get((row.lifecycle, row.key)) is row:
            del self._by_key[row.lifecycle, row.key]
        row.key = key
        self._by_key[row.lifecycle, key] = row

    def grant(self, name: str, row: Row, fields: Parameters, clocked: tuple[str, ...]) -> Handle:
        self.touch(row)
        handles = self.handles.setdefault(name, [])
        handle = Handle(Ref(name, len(handles) + 1), row, fields, clocked)
        handles.append(handle)
        row.handles.append(handle)
        self.born.append(handle.ref)
        return handle

    def find(self, lifecycle: Lifecycle, key: Key | None) -> Row | None:
        return None if key is None else self._by_key.get((lifecycle, key))

    def parent(self, row: Row, link: Link) -> Row | None:
        return self.find(link.parent, link.parent.key_in(row.values, link.via))

    def ancestors(self, row: Row) -> Iterator[Row]:
        seen, todo = {row}, [row]
        while todo:
            child = todo.pop()
            for link in child.lifecycle.parents:
                if (parent := self.parent(child, link)) and parent not in seen:
                    seen.add(parent)
                    todo.append(parent)
                    yield parent

    def row(self, ref: Ref) -> Row:
        rows = self._all.get(ref.kind, ())
        if not 1 <= ref.number <= len(rows):
            raise Unrunnable(f"{ref} does not exist at this point")
        return rows[ref.number - 1]

    def handle(self, ref: Ref) -> Handle:
        handles = self.handles.get(ref.kind, ())
        if not 1 <= ref.number <= len(handles):
            raise Unrunnable(f"{ref} has not been granted at this point")
        return handles[ref.number - 1]
