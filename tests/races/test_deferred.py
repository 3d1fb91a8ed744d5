"""Deferred triggers run in a turn of their own, and their errors still reach the client in reply to its commit."""

import pytest

from statefence.steps.step import Overlap, Ref
from tests.races.tickets import ISSUE, SCHEMA, TAKE, lines, rules, suite_files

ONE_TAKEN = """
create function one_taken() returns trigger language plpgsql as $$ begin
    perform pg_advisory_xact_lock({lock});
    if (select count(*) from ticket where state = 'taken') > 1 then raise exception 'taken'; end if;
    return null;
end $$;
create constraint trigger one_taken after update on ticket initially deferred for each row execute function one_taken();
"""
TAKING = "update ticket set state = 'taken' where id = {} and state = 'open'"
CLIENTS = {
    "in a block": "def take(conn, id):\n with conn.transaction():\n  return conn.execute(SQL, [id]).rowcount == 1",
    "autocommit": "def take(conn, id):\n return conn.execute(SQL, [id]).rowcount == 1",
    "in one query": "def take(conn, id):\n conn.execute(f'begin; {SQL % id}; commit')",
    "in a pipeline": (
        "def take(conn, id):\n with conn.pipeline(), conn.transaction():\n  took = conn.execute(SQL, [id])\n"
        " return took.rowcount == 1"
    ),
    "asyncpg": (
        "import asyncpg\nasync def take(dsn, id):\n conn = await asyncpg.connect(dsn)\n try:\n"
        "  async with conn.transaction():\n   return await conn.execute(SQL % '$1', id) == 'UPDATE 1'\n"
        " finally:\n  await conn.close()"
    ),
    "sql": "",
}
BOTH = (TAKE, TAKE._replace(row=Ref("ticket", 2)))


def files(client, lock):
    how = 'call = "desk:take"' if CLIENTS[client] else f'sql = "{TAKING.format(":id")}"'
    alone = "not exists (select from ticket where state = 'taken')"
    return suite_files(
        f"SQL = {TAKING.format('%s')!r}\n{CLIENTS[client]}",
        take=f'{how}, refusals = "P0001", when = "{alone}"',
        schema=ONE_TAKEN.format(lock=lock),
    )


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(("lock", "expected"), [("1", set()), ("new.id", {"race/not-refused"})])
def test_two_checks_can_run_before_either_commit(bench, client, lock, expected):
    record = bench(files(client, lock)).play(ISSUE, ISSUE, Overlap(BOTH, (0, 0, 1, 1, 0)))
    assert lines(record).index("1 (deferred triggers)") == 3
    assert rules(record.findings) == expected
    assert [attempt.outcome.code for attempt in record.attempts] == ["", "" if expected else "P0001"]


LEDGER = """
create table entry (amount int);
create function post() returns trigger language plpgsql as $$ begin
    insert into entry values (-1); insert into entry values ({credit}); return null;
end $$;
create function balanced() returns trigger language plpgsql as $$ begin
    assert (select sum(amount) from entry) = 0; return null;
end $$;
create constraint trigger post after update on ticket initially deferred for each row execute function post();
create constraint trigger balanced after insert on entry initially deferred for each row execute function balanced();
"""


@pytest.mark.parametrize("client", ["sql", "in a block"])
@pytest.mark.parametrize(("credit", "fails"), [(1, False), (2, True)])
def test_what_a_deferred_trigger_writes_is_checked_once_it_has_ended(bench, client, credit, fails):
    opened = bench(files(client, 1) | {"schema.sql": SCHEMA + LEDGER.format(credit=credit)})
    for step in (TAKE, Overlap((TAKE,))):
        assert [finding.error for finding in opened.play(ISSUE, step).findings] == ["P0004"] * fails


def test_a_transaction_that_has_failed_commits_as_a_rollback(bench):
    code = """
def take(conn, id):
    conn.execute("begin")
    try:
        conn.execute("update ticket set state = 'taken' where id = 1 / 0")
    except Exception:
        assert conn.execute("commit").statusmessage == "ROLLBACK"
    return conn.execute("update ticket set state = 'taken' where id = %s and state = 'open'", [id]).rowcount == 1
"""
    record = bench(code=code, schema=ONE_TAKEN.format(lock=1)).play(ISSUE, Overlap((TAKE,)))
    assert (record.findings, lines(record).count("0 (deferred triggers)")) == ([], 1)
