"""A transaction that is always rolled back, in which a statement may fail without ending it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import psycopg

from statefence.postgres.catalog import Catalog, Connection, Table
from statefence.suite.errors import CannotRun

FLUSH = "set constraints all immediate; set constraints all deferred;"
"""Runs deferred constraints and constraint triggers, as a commit would."""

Rows = list[tuple[Any, ...]]

_BEGIN = """
set local jit = off; set local client_min_messages = error; set local statement_timeout = {timeout};
set constraints all deferred;
create function pg_temp.statefence_fitting(candidates text[], query text, wanted int) returns setof text
language plpgsql as $$
declare candidate text; kept text; fits boolean;
begin
    foreach candidate in array candidates loop
        begin
            execute query into kept, fits using candidate;
        exception when others then fits := false;
        end;
        if fits then return next kept; wanted := wanted - 1; end if;
        exit when wanted = 0;
    end loop;
end $$
"""
_UNDO = "rollback to attempt; release attempt;"


@dataclass(frozen=True)
class Refusal:
    """Why a write did not take. Two are equal if one constraint, or one line of one function, raised both."""

    message: str = field(compare=False)
    sqlstate: str = ""
    """Empty where a trigger or rule skipped or rewrote the row without an error."""
    constraint: str | None = None
    column: str | None = None
    context: str | None = None

    @property
    def declarative(self) -> bool:
        """Whether a type or a constraint refused the row itself, and no trigger."""
        return self.context is None and self.sqlstate[:2] in ("22", "23")


class Sandbox:
    def __init__(self, conn: Connection, catalog: Catalog) -> None:
        self.conn = conn
        self.catalog = catalog
        self._given = ""
        self._unhidden: set[int] = set()

    def attempt(self, statements: str, given: str = "") -> Rows | Refusal:
        """Runs `given` and `statements`, and undoes both. `given` runs once for a series of attempts that share it."""
        if given != self._given:
            self._forget()
            if given and isinstance(refusal := self._run(f"savepoint attempt; {given}"), Refusal):
                return refusal
            self._given = given
        return self._run(f"savepoint attempt; {statements}; {_UNDO}")

    def keep(self, statements: str) -> Rows | Refusal:
        """Runs `statements`, whose effect lasts as long as the sandbox."""
        self._forget()
        return self._run(f"savepoint attempt; {statements}; release attempt")

    def unhide(self, table: Table) -> None:
        """Lifts row security that is forced on the table's owner, which would refuse and hide probe rows."""
        if table.oid not in self._unhidden:
            self._unhidden.add(table.oid)
            if self.conn.execute("select row_security_active(%s::oid)", [table.oid]).fetchall()[0][0]:
                self.keep(f"alter table {table.sql} no force row level security")

    def _forget(self) -> None:
        if self._given:
            self.conn.execute(_UNDO, prepare=False)
            self._given = ""

    def _run(self, statements: str) -> Rows | Refusal:
        try:
            cursor = self.conn.execute(statements, prepare=False)
        except psycopg.errors.QueryCanceled as error:
            raise CannotRun(f"A probe row took longer than 'timeout' allows: {error}") from None
        except psycopg.Error as error:
            if self.conn.broken or error.sqlstate is None:
                raise
            self.conn.execute(_UNDO, prepare=False)
            why = error.diag
            return Refusal(why.message_primary or "", error.sqlstate, why.constraint_name, why.column_name, why.context)
        rows: Rows = []
        for result in cursor.results():
            if result.rownumber is not None:
                rows += result.fetchall()
        return rows


@contextmanager
def open_sandbox(conn: Connection, catalog: Catalog, timeout: float = 20) -> Iterator[Sandbox]:
    with conn.transaction(force_rollback=True):
        conn.execute(_BEGIN.format(timeout=max(1, round(timeout * 1000))), prepare=False)
        yield Sandbox(conn, catalog)
