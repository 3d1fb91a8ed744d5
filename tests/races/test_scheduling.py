"""Explicit schedules, for what the scheduler must do at a given moment."""

import sys

import pytest

from statefence.steps.step import Fault, Overlap
from tests.races.tickets import ISSUE, TAKE, VOID_IT, lines, rules

TAKES = "update ticket set state = 'taken' where id = %s and state = 'open'"
END = f'return conn.execute("{TAKES}", [id]).rowcount == 1'


def test_an_autocommitted_statement_is_held_open_before_its_commit(bench):
    record = bench(code=f"def take(conn, id):\n {END}").play(ISSUE, Overlap((TAKE, TAKE), (0, 1)))
    assert [line[:14] for line in lines(record)] == [
        *("0 update ticke", "1 update ticke", "1 [waits for t", "0 (commit)", "0 [ticket 1 op", "0 [succeeds]"),
        *("1 [goes on]", "1 (commit)", "1 [is refused]"),
    ]
    assert not record.findings


def test_a_query_of_several_statements_is_scheduled_one_at_a_time(bench):
    code = """
def take(conn, id):
    cursor = conn.execute(f"begin; lock counter; select state from ticket where id = {id}; "
                          f"update ticket set state = 'taken' where id = {id} and state = 'open'; commit")
    tags = [each.statusmessage for each in cursor.results()]
    return tags == ["BEGIN", "LOCK TABLE", "SELECT 1", "UPDATE 1", "COMMIT"]
"""
    opened = bench(code=code)
    record = opened.play(ISSUE, Overlap((TAKE, VOID_IT), (0, 0, 1, 1)))
    assert lines(record).index("1 [succeeds]") > 2
    assert lines(record)[-1] == "0 [is refused]"
    assert lines(opened.play(ISSUE, Overlap((TAKE,))))[-1] == "0 [succeeds]"


def test_an_error_in_such_a_query_undoes_all_of_it(bench):
    query = "update ticket set state = 'taken'; select 1 / 0 from ticket; delete from ticket"
    code = f"def take(conn, id): conn.execute({query!r})"
    record = bench(code=code).play(ISSUE, Overlap((TAKE,)))
    assert lines(record)[2] == "0 [fails with 22012]"
    assert not record.attempts[0].wrote


@pytest.mark.parametrize(("fault", "lands"), [(("cut", 0, 0), False), (("cut", 0, 1), False), (("lose", 0, 1), True)])
def test_a_cut_rolls_back_and_a_lost_reply_does_not(bench, fault, lands):
    record = bench(code=f"def take(conn, id):\n {END}").play(ISSUE, Overlap((TAKE,), fault=Fault(*fault)))
    assert (record.attempts[0].outcome.status, bool(record.attempts[0].wrote)) == ("fault", lands)
    assert not record.findings


def test_a_connection_that_never_reconnects_still_meets_every_fault(bench):
    code = f"""
import functools, psycopg
connection = functools.cache(lambda: psycopg.connect(autocommit=True))
def take(id):
    conn = connection()
    {END}
"""
    opened = bench(code=code)
    for _ in range(3):
        assert "0 [the connection is cut]" in lines(opened.play(ISSUE, Overlap((TAKE,), fault=Fault("cut", 0, 1))))
    assert opened.play(ISSUE, TAKE).attempts[0].applied


def test_a_long_event_is_no_hang(bench):
    code = f'def take(conn, id):\n conn.cursor().executemany("select %s from counter", [[1]] * 2100)\n {END}'
    assert lines(bench(code=code).play(ISSUE, Overlap((TAKE,))))[-1] == "0 [succeeds]"


@pytest.mark.parametrize("actors", [2, 3])
def test_a_deadlock_is_found_without_the_server_even_if_the_code_retries(bench, actors):
    code = f"""
import psycopg
def take(conn, id, first):
    conn.execute("set deadlock_timeout = '1h'")
    while True:
        try:
            with conn.transaction():
                for row in (first, first % {actors} + 1):
                    conn.execute("select from counter where id = %s for update", [row])
                {END}
        except psycopg.OperationalError:
            pass
"""
    opened = bench(code=code, take='call = "desk:take", args.first = [1, 2, 3]')
    sends = tuple(TAKE._replace(args=(("first", number + 1),)) for number in range(actors))
    [finding] = opened.play(ISSUE, Overlap(sends, (*range(actors), *range(actors)))).findings
    assert finding.rule == "race/deadlock"
    assert finding.message.count("which waits for") == actors - 1


