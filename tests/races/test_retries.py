"""What code does after a fault or a conflict: second effects are found, and honest refusals are not."""

import pytest

from statefence.steps.step import Fault, Overlap, Ref, Send
from statefence.suite.coverage import Coverage
from tests.races.tickets import ISSUE, TAKE, lines, rules, suite_files

RECEIPTS = (
    "create table receipt (id serial primary key, ticket int, line int, due timestamptz, at timestamptz default now());"
)
PAYS = """
import psycopg

def take(dsn, id):
    for tries_left in range({tries})[::-1]:
        try:
            with psycopg.connect(dsn, autocommit=True) as conn:
                if conn.execute("select from ticket where id = %s and state = 'open'", [id]).rowcount:
                    {receipt}
                    conn.execute("update ticket set state = 'taken' where id = %s", [id])
                return
        except psycopg.OperationalError:
            if not tries_left:
                raise
"""
INSERT = 'conn.execute("insert into receipt (ticket, line) select %s, {}", [id])'
WAYS = {
    "always": (INSERT.format(1), {"race/repeat-wrote"}),
    "unless it is there": (INSERT.format("1 where not exists (select from receipt)"), set()),
    "the next line": (INSERT.format("count(*) from receipt"), set()),
    "for another day": (
        INSERT.replace("line", "due").format("now() + count(*) * interval '1 day' from receipt"),
        set(),
    ),
    "with the time of sending": (INSERT.replace("line", "due").format("now()"), {"race/repeat-wrote"}),
    "after clearing up": ('conn.execute("delete from receipt"); ' + INSERT.format(1), set()),
}
REFUSES = """
import psycopg

def take(conn, id):
    try:
        with conn.transaction():
            conn.execute("set transaction isolation level {level}")
            if not conn.execute("select from ticket where id = %s and state = 'open' {lock}", [id]).rowcount:
                return False
            conn.execute("update ticket set state = 'taken' where id = %s", [id])
    except psycopg.OperationalError:
        conn.execute("select count(*) from counter")
        return False
"""
TOUCH = Send("ticket.touch", Ref("ticket", 1))


def touched(files):
    files["specs/ticket.toml"] += 'events.touch = { from = "open", sql = "update ticket set id = id where id = :id" }\n'
    return files


@pytest.mark.parametrize("tries", [1, 2], ids=["the client retries", "the code retries"])
@pytest.mark.parametrize(("receipt", "expected"), WAYS.values(), ids=WAYS)
def test_an_idempotent_event_inserts_each_row_once(bench, tries, receipt, expected):
    code, take = PAYS.format(tries=tries, receipt=receipt), 'idempotent = true, call = "desk:take"'
    lost = Fault("lose", 0, 4 if "delete" in receipt else 2)
    record = bench(code=code, take=take, schema=RECEIPTS).play(ISSUE, Overlap((TAKE,), fault=lost), TAKE)
    assert rules(record.findings) == expected


def test_a_retry_may_finish_the_work_later_and_leave_a_like_audit_row(bench):
    audit = """
    create table audit (op text); alter table ticket add printed bool;
    create function note() returns trigger language plpgsql
    as 'begin insert into audit values (tg_op); return new; end';
    create trigger note after update on ticket for each row execute function note();"""
    code = PAYS.format(tries=1, receipt='conn.execute("update ticket set printed = true where printed is null")')
    opened = bench(code=code, take='idempotent = true, call = "desk:take"', schema=audit)
    record = opened.play(ISSUE, Overlap((TAKE,), fault=Fault("lose", 0, 2)), "settle", TAKE)
    assert (record.attempts[0].applied, record.findings) == (True, [])


LAPSED = """
def take(conn, id):
    if not (row := conn.execute("select until from ticket where state = 'open' and until > now()").fetchone()):
        return False
    return conn.execute("update ticket set state = 'taken' where state = 'open' and until = %s", row).rowcount == 1 {}
"""


@pytest.mark.parametrize(
    ("ending", "rival", "expected"),
    [("", "void", set()), ("or True", "void", {"race/not-applied"}), ("", "renew", set())],
    ids=["sound", "the count is ignored", "a coarse time comes back"],
)
def test_time_passes_while_an_event_is_paused(bench, ending, rival, expected):
    files = suite_files(
        LAPSED.format(ending),
        take='holds = "hold", when = "until > now()", call = "desk:take"',
        schema="alter table ticket add until timestamptz default current_date + 9",
    )
    files["specs/ticket.toml"] += (
        'clock = "until"\nevents.renew = { from = "open", grants = "hold", '
        'sql = "update ticket set until = current_date + 9, id = id where id = :id" }\n'
    )
    renew, held = TAKE._replace(event="ticket.renew"), TAKE._replace(handle=Ref("hold", 1))
    overlap = Overlap((held, TAKE._replace(event=f"ticket.{rival}")), (0, 1, 1), time=1)
    record = bench(files).play(ISSUE, renew, overlap)
    assert "0 [time passes]" in lines(record)
    assert rules(record.findings) - {"race/not-refused"} <= expected
    assert bool(record.findings) is bool(expected)


