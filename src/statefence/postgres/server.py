"""A PostgreSQL server, on which a run makes and drops databases of its own."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count

import psycopg
from psycopg import errors, sql
from psycopg.pq import TransactionStatus

from statefence.postgres.catalog import Connection
from statefence.postgres.database import Database
from statefence.suite.errors import CannotRun

__all__ = ["Database", "Server"]

OLDEST_VERSION = 13

# A run's session bears the run's name for as long as it lives, and every role on every machine can see that.
_SESSION = """
select set_config(name, value, false)
from (values ('application_name', %s), ('default_transaction_read_only', 'off'), ('statement_timeout', '0'),
             ('lock_timeout', '0'), ('idle_session_timeout', '0'), ('tcp_keepalives_idle', '60')) wanted (name, value)
where current_setting(name, true) is not null
"""
_ABANDONED = """
select datname from pg_database, substring(datname::text from '^(statefence_[0-9a-f]{16})_[0-9]+$') run
where run is not null and pg_get_userbyid(datdba) = current_user
  and not exists (select from pg_stat_activity a where a.application_name = run or a.datname = pg_database.datname)
"""
_SETTINGS = """
select r.rolname, split_part(setting, '=', 1), substr(setting, strpos(setting, '=') + 1)
from pg_db_role_setting s join pg_database d on d.oid = s.setdatabase left join pg_roles r on r.oid = s.setrole,
     unnest(s.setconfig) setting
where d.datname = %s
"""
_FREE_CONNECTIONS = """
select least(current_setting('max_connections')::int - count(*),
             (select nullif(rolconnlimit, -1) from pg_roles where rolname = session_user)
                 - count(*) filter (where usename = session_user))
from pg_stat_activity where datid is not null
"""
_LIST_SETTINGS = ("search_path", "temp_tablespaces", "session_preload_libraries", "local_preload_libraries")


class Server:
    """Threads may share one. Another process opens its own, from `url`."""

    def __init__(self, home: Database, origin: str, *, shared: bool, restart: Callable[[], None] | None = None) -> None:
        """`home` is a database to connect to. Nothing in it is written."""
        self.shared = shared
        """Whether the server is someone else's, and outlives the run."""
        self._home = home
        self._restart = restart
        self._run = f"statefence_{secrets.token_hex(8)}"
        self._numbers = count(1)
        self._created: set[str] = set()
        self._lock = threading.RLock()
        self._conn = self._connect()
        self.version = self._conn.info.server_version // 10000
        """The major version."""
        self.description = f"PostgreSQL {self.version}.{self._conn.info.server_version % 100}, {origin}"
        if self.version < OLDEST_VERSION:
            self._conn.close()
            raise CannotRun(f"PostgreSQL {self.version} ({origin}) is too old. Use {OLDEST_VERSION} or later.")

    @property
    def url(self) -> str:
        """What `open_server` takes to use this server too. It holds the password."""
        return self._home.url

    def create_database(self, template: Database | None = None) -> Database:
        """An empty database, or a copy of `template` with its settings. Nobody may be connected to `template`."""
        with self._session("create a database") as conn:
            database = replace(self._home, name=f"{self._run}_{next(self._numbers)}")
            self._created.add(database.name)
            create = sql.SQL("create database {} template {} encoding 'UTF8'").format(
                sql.Identifier(database.name), sql.Identifier(template.name if template else "template0")
            )
            if self.version >= 15 and not self.shared:  # Twice as fast, but its checkpoints would slow other users.
                create += sql.SQL(" strategy file_copy")
            try:
                conn.execute(create)
            except errors.InvalidParameterValue:  # The server's locale belongs to another encoding.
                conn.execute(create + sql.SQL(" locale 'C'"))
            except errors.InsufficientPrivilege:
                role = sql.Identifier(database.user).as_string(conn)
                raise CannotRun(f"The role {role} may not create databases. Run: ALTER ROLE {role} CREATEDB") from None
            if template:
                _copy_settings(conn, template, database)
            return database

    def drop(self, database: Database) -> None:
        """Drops a database that this object created, and ends the sessions in it."""
        if not database.name.startswith(f"{self._run}_"):
            raise ValueError(f"This run did not create the database {database.name}.")
        with self._session(f"drop the database {database.name}") as conn:
            name = sql.Identifier(database.name)
            try:
                conn.execute(sql.SQL("drop database if exists {} with (force)").format(name))
            except errors.InsufficientPrivilege:  # FORCE may not end autovacuum, which yields to a plain drop.
                conn.execute(sql.SQL("drop database if exists {}").format(name))
            self._created.discard(database.name)

    def free_connections(self) -> int:
        """How many more the server would let this role open."""
        with self._session("count the connections") as conn:
            [(free,)] = conn.execute(_FREE_CONNECTIONS).fetchall()
            return int(free)

    def drop_abandoned(self) -> None:
        """Drops the databases that killed runs of this role left, unless someone is connected to them."""
        with self._session("list the databases") as conn:
            for (name,) in conn.execute(_ABANDONED).fetchall():
                with suppress(errors.ObjectInUse, errors.InsufficientPrivilege, errors.WrongObjectType):
                    conn.execute(sql.SQL("drop database if exists {}").format(sql.Identifier(name)))

    def revive(self) -> None:
        """Reconnects if need be. A local server that died starts again, with its address and its databases."""
        with self._lock:
            try:
                self._finish_interrupted()
                self._conn.execute("")
            except psycopg.OperationalError:
                self._conn.close()
                if self._restart:
                    self._restart()
                self._conn = self._connect()

    def close(self) -> None:
        """Drops what remains on a shared server. What cannot be dropped now is left to the next run."""
        for name in sorted(self._created) if self.shared else ():
            with suppress(CannotRun):
                self.drop(replace(self._home, name=name))
        self._conn.close()

    def _finish_interrupted(self) -> None:
        """Otherwise a CREATE DATABASE that a signal left running could end after we have dropped its name."""
        if self._conn.info.transaction_status == TransactionStatus.ACTIVE:
            self._conn.cancel_safe()
            while self._conn.pgconn.get_result():
                pass

    def _connect(self) -> Connection:
        with self._explained("connect to PostgreSQL"):
            conn = self._home.connect()
            conn.execute(_SESSION, [self._run])
            return conn

    @contextmanager
    def _session(self, purpose: str) -> Iterator[Connection]:
        with self._lock, self._explained(purpose):
            self.revive()
            yield self._conn

    @contextmanager
    def _explained(self, purpose: str) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise CannotRun(f"Cannot {purpose}: {self._home.redact(str(error))}") from None


def _copy_settings(conn: Connection, template: Database, copy: Database) -> None:
    """CREATE DATABASE leaves behind what ALTER DATABASE ... SET has set."""
    for role, name, value in conn.execute(_SETTINGS, [template.name]).fetchall():
        scope = sql.SQL("role {} in").format(sql.Identifier(role)) if role else sql.SQL("")
        alter = sql.SQL("alter {} database {} set {} ").format(scope, sql.Identifier(copy.name), sql.Identifier(name))
        if name in _LIST_SETTINGS:  # As a literal, the whole list would become one quoted item.
            with conn.transaction():
                conn.execute("select set_config(%s, %s, true)", [name, value])
                conn.execute(alter + sql.SQL("from current"))
        else:
            conn.execute(alter + sql.SQL("to {}").format(value))