def test_waiting_for_oneself_on_a_second_connection_is_a_deadlock(bench):
    code = f"""
import psycopg
def take(dsn, id):
    with psycopg.connect(dsn) as outer, psycopg.connect(dsn) as conn:
        outer.execute("select from ticket for update")
        {END}
"""
    [finding] = bench(code=code).play(ISSUE, Overlap((TAKE,))).findings
    assert "a lock that it holds on another connection" in finding.message


def test_two_statements_at_once_on_one_row_are_no_deadlock(bench):
    code = """
import asyncio, asyncpg
async def take(dsn, id):
    async with asyncpg.create_pool(dsn, min_size=2, max_size=2) as pool:
        await asyncio.gather(*(pool.execute("update counter set n = n + 1 where id = $1", 1) for _ in range(2)))
        return await pool.execute("update ticket set state = 'taken' where id = $1", id) == "UPDATE 1"
"""
    record = bench(code=code).play(ISSUE, Overlap((TAKE,)))
    assert (record.findings, lines(record)[-1]) == ([], "0 [succeeds]")


def test_a_pool_of_one_that_is_used_twice_raises_no_false_alarm(bench):
    code = f"""
import os, psycopg_pool
pool = psycopg_pool.ConnectionPool(os.environ["DATABASE_URL"], min_size=1, open=True, reconnect_timeout=0.1)
def take(id):
    with pool.connection() as conn:
        conn.execute("select from counter")
    with pool.connection() as conn:
        {END}
"""
    assert bench(code=code).explore() == []


def test_a_row_that_one_caller_claims_and_another_returns_is_no_finding(bench):
    code = """
import psycopg, threading
claimed, handed, first = [], threading.Event(), threading.Lock()
def take(dsn):
    with psycopg.connect(dsn, autocommit=True) as conn:
        if first.acquire(blocking=False):
            claimed.extend(conn.execute("update ticket set state = 'taken' returning id"))
            conn.execute("select from counter")
            return None
    return claimed.pop()
"""
    take = TAKE._replace(row=None)
    record = bench(code=code, take='picks = true, call = "desk:take"').play(ISSUE, Overlap((take, take), (0, 0, 1)))
    assert not record.findings


HANGS = {
    "in Python": ("def take(conn, id):\n import time\n while stuck: time.sleep(0.01)", "(at desk.py:4)"),
    "in a coroutine": (
        "async def take(id):\n import asyncio\n if stuck: await asyncio.Event().wait()",
        "(at desk.py:4)",
    ),
    "blocking the loop": ("async def take(id):\n import time\n while stuck: time.sleep(0.01)", "(at desk.py:4)"),
    "in SQL": (
        "def take(conn, id):\n if stuck: conn.execute('select pg_sleep(600) from ticket for update')",
        "was running: select pg_sleep(600)",
    ),
    "polling": ("def take(conn, id):\n while stuck: conn.execute('table counter')", "(at desk.py:3)"),
}


@pytest.mark.parametrize("step", [TAKE, Overlap((TAKE, VOID_IT))], ids=["alone", "overlapping"])
@pytest.mark.parametrize("how", HANGS)
def test_a_call_that_never_returns_is_placed_and_the_run_goes_on(bench, how, step):
    code, place = HANGS[how]
    opened = bench(code=f"stuck = True\n{code}", settings="timeout = 0.5")
    [finding] = opened.play(ISSUE, step).findings
    assert finding.rule.endswith("/hang")
    assert place in finding.message
    sys.modules["desk"].stuck = False
    assert opened.play(ISSUE, TAKE).attempts[0].outcome.status == "ok"
    assert opened.play(ISSUE, VOID_IT).attempts[0].applied


def test_no_password_is_shown(bench):
    code = "def take(conn, dsn, id):\n conn.execute(f\"select '{dsn}' from ticket\")\n raise ValueError(dsn)"
    opened = bench(code=code)
    record = opened.play(ISSUE, Overlap((TAKE,)))
    shown = f"{lines(record)} {record.findings[0].message}"
    assert rules(record.findings) == {"race/error"}
    assert shown.count(":***@") == 2
    assert opened.database.password not in shown
