"""Runs a suite's `migrate` command against a scratch database."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

import psutil
from psycopg import sql

from statefence.postgres.catalog import Connection
from statefence.postgres.cleanup import cleanup, uninterrupted
from statefence.postgres.database import Database
from statefence.suite.errors import SuiteError
from statefence.suite.load import Suite

TAIL_LINES = 20
_TAIL_BYTES = 1 << 16

# Catalogs come first, as most migrations show there. ANALYZE writes statistics whenever the server likes.
_TABLES = """
select n.nspname, c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind = 'r' and not c.relisshared and c.relpersistence <> 't' and n.nspname <> 'information_schema'
  and c.relname not in ('pg_statistic', 'pg_statistic_ext_data')
  and has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select')
order by c.oid
"""
_VERSIONS = "select count(*), sum(xmin::text::bigint) from only {}"
_SETTINGS = """
select setrole, setconfig from pg_db_role_setting
where setdatabase = (select oid from pg_database where datname = current_database()) order by setrole
"""
_END_SESSIONS = """
select pg_terminate_backend(pid) from pg_stat_activity
where datname = current_database() and pid <> pg_backend_pid() and usename = current_user
"""


def run_migrate(command: str, suite: Suite, database: Database) -> None:
    with database.connect() as conn:
        before = list(_contents(conn))
    status, output = run_command(command, suite.root, database)
    tail = "\n".join(database.redact(output).splitlines()[-TAIL_LINES:])
    shown = f" Its output ends:\n{tail}" if tail.strip() else ""
    if status != 0:
        raise SuiteError(suite.place("migrate"), f"The migrate command failed with exit status {status}.{shown}")
    with database.connect() as conn:
        conn.execute(_END_SESSIONS)  # One that lingered would keep the database from being copied.
        if all(old == new for old, new in zip_longest(before, _contents(conn))):
            problem = "The migrate command left the scratch database unchanged."
            raise SuiteError(suite.place("migrate"), f"{problem} Make it use DATABASE_URL or the PG* variables.{shown}")


def _contents(conn: Connection) -> Iterator[list[tuple[Any, ...]]]:
    """Values that differ once any row or definition has been added, changed or removed."""
    yield conn.execute(_SETTINGS).fetchall()
    for name in conn.execute(_TABLES).fetchall():
        yield conn.execute(sql.SQL(_VERSIONS).format(sql.Identifier(*name))).fetchall()


def run_command(command: str, folder: Path, database: Database) -> tuple[int, str]:
    environment = database.child_environment()
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    # A pipe would stay open for as long as any process that the command left behind.
    with tempfile.TemporaryFile() as output:
        with cleanup() as stack:
            with uninterrupted():
                process = subprocess.Popen(
                    command,
                    shell=True,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
                stack.callback(kill_family, process)
            status = process.wait()
        if output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES)):
            output.readline()  # The cut may have gone through a password, whose rest would not be recognised.
        return status, output.read().decode(errors="replace")


def kill_family(process: subprocess.Popen[bytes]) -> None:
    """Kills the command's process group, and its descendants that have left the group."""
    descendants = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    process.wait()
