"""Nothing is written, every wait ends, a failed look is no pass, and no password shows."""

import os
import signal
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from statefence.cli import app
from statefence.live import judgement
from statefence.postgres import readonly

LIVE = "--only", "rows,invariants"
FUNCTIONS = """
insert into job (lane) values ('a');
create sequence tick;
create function wipe() returns int language sql as 'delete from job returning 1';
create function sneak() returns int language plpgsql as $$
begin perform set_config('transaction_read_only', null, true); delete from job; return 1; end $$;
"""


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("select wipe()", "tried to write"),
        ("select nextval('tick')", "tried to write"),
        ("select lo_create(0)", "tried to write"),
        ("select sneak()", "Could not check bad"),
        ("select set_config('transaction_read_only', 'off', true), wipe()", "Could not check bad"),
        ("select where set_config('row_security', 'on', true) = ''", "turned row security on"),
        ("select pg_advisory_lock(1)", "does more than read"),
        ("select pg_replication_slot_advance('s', '0/0')", "does more than read"),
        ("select pg_sleep(30)", "No answer within"),
        ("select set_config('statement_timeout', '0', false), pg_sleep(30)", "No answer within"),
        ("select from absent", "does not exist"),
    ],
)
def test_an_invariant_that_misbehaves_is_undecided_even_for_the_owner(cli, live, jobs, series, query, said):
    db = live(jobs({"invariants/bad.sql": query}), FUNCTIONS)
    args = "--suite", db.root, "--db", db.database.url, "--timeout", 0.7 if "sleep" in query else 30
    ran = cli("preflight", *args, "--only", "invariants")
    assert (ran.code, said in ran.out) == (2, True), ran.out
    ran = cli("metrics", *args, report=False)
    found = series(ran.stdout)
    assert (ran.code, found["invariant_up", "bad"], found["invariant_up", "step_of_unclaimed_job"]) == (2, 0, 1)
    assert ("invariant_violations", "bad") not in found
    left = "select count(*), (select is_called from tick), (select count(*) from pg_largeobject_metadata) from job"
    assert db.ask(left) == [(1, False, 0)]


@pytest.mark.parametrize(
    "query", ["select 1; commit; delete from job", "with d as (delete from job returning 1) table d"]
)
def test_an_invariant_that_writes_is_refused_at_load(cli, live, jobs, query):
    db = live(jobs(), FUNCTIONS)
    args = "--suite", jobs({"invariants/bad.sql": query}), "--db", db.database.url
    assert [cli("preflight", *args).code, cli("metrics", *args, report=False).code] == [2, 2]
    assert db.ask("select count(*) from job") == [(1,)]


def test_users_sql_stays_as_written_and_is_counted_on_the_server(cli, live, jobs, counts):
    query = "select n, n, '%s {x} :y' as \"%\" from generate_series(1, 400000) n where n % 2 = 0; -- end"
    ran = cli("preflight", *live(jobs({"invariants/many.sql": query})).args, *LIVE)
    assert counts(ran) == {"many": 200000}
    assert ran.report["findings"][0]["evidence"][0]["rows"][:1] == [["2", "2", "%s {x} :y"]]


def test_row_security_is_not_taken_for_an_empty_table(cli, live, jobs, series):
    db = live(jobs(), "alter table step enable row level security")
    ran = cli("preflight", *db.args)
    assert (ran.code, "Row security would hide rows" in ran.out) == (2, True)
    found = series(cli("metrics", *db.args, report=False).stdout)
    assert [found["lifecycle_up", "job"], found["lifecycle_up", "step"]] == [1, 0]
    assert found["invariant_up", "step_of_unclaimed_job"] == 0
    assert ("lifecycle_rows", "step", "open") not in found


def test_a_locked_table_gives_an_error_and_spares_the_others(cli, live, jobs, series):
    db = live(jobs())
    with db.database.connect() as conn, conn.transaction():
        conn.execute("lock table step")
        ran = cli("preflight", *db.args, "--lock-timeout", 0.05)
        found = series(cli("metrics", *db.args, "--lock-timeout", 0.05, report=False).stdout)
    assert (ran.code, "holds a lock" in ran.out) == (2, True)
    assert [found["invariant_up", "job/null-state"], found["invariant_up", "step/null-state"]] == [1, 0]


def test_a_frozen_server_is_hung_up_on(database, monkeypatch):
    monkeypatch.setattr(readonly, "GRACE_SECONDS", 0.5)
    with readonly.LiveDatabase(database.url, readonly.Limits(statement=0.5)) as db:
        with db.read() as conn:
            backend = conn.info.backend_pid
        os.kill(backend, signal.SIGSTOP)
        try:
            with pytest.raises(readonly.CannotLook, match="did not answer"), db.read():
                pass
        finally:
            os.kill(backend, signal.SIGCONT)
        with db.read() as conn:
            assert conn.info.backend_pid != backend


def test_an_empty_database_is_no_pass(cli, jobs, database):
    assert cli("preflight", "--suite", jobs(), "--db", database.url).code == 2


def test_no_password_shows(cli, live, jobs, tmp_path, monkeypatch):
    db = live(jobs())
    wrong = replace(db.reader, password="s3cret-wrong")
    urls = [db.url, wrong.url, replace(db.reader, name="absent").url, f"{db.url}?s3cret=1", f"x{db.url}"]
    urls.append(f"host={wrong.host} port={wrong.port} user={wrong.user} password={wrong.password}")
    for url in urls:
        monkeypatch.setenv("STATEFENCE_DB", url)
        checked = cli("preflight", "--suite", db.root, *LIVE, "--junit", tmp_path / "junit.xml")
        exported = cli("metrics", "--suite", db.root, report=False)
        assert [checked.code, exported.code] == [0 if url == db.url else 2] * 2
        assert "s3cret" not in f"{checked.out}{checked.report}{exported.out}{(tmp_path / 'junit.xml').read_text()}"


def test_a_database_must_be_named(cli, jobs, monkeypatch):
    monkeypatch.delenv("STATEFENCE_DB", raising=False)
    ran = cli("preflight", "--suite", jobs())
    assert (ran.code, "STATEFENCE_DB" in ran.out) == (2, True)


@pytest.mark.parametrize(
    ("meanwhile", "rows"),
    [
        ("", {"queued": 1}),
        ("delete from job", {}),
        ("delete from job; insert into job (lane) values ('b')", {}),
        ("insert into job (lane) values ('b')", {"queued": 2}),
    ],
)
def test_a_rule_that_holds_eventually_is_broken_by_rows_that_stay(
    cli, live, jobs, counts, monkeypatch, meanwhile, rows
):
    query = "-- settles: claim\nselect id, clock_timestamp() from job where state = 'queued'"
    db = live(jobs({"invariants/queued.sql": query}), "insert into job (lane) values ('a')")
    monkeypatch.setattr(judgement, "sleep", lambda _: db.run(meanwhile))
    ran = cli("preflight", *db.args, *LIVE)
    assert (counts(ran), ran.report["undecided"]) == (rows, [])


@pytest.mark.parametrize(("error", "said"), [(KeyError, "Please report this"), (KeyboardInterrupt, "interrupted")])
def test_a_command_without_a_report_never_exits_with_1(jobs, monkeypatch, error, said):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr("statefence.engine.alerts.alerts", fail)
    result = CliRunner().invoke(app, ["alerts", "--suite", str(jobs())])
    assert (result.exit_code, said in result.output) == (2, True)
