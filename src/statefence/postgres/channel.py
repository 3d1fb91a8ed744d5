"""A connection that sends prepared statements in batches, one round trip each, straight through libpq."""

import json
import select
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq.abc import PGresult

from statefence.postgres import vigil
from statefence.postgres.catalog import Connection
from statefence.postgres.oids import JSON_TYPES, TEXT, UNKNOWN

_FAILED = frozenset({pq.ExecStatus.FATAL_ERROR.value, pq.ExecStatus.PIPELINE_ABORTED.value})
_SYNC, _BAD = pq.ExecStatus.PIPELINE_SYNC.value, pq.ConnStatus.BAD.value
_numbers = count(1)


class Query:
    """A statement that each channel prepares once. `types` are the oids of its parameters."""

    __slots__ = ("name", "text", "types")

    def __init__(self, text: str, types: Sequence[int] = ()) -> None:
        self.name = b"statefence_%d" % next(_numbers)
        self.text = text
        self.types = tuple(types)


Request = tuple[Query, Sequence[bytes | None] | None]
BEGIN: Request = (Query("begin"), None)
COMMIT: Request = (Query("commit"), None)
CHECK_NOW: Request = (Query("set constraints all immediate"), None)
ROLLBACK: Request = (Query("rollback"), None)


@dataclass(frozen=True)
class Description:
    query: Query
    columns: dict[str, int]
    """The name and type of each column that it returns."""


class Channel:
    """Owns `conn` and keeps it in pipeline mode, so psycopg's own methods no longer work on it."""

    def __init__(self, conn: Connection) -> None:
        conn.execute("set client_encoding = 'UTF8'; set datestyle = 'ISO'; set intervalstyle = 'postgres'")
        # On a few rows, planning each execution afresh costs more than running it.
        conn.execute("set plan_cache_mode = force_generic_plan")
        self._conn = conn
        self._pgconn = conn.pgconn
        self._values = Transformer(conn)
        self._prepared: set[Query] = set()
        self._preparing: dict[int, Query] = {}
        """Statements that the batch under way prepares, by the number of the request that they come before."""
        self._columns: dict[Query, list[tuple[int, str, Callable[[bytes], Any]]]] = {}
        self._results: list[PGresult] = []
        self._owed: Request | None = None
        self._skip = 0
        self.waiter: Callable[[int], object] | None = None
        """Does other work until the socket that it is given can be read."""
        self.socket = self._pgconn.socket
        self.pid = self._pgconn.backend_pid
        self._readable = select.poll()
        self._readable.register(self.socket, select.POLLIN)
        self._pgconn.nonblocking = 0
        self._pgconn.enter_pipeline_mode()

    def close(self) -> None:
        self._conn.close()

    def end_later(self, end: Request) -> None:
        """Saves a round trip: an end that cannot fail goes with the next batch. `release` it before others look."""
        self._owed = end

    def release(self) -> None:
        if self._owed:
            self.exchange(())

    def send(self, batch: Sequence[Request]) -> None:
        """Sends `batch`. Outside BEGIN and COMMIT it is one transaction, and an error skips the rest of it."""
        pgconn, prepared, preparing = self._pgconn, self._prepared, self._preparing
        owed, self._owed = self._owed, None
        self._skip = owed is not None
        for number, (query, values) in enumerate((owed, *batch) if owed else batch):
            if query not in prepared and query not in preparing.values():
                pgconn.send_prepare(query.name, query.text.encode(), query.types)
                preparing[number] = query
            pgconn.send_query_prepared(query.name, values)
        pgconn.pipeline_sync()

    def poll(self) -> list[PGresult] | None:
        """One result for each request of the batch that was sent, once they have all come."""
        pgconn, results = self._pgconn, self._results
        pgconn.consume_input()
        while not pgconn.is_busy():
            if (result := pgconn.get_result()) is None:
                if pgconn.status == _BAD:
                    raise psycopg.OperationalError(pgconn.get_error_message())
            elif result.status != _SYNC:
                results.append(result)
            else:
                self._results = []
                answers = self._without_preparations(results) if self._preparing else results
                if self._skip and (end := answers.pop(0)).status in _FAILED:
                    raise _error(end)
                return answers
        return None

    def exchange(self, batch: Sequence[Request]) -> list[PGresult]:
        self.send(batch)
        while True:
            self.waiter(self.socket) if self.waiter else vigil.wait(self._readable)
            if (results := self.poll()) is not None:
                return results

    def run(self, *batch: Request) -> list[PGresult]:
        """Like `exchange`, but raises the first error."""
        results = self.exchange(batch)
        if error := failure(results):
            raise error
        return results

    def rows(self, query: Query, result: PGresult) -> list[dict[str, Any]]:
        """The rows that `query` returned, as Python values by column name."""
        if (columns := self._columns.get(query)) is None:
            columns = self._columns[query] = [
                (at, (result.fname(at) or b"").decode(), self._values.get_loader(result.ftype(at), pq.Format.TEXT).load)
                for at in range(result.nfields)
            ]
        return [
            {name: None if (text := result.get_value(row, at)) is None else load(text) for at, name, load in columns}
            for row in range(result.ntuples)
        ]

    def dump(self, value: Any, oid: int) -> bytes | None:
        """`value` as the text of a parameter whose type is `oid`."""
        if value is None:
            return None
        if type(value) is int or type(value) is str:
            return str(value).encode()
        if oid in JSON_TYPES or isinstance(value, dict):
            return json.dumps(value, default=str).encode()
        dumped = self._values.get_dumper(value, PyFormat.TEXT).dump(value)
        return None if dumped is None else bytes(dumped)

    def _without_preparations(self, results: list[PGresult]) -> list[PGresult]:
        """A statement that could not be prepared answers with that error."""
        preparing, self._preparing = self._preparing, {}
        for number, query in preparing.items():
            if (result := results.pop(number)).status in _FAILED:
                results[number] = result
            else:
                self._prepared.add(query)
        return results


