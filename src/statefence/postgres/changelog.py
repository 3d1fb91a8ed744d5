"""Triggers that log every row change in a scratch database, with its transaction."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from psycopg.pq.abc import PGresult

from statefence.postgres.catalog import Catalog, Connection, Table, literal, quote
from statefence.postgres.channel import Query, Request

LOG = "_statefence.change"
QUIET = "statefence.quiet"
"""While this setting is `on`, nothing is logged."""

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
begin
    if current_setting('{quiet}', true) = 'on' then
        return null;
    elsif tg_op = 'UPDATE' then
        {insert} values ({head}, {old}, {new});
    elsif tg_op = 'INSERT' then
        {insert} values ({head}, null, {new});
    elsif tg_op = 'DELETE' then
        {insert} values ({head}, {old}, null);
    else
        execute format('{insert} select %s, %s, null from only %s as %s',
                       {head_text}, {image_text}, tg_relid::regclass, {alias})
        using tg_argv[0];
    end if;
    return null;
end
"""
DRAIN: Request = (
    Query(
        f"with drained as (delete from {LOG} returning *) "
        "select json_build_array(position, transaction, backend, relation::bigint, before, after) from drained"
    ),
    None,
)
"""Takes the changes that have been committed since it last ran."""

_decode = json.JSONDecoder(parse_float=str).decode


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
            f'create trigger "!statefence_truncate" before truncate on {table.sql} {call}',
            f'alter table {table.sql} enable always trigger "!statefence_truncate"',
        ]
        if table is top:
            script += [
                f'create trigger "!statefence" after insert or update or delete on {table.sql} for each row {call}',
                f'alter table {table.sql} enable always trigger "!statefence"',
            ]
        conn.execute(";".join(script).encode())


def values(result: PGresult) -> list[Any]:
    """The first column of `result`, which is JSON. Fractions stay text, so that none is rounded."""
    return [_decode((result.get_value(row, 0) or b"null").decode()) for row in range(result.ntuples)]


def changes(result: PGresult) -> list[Change]:
    """The result of `DRAIN`, in order."""
    return sorted(map(Change._make, values(result)))


def _function(name: str, alias: str, marks: Sequence[str]) -> str:
    def of(record: str) -> str:
        return (
            f"(select {image(alias, marks)} from (select {record}.*) {alias})"
            if marks
            else f"json_build_array({record})"
        )

    head = "nextval('_statefence.position'), txid_current(), pg_backend_pid(), "
    body = _FUNCTION.format(
        quiet=QUIET,
        insert=f"insert into {LOG}",
        head=head + "tg_argv[0]::oid",
        old=of("old"),
        new=of("new"),
        head_text=literal(head + "$1::oid"),
        image_text=literal(image(alias, marks)),
        alias=literal(alias),
    )
    return f"create or replace function _statefence.{name}() returns trigger language plpgsql as {literal(body)}"
