"""A database that is given by `--db`, and is only ever read."""

import os
import re
import socket
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import psycopg
from psycopg import errors

from statefence.postgres.catalog import Connection
from statefence.postgres.database import URL_SCHEMES, Database
from statefence.postgres.remote import CONNECT_SECONDS, url_options
from statefence.suite.errors import CannotRun

GRACE_SECONDS = 2
LATER_LOCK_SECONDS = 0.2

# Local to the transaction, so that a pooler hands none of it to the application.
_LIMITS = """
select set_config('statement_timeout', %s, true), set_config('lock_timeout', %s, true),
       set_config('row_security', 'off', true), set_config('standard_conforming_strings', 'on', true),
       set_config('jit', 'off', true)
"""
# Before version 16 a function can reset transaction_read_only, and large objects ignore it.
_UNTOUCHED = """
select txid_current_if_assigned() is null and current_setting('transaction_read_only') = 'on',
       current_setting('row_security') = 'off'
"""


class CannotLook(CannotRun):
    """A query on a live database gave no answer. `sqlstate` is None where the server said nothing."""

    def __init__(self, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class Unreachable(CannotLook):
    """No connection could be made."""


@dataclass(frozen=True)
class Limits:
    """Seconds that one statement may run, and may wait for a lock."""

    statement: float = 60
    lock: float = 2


DEFAULT_LIMITS = Limits()


class _Watched(psycopg.Connection[tuple[Any, ...]]):
    """The server's timeout cannot end the wait for a server that has frozen, or behind a network that has."""

    patience: float

    def wait(self, *args: Any, **kwargs: Any) -> Any:
        watchdog = threading.Timer(self.patience, self._hang_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            return super().wait(*args, **kwargs)
        finally:
            watchdog.cancel()

    def _hang_up(self) -> None:
        with suppress(psycopg.Error):
            self.cancel_safe(timeout=1)
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)


class LiveDatabase:
    """It connects on first use, and again after `close` or a lost connection. One thread at a time may use it."""

    def __init__(self, url: str, limits: Limits = DEFAULT_LIMITS) -> None:
        if not url.startswith(URL_SCHEMES) and not re.match(r"\s*\w+\s*=", url):
            raise CannotRun("--db takes a URL: postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
        self.limits = limits
        self._lock_wait = limits.lock
        self._options = url_options(url)
        self._conn: _Watched | None = None
        host, port, dbname = (self._options.get(key) for key in ("host", "port", "dbname"))
        dbname = str(dbname or self._options.get("service") or "default")
        self.name = (f"{host}:{port}/" if host and port else f"{host}/" if host else "") + dbname
        """`host:port/database`, as far as the URL says. It holds no login."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._conn:
            self._conn.close()
        self._conn, self._lock_wait = None, self.limits.lock

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One read-only transaction, which is rolled back. Any error of PostgreSQL's in it becomes `CannotLook`."""
        conn = self._connection()
        try:
            seconds = (self.limits.statement, self._lock_wait)
            conn.execute(_LIMITS, [f"{max(1, round(each * 1000))}ms" for each in seconds])
            yield conn
            [(unwritten, unblinded)] = conn.execute(_UNTOUCHED).fetchall()
            if not unwritten:
                raise CannotLook("The query tried to write, which is refused. It was rolled back.")
            if not unblinded:
                raise CannotLook("The query turned row security on, which may hide rows. Remove that.")
        except psycopg.Error as error:
            if isinstance(error, errors.LockNotAvailable):
                # Or each further query on that table would wait as long again.
                self._lock_wait = min(self._lock_wait, LATER_LOCK_SECONDS)
            raise CannotLook(self.redact(self._explained(error)), error.sqlstate) from None
        finally:
            try:
                conn.rollback()
            except psycopg.Error:
                self.close()

    def redact(self, text: str) -> str:
        """`text` without this database's password, and without the password of any URL in it."""
        password = self._options.get("password") or os.environ.get("PGPASSWORD", "")
        return Database("", "", 0, "", password, tuple(self._options.items())).redact(text)

    def _connection(self) -> _Watched:
        if self._conn is None or self._conn.closed:
            defaults: dict[str, Any] = {"fallback_application_name": "statefence"}
            if "PGCONNECT_TIMEOUT" not in os.environ:
                defaults["connect_timeout"] = CONNECT_SECONDS
            if self._options.get("host"):
                defaults["hostaddr"] = ""  # Or PGHOSTADDR would lead to another server than the one named.
            options: dict[str, Any] = {**defaults, **self._options, "client_encoding": "UTF8"}
            try:
                conn = _Watched.connect(prepare_threshold=None, **options)
            except (psycopg.Error, UnicodeError) as error:
                raise Unreachable(
                    f"Cannot connect to {self.name}: {self.redact(' '.join(str(error).split()))}"
                ) from None
            conn.patience = self.limits.statement + GRACE_SECONDS
            conn.read_only = True
            # A standby refuses SERIALIZABLE, which a role may have as its default.
            conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            self._conn = conn
        return self._conn

    def _explained(self, error: psycopg.Error) -> str:
        said = (error.diag.message_primary or " ".join(str(error).split())).rstrip(".")
        match error:
            case errors.LockNotAvailable():
                return "Another session holds a lock on a table that this reads (lock timeout). Try again later."
            case errors.QueryCanceled():
                return f"No answer within {self.limits.statement:g} s ({said}). Add an index, or raise --timeout."
            case errors.ReadOnlySqlTransaction():
                return f"The query tried to write, which is refused: {said}."
            case errors.InsufficientPrivilege() if error.diag.source_function == "check_enable_rls":
                return f"Row security would hide rows: {said}. Use a role that has BYPASSRLS."
            case errors.InsufficientPrivilege():
                return f"The role may not look: {said}. Grant it SELECT."
            case psycopg.OperationalError() if error.sqlstate is None:
                return f"The connection was lost, or the server did not answer in time: {said}."
        return f"PostgreSQL says: {said}."


def live_databases(urls: Sequence[str], limits: Limits = DEFAULT_LIMITS) -> list[LiveDatabase]:
    """The databases that `--db` names, or else the one in STATEFENCE_DB."""
    if not urls and not os.environ.get("STATEFENCE_DB"):
        raise CannotRun("Name a database with --db URL, or in STATEFENCE_DB.")
    databases = [LiveDatabase(url, limits) for url in dict.fromkeys(urls or [os.environ["STATEFENCE_DB"]])]
    seen: Counter[str] = Counter()
    for database in databases:
        seen[database.name] += 1
        database.name += f" ({seen[database.name]})" if seen[database.name] > 1 else ""
    return databases
