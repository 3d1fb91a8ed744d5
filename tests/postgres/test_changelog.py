"""Changes that are kept in the setting are those that the table would have had."""

from contextlib import closing

import pytest

from statefence.postgres import changelog
from statefence.postgres.catalog import Catalog
from statefence.postgres.channel import BEGIN, ROLLBACK, Channel, Query

SCHEMA = """
create table "Task" (id int primary key, kept text, "old" numeric);
insert into "Task" select n, 'né "' || n || '],', 1.50 from generate_series(1, 1000) n;
create function half_undone() returns void language plpgsql set search_path = public as $$ begin
    update "Task" set kept = 'stays' where id = 1;
    begin
        update "Task" set kept = 'goes';
        raise exception 'undo';
    exception when others then
        update "Task" set kept = 'after' where id = 2;
    end;
end $$
"""
WRITES = {
    "none": (['update "Task" set kept = null where false'], 0),
    "each kind": (
        ['insert into "Task" values (0)', 'update "Task" set id = -1 where id = 0', 'delete from "Task" where id < 2'],
        4,
    ),
    "more than fit": (['update "Task" set "old" = 2', 'delete from "Task" where id = 1'], 1001),
    "a block that is rolled back": (["select half_undone()"], 2),
    "a truncation": (['delete from "Task" where id = 1', 'truncate "Task"', 'insert into "Task" values (1)'], 1001),
}


@pytest.mark.parametrize("marks", [[], ['"kept"::text', '"old" is null'], ['("old" > 1 and kept is not null)::text']])
@pytest.mark.parametrize(("texts", "count"), WRITES.values(), ids=WRITES)
def test_the_setting_and_the_table_agree(database, marks, texts, count):
    with closing(database.connect()) as conn:
        conn.execute(SCHEMA)
        catalog = Catalog.read(conn)
        changelog.install(conn, catalog, dict.fromkeys(catalog.tables, marks))
        channel, writes = Channel(conn), [(Query(text), None) for text in texts]
        in_table = changelog.changes(channel.run(BEGIN, *writes, changelog.DRAIN)[-1])
        channel.run(ROLLBACK)
        channel.run(changelog.KEEP)
        kept = changelog.kept(channel.run(BEGIN, *writes, changelog.KEPT)[-1], channel)
    assert len(kept) == count
    assert kept == sorted(kept)
    assert len({change.transaction for change in kept}) <= 1
    # Rows that were rolled back leave the others elsewhere on disk, so a scan meets them in another order.
    assert sorted(repr(change[2:]) for change in kept) == sorted(repr(change[2:]) for change in in_table)


@pytest.mark.parametrize(
    ("body", "can"), [("select 1", True), ("RESET  ALL", False), ("set constraints all deferred", False)]
)
def test_a_function_that_could_get_round_the_setting_rules_it_out(database, body, can):
    with database.connect() as conn:
        conn.execute(f"create function f() returns void language sql as '{body}'")
        assert changelog.can_be_kept(conn) is can
