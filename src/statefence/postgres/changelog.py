"""Triggers that log every row change in a scratch database, with its transaction."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from psycopg.pq.abc import PGresult

from statefence.postgres.catalog import Catalog, Connection, Table, literal, quote
from statefence.postgres.channel import Channel, Query, Request

LOG = "_statefence.change"
TRIGGER = "!statefence"
SETTING = "statefence.log"
"""Decides where a session's changes go. Empty means the table, and `quiet` nowhere.

While it starts with a bracket, each change is put in front of it, which is quicker and is rolled back just as well.
Such a list ends with its transaction. A `+` in front says that the rest went to the table.
"""
MOST_KEPT = 20_000
"""The setting is copied at each change, so it stops growing at so many bytes."""

Image = list[Any]
"""A row: its columns as a JSON object, then the value of each of its table's marks."""

_SETUP = f"""
create schema _statefence;
create unlogged table {LOG} (
    position bigint not null, transaction bigint not null, backend int not null, relation oid not null,
    before json, after json
);
create sequence _statefence.position;
grant usage on schema _statefence to public;
grant insert on {LOG} to public;
grant usage on sequence _statefence.position to public
"""
_FUNCTION = """
#variable_conflict use_column
declare
    kept text := current_setting('{setting}', true);
begin
    if kept ^@ '[' and octet_length(kept) < {most} and tg_level = 'ROW' then
        kept := set_config('{setting}', concat(
            json_build_array(octet_length(kept) - {most}, txid_current(), pg_backend_pid(), tg_argv[0]::int8, {images}),
            ',', kept
        ), true);
    elsif kept is distinct from 'quiet' then
        if kept ^@ '[' then
            kept := set_config('{setting}', '+' || kept, true);
        end if;
        if tg_level = 'ROW' then
            {insert} values ({head}, {images});
        else
            execute format('{insert} select %s, %s, null from only %s as %s',
                           {head_text}, {image_text}, tg_relid::regclass, {alias})
            using tg_argv[0];
        end if;
    end if;
    return null;
end
"""
_ON_ONE_COLUMN = re.compile(r'"([^"]|"")+"(::text| is null)')
_ESCAPES = r"""
select from pg_proc where pronamespace <> 'pg_catalog'::regnamespace
and (prosrc ~* 'reset\s+all|set\s+constraints' or proname ~ '^(dblink|pg_background|postgres_fdw)'
     or prolang in (select oid from pg_language where lanispl and not lanpltrusted))
"""
DRAIN: Request = (
    Query(
        f"with drained as (delete from {LOG} returning *) "
        "select json_build_array(position, transaction, backend, relation::bigint, before, after) from drained"
    ),
    None,
)
"""Takes the changes that have been committed since it last ran."""

KEEP: Request = (Query(f"set {SETTING} = '[]'"), None)
KEPT: Request = (Query(f"select current_setting('{SETTING}')"), None)
"""On a channel that has run `KEEP`: the changes of the open transaction."""

_decode = json.JSONDecoder(parse_float=str).raw_decode


class Change(NamedTuple):
    position: int
    transaction: int
    backend: int
    table: int
    old: Image | None
    new: Image | None


def logged_tables(catalog: Catalog) -> list[Table]:
    """A partition's changes are logged under the table at the top of its tree."""
    return [table for table in catalog.tables.values() if table.owned and table.root is None]


def image(alias: str, marks: Sequence[str]) -> str:
    """SQL for the image of the row that is called `alias`."""
    return f"json_build_array({', '.join([f'{alias}.*', *marks])})"


def install(conn: Connection, catalog: Catalog, marks: Mapping[int, Sequence[str]]) -> None:
    """Starts the log. `marks` gives, per table, SQL expressions to be evaluated on each row as it changes."""
    conn.execute(_SETUP.encode())
    conn.execute(_function("log", "plain", ()).encode())
    for table in catalog.tables.values():
        top = catalog.tables[table.root or table.oid]
        if not (table.owned and top.owned):
            continue
        name = f"log_{top.oid}" if top.oid in marks else "log"
        if top.oid in marks:
            conn.execute(_function(name, quote(top.name), marks[top.oid]).encode())
        call = f"execute function _statefence.{name}({top.oid})"
        # The names sort first, so that a change is logged before the user's triggers make further ones.
        script = [
            f'create trigger "{TRIGGER}_truncate" before truncate on {table.sql} {call}',
            f'alter table {table.sql} enable always trigger "{TRIGGER}_truncate"',
        ]
        if table is top:
            script += [
                f'create trigger "{TRIGGER}" after insert or update or delete on {table.sql} for each row {call}',
                f'alter table {table.sql} enable always trigger "{TRIGGER}"',
            ]
        conn.execute(";".join(script).encode())


def can_be_kept(conn: Connection) -> bool:
    """False where a function could clear the setting, put off a write until COMMIT, or open a connection."""
    return not conn.execute(_ESCAPES).rowcount


def values(result: PGresult) -> list[Any]:
    """The first column of `result`, which is JSON. Fractions stay text, so that none is rounded."""
    return [_decode((result.get_value(row, 0) or b"null").decode().lstrip())[0] for row in range(result.ntuples)]


def changes(result: PGresult) -> list[Change]:
    """The result of `DRAIN`, in order."""
    return sorted(map(Change._make, values(result)))


def kept(result: PGresult, channel: Channel) -> list[Change]:
    """The result of `KEPT`, in order."""
    if (text := result.get_value(0, 0) or b"") == b"[]":
        return []
    found = list(map(Change._make, _decode(f"[{text.decode().lstrip('+')}]")[0][-2::-1]))
    return found + changes(channel.run(DRAIN)[0]) if text.startswith(b"+") else found


def _function(name: str, alias: str, marks: Sequence[str]) -> str:
    def of(record: str, unless: str) -> str:
        # An expression with no subquery needs no executor.
        plain = f"json_build_array({', '.join([record, *(f'{record}.{mark}' for mark in marks)])})"
        any_ = f"(select {image(alias, marks)} from (select {record}.*) {alias})"
        return f"case when tg_op <> '{unless}' then {plain if all(map(_ON_ONE_COLUMN.fullmatch, marks)) else any_} end"

    head = "nextval('_statefence.position'), txid_current(), pg_backend_pid(), "
    body = _FUNCTION.format(
        setting=SETTING,
        most=MOST_KEPT,
        insert=f"insert into {LOG}",
        head=head + "tg_argv[0]::oid",
        images=f"{of('old', 'INSERT')}, {of('new', 'DELETE')}",
        head_text=literal(head + "$1::oid"),
        image_text=literal(image(alias, marks)),
        alias=literal(alias),
    )
    return f"create or replace function _statefence.{name}() returns trigger language plpgsql as {literal(body)}"