def failure(results: Sequence[PGresult]) -> psycopg.Error | None:
    """The error that stopped a batch, as the exception that psycopg would raise."""
    if results[-1].status not in _FAILED:
        return None
    return _error(next(result for result in results if result.status in _FAILED))


def describe(conn: Connection, text: str, types: Sequence[int] = ()) -> Description:
    """Has the server check `text`, inside the open transaction of `conn`.

    Parameters take the `types` of their values, as literals would. Where the statement wants others, such as a
    smallint or an enum, the server chooses, and one that it cannot place becomes text.
    """
    chosen = list(types)
    first = result = _describe(conn, text, chosen)
    # Each parameter gets one other type to try, and keeps it if the server then gets further.
    untried = sorted(range(len(types)), key=lambda index: types[index] == UNKNOWN)
    while not isinstance(result, Description):
        for index in untried:
            trial = [*chosen[:index], TEXT if types[index] == UNKNOWN else UNKNOWN, *chosen[index + 1 :]]
            if isinstance(other := _describe(conn, text, trial), Description) or _gets_further(other, result):
                untried.remove(index)
                chosen, result = trial, other
                break
        else:
            assert not isinstance(first, Description)
            raise _error(first)
    return result


def _describe(conn: Connection, text: str, types: Sequence[int]) -> Description | PGresult:
    with conn.transaction(force_rollback=True):
        if (prepared := conn.pgconn.prepare(b"", text.encode(), types)).status in _FAILED:
            return prepared
        shape = conn.pgconn.describe_prepared(b"")
    query = Query(text, [shape.param_type(index) for index in range(shape.nparams)])
    return Description(query, {(shape.fname(i) or b"").decode(): shape.ftype(i) for i in range(shape.nfields)})


def _gets_further(new: PGresult, old: PGresult) -> bool:
    at, before = (result.error_field(pq.DiagnosticField.STATEMENT_POSITION) for result in (new, old))
    return new.error_message != old.error_message and not (at and before and int(at) < int(before))


def _error(result: PGresult) -> psycopg.Error:
    fields = (pq.DiagnosticField.SQLSTATE, pq.DiagnosticField.MESSAGE_PRIMARY, pq.DiagnosticField.MESSAGE_HINT)
    sqlstate, message, hint = ((result.error_field(field) or b"").decode(errors="replace") for field in fields)
    try:
        kind = psycopg.errors.lookup(sqlstate)
    except KeyError:
        kind = psycopg.DatabaseError if sqlstate else psycopg.OperationalError
    error = kind(f"{message or result.get_error_message()}{'. ' + hint.rstrip('.') if hint else ''}")
    error.sqlstate = sqlstate or None
    return error
