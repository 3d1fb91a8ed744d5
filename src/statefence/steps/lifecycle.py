"""A spec tied to its table: how to read keys and states from logged rows, and how rows are related."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import Format

from statefence.postgres.catalog import Connection, Stored, quote
from statefence.postgres.changelog import Image
from statefence.postgres.oids import BOOL, INTEGER_TYPES, JSON_TYPES, TEXT, TIMESTAMP, TIMESTAMPTZ, VARCHAR
from statefence.suite import sql
from statefence.suite.spec import Child

Key = tuple[Any, ...]

_READERS: dict[int, Callable[[str], Any]] = {
    **dict.fromkeys(INTEGER_TYPES, int),
    **dict.fromkeys((TEXT, VARCHAR), str),
    **dict.fromkeys((TIMESTAMP, TIMESTAMPTZ), datetime.fromisoformat),
    BOOL: lambda text: text in ("True", "true", "t"),
}


@dataclass(frozen=True, eq=False)
class Link:
    """One `[[children]]` entry."""

    parent: "Lifecycle"
    child: "Lifecycle"
    via: tuple[str, ...]
    spec: Child
    index: int
    closed_by: str | None


class Lifecycle:
    """`marks` is the list of its table's marks, to which it adds those that it reads."""

    def __init__(self, conn: Connection, stored: Stored, marks: list[str]) -> None:
        self.stored = stored
        self.spec = spec = stored.spec
        self.name = spec.name
        self.table = table = stored.table
        self.key = stored.key
        self.terminal = frozenset(spec.terminal)
        self.parents: list[Link] = []
        self.children: list[Link] = []
        self.references: list[tuple[Lifecycle, tuple[str, ...]]] = []
        """Each lifecycle whose key its foreign keys hold, with their columns."""
        self.reads_other_rows = bool(spec.expression and sql.relations(f"select {stored.state}"))
        """Then its state can change while its own row does not."""
        if table.root is not None:
            raise spec.error(f"{table} is a partition. Name the partitioned table.", "table")
        if not table.owned:
            raise spec.error(f"{table} belongs to another role, so its changes cannot be logged.", "table")
        if not self.key:
            raise spec.error(f"{table} has no primary key. Name the columns that identify a row in 'key'.", "table")
        self.key_types = {name: table.columns[name].base_oid for name in self.key}
        self._values = Transformer(conn)
        self._readers = [self.reader(column) for column in self.key]
        self._sole_key = self.key[0] if self._readers in ([int], [str]) else None
        """A key of one column, which JSON gives as psycopg would."""
        self._names = {value: name for name, value in spec.states.items()}
        self._state_at = _mark(marks, stored.state)
        # In an image, JSON's null and SQL's look alike.
        implied = {column for columns in (*stored.set.values(), *stored.null.values()) for column in columns}
        self._null_at = {
            column: _mark(marks, f"{quote(column)} is null")
            for column in sorted(implied)
            if table.columns[column].base_oid in JSON_TYPES
        }

    def reader(self, column: str) -> Callable[[str], Any]:
        """Turns the text of one of `column`'s values into what psycopg would return."""
        oid = self.table.columns[column].base_oid
        load = self._values.get_loader(oid, Format.TEXT).load
        return _READERS.get(oid) or (lambda text: load(text.encode()))

    def key_from(self, values: Iterable[Any]) -> Key:
        return tuple(
            [
                value if value is None or type(value) is bytes else read(str(value))
                for read, value in zip(self._readers, values, strict=True)
            ]
        )

    def key_of(self, image: Image) -> Key:
        if self._sole_key:
            return (image[0][self._sole_key],)
        return self.key_from([image[0][column] for column in self.key])

    def key_in(self, fields: Mapping[str, Any], columns: Sequence[str]) -> Key | None:
        """The key that `columns` of someone else's `fields` hold, if they hold one."""
        try:
            if self._sole_key and len(columns) == 1 and type(value := fields[columns[0]]) is self._readers[0]:
                return (value,)
            return self.key_from([fields[column] for column in columns])
        except (KeyError, ValueError, psycopg.DataError):
            return None

    def state_of(self, image: Image) -> str:
        """The state's name. A value that is no state is given as SQL would write it."""
        value = image[self._state_at]
        return self._names.get(value) or ("NULL" if value is None else f"'{value}'")

    def is_null(self, image: Image, column: str) -> bool:
        return bool(image[self._null_at[column]]) if column in self._null_at else image[0][column] is None

    @property
    def key_sql(self) -> str:
        return f"json_build_array({', '.join(map(quote, self.key))})"

    def key_matches(self, first: int) -> str:
        """A SQL predicate that compares the key with the parameters from number `first` on."""
        columns = self.table.columns
        return " and ".join(
            f"{quote(name)} {'=' if columns[name].not_null else 'is not distinct from'} ${number}"
            for number, name in enumerate(self.key, first)
        )

    @cached_property
    def descendants(self) -> set["Lifecycle"]:
        """Ask only once every link has been made."""
        found: set[Lifecycle] = set()
        todo = [self]
        while todo:
            new = {link.child for link in todo.pop().children} - found
            found |= new
            todo += new
        return found


def _mark(marks: list[str], expression: str) -> int:
    if expression not in marks:
        marks.append(expression)
    return marks.index(expression) + 1
