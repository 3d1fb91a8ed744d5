"""The `sql` driver: statements in one transaction."""

import re
from collections.abc import Generator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import psycopg
from psycopg.pq.abc import PGresult

from statefence.postgres.catalog import Connection
from statefence.postgres.channel import BEGIN, CHECK_NOW, COMMIT, ROLLBACK, Channel, Query, Request, failure
from statefence.steps.drivers.outcome import Outcome, Refusals
from statefence.steps.drivers.parameters import Bound, Parameters, Signature, bind
from statefence.suite import sql
from statefence.suite.errors import Place, SuiteError

Dialogue = Generator[list[Request], list[PGresult], Outcome]
"""Yields what to send next and takes its results, so that the caller decides when each part goes."""

_COUNTED = ("select_stmt", "insert_stmt", "update_stmt", "delete_stmt", "merge_stmt")
_PREPARES_THE_GROUND = ("variable_set_stmt", "create_stmt", "create_table_as_stmt")
_NO_MATCH = Outcome("refused", rolled_back=True)
_DONE = Outcome("ok")
_MATCHED = attrgetter("command_tuples")
_TIMED_OUT = "57014"
_SET = re.compile(r"^set\s+(?!local\b|transaction\b|constraints\b)(session\s+(?!authorization))?", re.IGNORECASE)


class SqlDriver:
    def __init__(
        self, conn: Connection, texts: Sequence[str], signature: Signature, refusals: Refusals, place: Place
    ) -> None:
        self._refusals = refusals
        self._statements: list[tuple[Bound, bool]] = []
        """Each with whether matching no row refuses the event."""
        self.returns: dict[str, int] = {}
        self.texts: dict[Query, str] = {}
        """Each statement as the spec has it."""
        self.is_plain = True
        """It changes no setting, so our own queries mean the same inside its transaction."""
        counted: list[int] = []
        with conn.transaction(force_rollback=True):
            for statement in (_local(statement) for text in texts for statement in sql.statements(text)):
                bound = bind(conn, statement, signature.plus(self.returns), place)
                node = sql.parse(statement.text).stmts[0].stmt
                kind = node.WhichOneof("node")
                returns_rows = kind == "select_stmt" or bool(bound.columns)
                counted += [len(self._statements)] * (kind in _COUNTED)
                self._statements.append((bound, kind in _COUNTED and (returns_rows or not self._statements)))
                self.texts[bound.query] = statement.written
                self.returns |= bound.columns
                if kind in _PREPARES_THE_GROUND and not statement.parameters:
                    _run_early(conn, statement.text, place)
                self.is_plain &= kind in _COUNTED and "set_config" not in statement.text.lower()
        # After a SET or a LOCK the next statement decides, unless a later one returns rows.
        if counted and not any(must_match for _, must_match in self._statements):
            self._statements[counted[0]] = (self._statements[counted[0]][0], True)
        self._singly = [[statement] for statement in self._statements]
        self._together = [self._singly[0][:]]
        for later in self._statements[1:]:
            if any(name in bound.columns for bound, _ in self._together[-1] for name in later[0].parameters):
                self._together.append([])
            self._together[-1].append(later)

    def is_last(self, batch: Sequence[Request]) -> bool:
        return batch[-1][0] is self._statements[-1][0].query

    def dialogue(
        self, channel: Channel, parameters: Parameters, *, eager: bool = False, defers: bool = False
    ) -> Dialogue:
        """A statement that uses columns which an earlier one returned runs once for each of that one's rows.

        With `eager`, statements that need nothing from one another go together; a refusal rolls them all back.
        With `defers`, deferred triggers run ahead of the commit.
        """
        rows: list[dict[str, Any]] = [{}]
        batch, at = [BEGIN], 1
        for group in self._together if eager else self._singly:
            ends = []
            for bound, _ in group:
                if len(rows) == 1:
                    batch.append(bound.request(channel, parameters.plus(rows[0]) if rows[0] else parameters))
                else:
                    batch += _distinct([bound.request(channel, parameters.plus(row)) for row in rows])
                ends.append(len(batch))
            answers = yield batch
            error = failure(answers)
            for (bound, must_match), end in zip(group, ends, strict=True):
                if error and failure(answers[:end]):
                    yield [ROLLBACK]
                    return self._failed(error)
                if must_match and not any(map(_MATCHED, answers[at:end])):
                    yield [ROLLBACK]
                    return _NO_MATCH
                if bound.columns:
                    returned = [channel.rows(bound.query, answer) for answer in answers[at:end]]
                    joined: list[dict[str, Any]] = []
                    for row in rows:
                        own = batch.index(bound.request(channel, parameters.plus(row)), at) if end > at + 1 else at
                        joined += map(row.__or__, returned[own - at])
                    rows = joined
                at = end
            batch, at = [], 0
        if defers and (error := failure((yield [CHECK_NOW]))):
            yield [ROLLBACK]
            return self._failed(error)
        if error := failure((yield [COMMIT])):
            return self._failed(error)
        return Outcome("ok", rows) if self.returns else _DONE

    def _failed(self, error: psycopg.Error) -> Outcome:
        if error.sqlstate == _TIMED_OUT:
            return Outcome("hung", detail="It was still running its SQL.", rolled_back=True)
        return self._refusals.outcome(error, str(error), rolled_back=True)


def _distinct(requests: list[Request]) -> list[Request]:
    return [each for at, each in enumerate(requests) if each not in requests[:at]]


def _local(statement: sql.Statement) -> sql.Statement:
    """Events share a connection, so a setting must end with its event."""
    return replace(statement, text=_SET.sub("set local ", statement.text))


def _run_early(conn: Connection, text: str, place: Place) -> None:
    """A search path or a temporary table decides what the statements after it mean."""
    if sql.parse(text).stmts[0].stmt.variable_set_stmt.name.lower().startswith("transaction"):
        return
    try:
        conn.execute(text.encode())
    except psycopg.Error as error:
        raise SuiteError(place, f"PostgreSQL does not accept this SQL: {error}.") from None
