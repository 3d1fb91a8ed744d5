"""The parameters that an event's driver and `when` may use."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import psycopg

from statefence.postgres.catalog import Connection
from statefence.postgres.channel import Channel, Query, Request, describe
from statefence.postgres.oids import BOOL, INT4, INT8, NUMERIC, UNKNOWN
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.sql import Statement

_USERS = "not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)"
_NAMES = {
    "42883": "select proname::text from pg_proc",
    "42P01": f"select relname::text from pg_class where relkind in ('r', 'p', 'v', 'm') and relnamespace {_USERS}",
    "42703": f"select attname::text from pg_attribute join pg_class c on c.oid = attrelid where relnamespace {_USERS}",
}


class Parameters(dict[str, Any]):
    """Values by name. `source` is the object that a handle was made from, whose attributes are fields too."""

    source: Any = None

    def __missing__(self, name: str) -> Any:
        if self.source is None or not hasattr(self.source, name):
            raise KeyError(name)
        return getattr(self.source, name)

    def plus(self, more: Mapping[str, Any]) -> "Parameters":
        joined = Parameters({**self, **more})
        joined.source = self.source
        return joined

    def need(self, name: str, place: Place) -> Any:
        try:
            return self[name]
        except KeyError:
            raise unknown_parameter(name, self, place) from None


@dataclass(frozen=True)
class Signature:
    """The names and types of an event's parameters, as far as they are known before it runs."""

    types: Mapping[str, int]
    complete: bool
    """False where a handle comes from code, whose fields show only when it is granted."""

    def plus(self, more: Mapping[str, int]) -> "Signature":
        return replace(self, types={**self.types, **more})

    def check(self, names: Iterable[str], place: Place) -> None:
        for name in names:
            if self.complete and name not in self.types:
                raise unknown_parameter(name, self.types, place)


@dataclass(frozen=True)
class Bound:
    """A statement that the server has accepted."""

    query: Query
    parameters: tuple[str, ...]
    columns: Mapping[str, int]
    place: Place

    def request(self, channel: Channel, parameters: Parameters, key: Sequence[Any] = ()) -> Request:
        try:
            values = [*map(parameters.__getitem__, self.parameters), *key]
        except KeyError as error:
            raise unknown_parameter(error.args[0], parameters, self.place) from None
        return self.query, list(map(channel.dump, values, self.query.types))


def bind(conn: Connection, statement: Statement, signature: Signature, place: Place, key: int = 0) -> Bound:
    """Checks `statement`, which ends in `key` further, numbered parameters."""
    signature.check(statement.parameters, place)
    types = [signature.types.get(name, UNKNOWN) for name in statement.parameters] + [UNKNOWN] * key
    try:
        description = describe(conn, statement.text, types)
    except psycopg.Error as error:
        raise SuiteError(place, f"PostgreSQL does not accept this SQL: {error}.{_nearest(conn, error)}") from None
    return Bound(description.query, statement.parameters, description.columns, place)


def type_of(values: Iterable[Any]) -> int:
    """The type that `values` would have as SQL literals."""
    given = [value for value in values if value is not None]
    kinds = set(map(type, given))
    if kinds == {int}:
        return INT4 if max(map(abs, given)) < 2**31 else INT8
    return BOOL if kinds == {bool} else NUMERIC if kinds and kinds <= {int, float} else UNKNOWN


def unknown_parameter(name: str, known: Iterable[str], place: Place) -> SuiteError:
    problem = unknown("parameter", name, known)
    return SuiteError(place, f"{problem} Parameters are the row's key columns, the handle's fields and 'args'.")


def _nearest(conn: Connection, error: psycopg.Error) -> str:
    """The server offers a near name only for columns."""
    if error.sqlstate not in _NAMES or not (name := re.search(r'function ([\w.]+)\(|"([^"]+)"', str(error))):
        return ""
    missing = (name[1] or name[2]).rpartition(".")[2]
    names = [found for (found,) in conn.execute(_NAMES[error.sqlstate])]
    nearest = [] if missing in names or "Perhaps" in str(error) else get_close_matches(missing, names, n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
