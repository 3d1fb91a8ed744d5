"""Saves the schema of a live database, as far as the role may see it and a scratch database can take it."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

import psycopg
from psycopg.conninfo import make_conninfo

from statefence.postgres.binaries import find_pg_dump
from statefence.postgres.catalog import Connection, quote
from statefence.postgres.commands import outline, split_commands, words
from statefence.postgres.database import VARIABLES, Database
from statefence.postgres.reach import Reaches
from statefence.postgres.readonly import LiveDatabase
from statefence.suite.errors import CannotRun
from statefence.suite.toml import one_line

_OPTIONS = (
    *("--schema-only", "--no-owner", "--no-privileges", "--no-tablespaces", "--no-security-labels", "--no-comments"),
    *("--no-publications", "--no-subscriptions", "--no-password", "--encoding=UTF8", "--lock-wait-timeout=5000"),
)
_UNREADABLE = """
select n.nspname, c.relname, has_schema_privilege(n.oid, 'usage')
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p') and c.relpersistence <> 't' and n.nspname not in ('pg_catalog', 'information_schema')
  and not (has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select')) order by 1, 2
"""
_ELSEWHERE = re.compile(r"(create|alter) (user mapping|server|foreign (table|data wrapper)|event trigger) ")
"""What leads to other servers may hold their passwords, and an event trigger would answer our own DDL."""
_HARMLESS = re.compile(r"set |create policy ")
_SECRET = re.compile(r"(\b(?:host|hostaddr|dbname|user)=[^'\n]*\bpassword=|://[^\s:/@']*:(?=[^\s/']+@))[^\s'@]+")
_HEAD = "-- The schema, saved by `statefence init`. It goes stale: name your migrations in statefence.toml instead.\n"


@dataclass(frozen=True)
class Saved:
    text: str
    omissions: tuple[str, ...]


def save_schema(live: LiveDatabase, scratch: Database) -> Saved:
    """Also builds the schema in `scratch`, which shows that the text runs."""
    with live.read() as conn:
        unreadable = conn.execute(_UNREADABLE).fetchall()
        program, login = find_pg_dump(conn.info.server_version // 10000), _login(conn)
    omissions = [f"{schema}.{name}: the role may not read it." for schema, name, _ in unreadable]
    excluded = {
        f"--exclude-table={quote(schema, name)}" if usable else f"--exclude-schema={quote(schema)}"
        for schema, name, usable in unreadable
    }
    environment = {name: value for name, value in os.environ.items() if name not in VARIABLES.values()}
    environment["PGPASSWORD"] = login.pop("password", "")
    if login.pop("sslpassword", None):
        raise CannotRun("pg_dump would need sslpassword among its arguments. Dump the schema, and add --schema FILE.")
    command = [str(program), *_OPTIONS, *sorted(excluded), f"--dbname={make_conninfo(**login)}"]
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        said = live.redact(done.stderr.decode(errors="replace").strip())
        raise CannotRun(f"Cannot save the schema: {said}\nMend that, or add --schema FILE or --migrate COMMAND.")
    with scratch.connect() as conn:
        kept = list(_restored(conn, _SECRET.sub(r"\1***", done.stdout.decode()), omissions))
    left_out = "".join(f"-- Left out: {one_line(omission)}\n" for omission in omissions)
    return Saved(_HEAD + left_out + "".join(f"\n{text};\n" for text in [*kept, "RESET search_path"]), tuple(omissions))


def _login(conn: Connection) -> dict[str, str]:
    """The options that reach the same server, wherever they came from."""
    used = {**conn.info.get_parameters(), "host": conn.info.host, "port": str(conn.info.port)}
    # pg_dump may have an older libpq than ours, which refuses options that it does not know.
    known = ("host", "hostaddr", "port", "options", "connect_timeout", "channel_binding", "gssencmode", "krbsrvname")
    secure = ("sslmode", "sslcert", "sslkey", "sslpassword", "sslrootcert", "sslcrl")
    login = {name: used[name] for name in (*known, *secure) if used.get(name)}
    return login | {"dbname": conn.info.dbname, "user": conn.info.user, "password": conn.info.password}


def _restored(conn: Connection, dump: str, omissions: list[str]) -> Iterator[str]:
    reaches = Reaches()
    conn.prepare_threshold = None
    for command in split_commands(dump):
        text = command.text
        head = "" if text.startswith("\\") else outline(words(text[:200]))
        if not head or _ELSEWHERE.match(head) or reaches.of(text):
            continue
        try:
            conn.execute(text.encode(), binary=True)
        except psycopg.Error as error:
            if error.sqlstate is None:
                raise
            if not _HARMLESS.match(head):
                omissions.append(f"{' '.join(text.split())[:80]}: {error.diag.message_primary}.")
        else:
            yield text