@pytest.mark.parametrize(
    ("level", "lock", "schedule", "expected"),
    [
        ("serializable", "", (0, 1, 1), set()),
        ("read committed", "for update nowait", (1, 0), set()),
        ("read committed", "for update skip locked", (1, 0), {"race/not-applied"}),
    ],
)
def test_a_refusal_is_excused_by_an_error_that_the_other_event_caused(bench, level, lock, schedule, expected):
    opened = bench(touched(suite_files(REFUSES.format(level=level, lock=lock))))
    record = opened.play(ISSUE, Overlap((TAKE, TOUCH), schedule))
    assert record.attempts[0].outcome.status != "ok"
    assert rules(record.findings) == expected


GIVES_WAY = {
    "a version": """
class StaleDataError(Exception): pass
class Stale(Exception): pass

def take(conn, id):
    [version] = conn.execute("select xmin::text from ticket where id = %s", [id]).fetchone()
    if not conn.execute("update ticket set state = 'taken' where id = %s and xmin::text = %s", [id, version]).rowcount:
        raise {}
""",
    "a try-lock": """
def take(conn, id):
    with conn.transaction():
        return conn.execute("select pg_try_advisory_xact_lock(1) and {}").fetchone()[0] and bool(
            conn.execute("update ticket set state = 'taken' where id = %s", [id]).rowcount)
""",
}


@pytest.mark.parametrize(
    ("way", "word", "keys", "schedule", "expected"),
    [
        ("a version", "StaleDataError", ', refusals = "StaleDataError"', (0, 1, 1), set()),
        ("a version", "Stale", ', refusals = "Stale", optimistic = true', (0, 1, 1), set()),
        ("a version", "Stale", ', refusals = "Stale"', (0, 1, 1), {"race/not-applied"}),
        ("a try-lock", "true", "", (1, 0), set()),
        ("a try-lock", "false", ", optimistic = true", (), {"race/not-applied"}),
    ],
)
def test_an_event_may_give_way_but_only_to_company(bench, way, word, keys, schedule, expected):
    files = suite_files(GIVES_WAY[way].format(word), take=f'call = "desk:take"{keys}')
    touch = "update ticket set id = id where id = :id and pg_advisory_xact_lock(1) is not null"
    files["specs/ticket.toml"] += f'events.touch = {{ from = ["open", "taken"], sql = "{touch}" }}\n'
    record = bench(files).play(ISSUE, Overlap((TAKE, TOUCH), schedule))
    assert record.attempts[0].outcome.status != "ok"
    assert rules(record.findings) == expected


@pytest.mark.parametrize(("guard", "said"), [("threading.Lock()", True), ("contextlib.nullcontext()", False)])
def test_the_report_says_when_the_code_let_nothing_overlap(bench, guard, said):
    code = f"""
import contextlib, threading
guard = {guard}
def take(conn, id):
    with guard:
        return conn.execute("update ticket set state = 'taken' where id = %s and state = 'open'", [id]).rowcount == 1
"""
    coverage = sum((each for each in bench(code=code).results() if isinstance(each, Coverage)), Coverage())
    assert any("one after another" in why for *_, why in coverage.stops) is said


@pytest.mark.parametrize(("transaction", "listed"), [("contextlib.nullcontext()", True), ("conn.transaction()", False)])
def test_a_state_in_which_a_crash_strands_a_row_is_listed(cli, write_suite, transaction, listed):
    files = suite_files(f"""
import contextlib
def take(conn, id):
    with {transaction}:
        if not conn.execute("update ticket set state = 'half' where id = %s and state = 'open'", [id]).rowcount:
            return False
        conn.execute("update ticket set state = 'taken' where id = %s", [id])
""")
    spec = files["specs/ticket.toml"].replace('["open", "taken"', '["open", "half", "taken"')
    inner = 'events.start = { from = "open", to = "half" }\nevents.end = { from = "half", to = "taken" }\n'
    ran = cli("check", "--suite", write_suite(files | {"specs/ticket.toml": spec + inner}), "--only", "race")
    assert ran.code == 0, ran.out
    assert ("a crash leaves rows there" in " ".join(ran.out.split())) is listed
