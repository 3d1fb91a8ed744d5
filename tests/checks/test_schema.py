"""Each case is a schema, a spec, and exactly what the phase must say of them."""

import re
from importlib.resources import files

import pytest

from statefence.checks.schema import check_schema, check_unspecified
from statefence.postgres.catalog import Catalog
from statefence.suite.errors import SuiteError
from statefence.suite.findings import Finding
from statefence.suite.load import load_suite
from tests.checks.schemas.broken import BROKEN
from tests.checks.schemas.pieces import (
    ENDED,
    NOISE,
    TERMINAL,
    TIMES,
    job,
    trigger,
)
from tests.checks.schemas.sound import SOUND

SPEC = """
table = "job"
column = "state"
states = ["new", "run", "done", "dead"]
initial = ["new"]
terminal = ["done", "dead"]
events.start = { from = "new", to = "run" }
events.end = { from = "run", to = ["done", "dead"] }
"""

UNDECIDED = {
    "no value": (job("code text not null check (md5(code) like '5d41402a%')"), "", '[probe.job]\ncode = "..."'),
    "no value in one state": (
        job("code text check (state <> 'done' or coalesce(md5(code), '') like '5d41402a%')"),
        "",
        '[probe.done]\ncode = "..."',
    ),
    "no parent": (
        "create table p (id int primary key, code text not null check (md5(code) = 'x'));"
        + job("p int not null references p"),
        "",
        '[probe.p]\ncode = "..."',
    ),
    "no value to set": (job("reason text check (md5(reason) = 'x')"), 'implies.new.null = "reason"', 'reason = "..."'),
    "guard cannot be passed": (
        job("code text")
        + trigger("new.state = 'run' and md5(new.code) is distinct from 'x'", f"{ENDED} and new.state <> 'run'"),
        TERMINAL,
        '[probe.run]\ncode = "..."',
    ),
    "no partition": ("create table job (state text) partition by list (state)", "", "no partition"),
}


@pytest.fixture(scope="module")
def owner(server):
    """A connection with no more than an owner's rights."""
    database = server.create_database()
    with database.connect() as conn:
        conn.execute(f'grant create on database "{database.name}" to pg_database_owner; set role pg_database_owner')
        yield conn
    server.drop(database)


@pytest.fixture
def prepare(owner, write_suite):
    def prepare(schema, extra="", settings=""):
        owner.execute('drop schema if exists public, "A b" cascade; create schema public')
        owner.execute(schema)
        replaced = {line.split(" = ")[0] for line in extra.replace("expression", "column").splitlines()}
        kept = [line for line in SPEC.splitlines() if line.split(" = ")[0] not in replaced]
        root = write_suite({"statefence.toml": settings, "specs/job.toml": "\n".join([*kept, extra])})
        return owner, Catalog.read(owner), load_suite(root)

    return prepare


@pytest.fixture
def check(prepare):
    def check(schema, extra=""):
        conn, catalog, suite = prepare(schema, extra)
        return list(check_schema(conn, catalog, suite, suite.specs["job"]))

    return check


@pytest.mark.parametrize("case", SOUND)
def test_sound_schema_raises_no_alarm(check, case):
    assert check(*SOUND[case]) == []


@pytest.mark.parametrize("case", BROKEN)
def test_each_fault_is_one_finding(check, case):
    schema, extra, expected = BROKEN[case]
    rule, _, text = expected.partition(" ")
    results = check(schema, extra)
    assert [getattr(result, "rule", result) for result in results] == [f"schema/{rule}"]
    assert re.search(text, results[0].message)
    assert results[0].mend


@pytest.mark.parametrize("case", UNDECIDED)
def test_what_cannot_be_probed_is_no_pass(check, case):
    schema, extra, text = UNDECIDED[case]
    (result,) = check(schema, extra)
    assert not isinstance(result, Finding)
    assert text in result.message


def test_promises_of_an_expression_are_probed(check):
    schema = "create table job (id int primary key, began date, ended date);"
    promises = f'{TIMES}\n{TERMINAL}\nimplies.done.set = "began"'
    assert [result.rule for result in check(schema, promises)][1:] == ["schema/implied-column", "schema/guard-gap"]
    schema += "alter table job add check (ended is null or began is not null);"
    assert len(check(schema + trigger("old.ended is not null and new.ended is null"), promises)) == 1


@pytest.mark.parametrize(
    ("probe", "problem"),
    [("jobs.note = 1", "Did you mean 'job'"), ("job.nte = 1", "Did you mean 'note'"), ("new.id = 'x'", "integer")],
)
def test_mistaken_probe_values_name_their_place(check, probe, problem):
    with pytest.raises(SuiteError, match=f"specs/job.toml.*{problem}"):
        check(job(), f"probe.{probe}")


def test_the_database_is_left_as_it_was(check, owner):
    check(job("parent int not null references job") + NOISE + trigger(ENDED), TERMINAL)
    assert owner.execute(
        "select (select count(*) from job), (select is_called from job_id_seq), count(*), bool_and(tgenabled = 'O') "
        "from pg_trigger where tgrelid = 'job'::regclass"
    ).fetchone() == (0, False, 6, True)


def test_procrastinate_has_one_unused_label(check):
    spec = """table = "procrastinate_jobs"\ncolumn = "status"\ninitial = "todo"\nterminal = ["succeeded"]
states = ["todo", "doing", "succeeded", "failed", "cancelled", "aborted"]
events.start = { from = "todo", to = "doing" }\nevents.end = { from = "doing", to = "succeeded" }"""
    (finding,) = check((files("procrastinate") / "sql/schema.sql").read_text(), spec)
    assert "accepts 'aborting'," in finding.message


def test_only_status_like_columns_need_a_spec(prepare):
    schema = """
    create type kind as enum ('new', 'active'); create type step as enum ('queued', 'done');
    create table address (city text, state char(2) default 'CA');
    create table office (state text check (state in ('NY', 'OR')));
    create table login (state text not null);
    create table call (url text, status int, http_status int default 200, kind kind);
    create table person (marital_status text check (marital_status in ('single', 'married')));
    create table job_history (status step); create table job_events (state step); create table "JobLog" (status step);
    create table move (old_status step, new_status step); create table refused (status step);
    create table statuses (status text primary key);
    create table task (status varchar(10));
    create table "Order" (city text, state text default 'pending', "paymentStatus" step);
    create table ticket (status smallint default 0, phase step) partition by list (status);
    create table ticket_0 partition of ticket default;
    """
    found = check_unspecified(*prepare(job() + schema, settings='journals = ["refused"]'))
    assert {f"{finding.lifecycle}.{finding.column}" for finding in found} == {
        *("task.status", "Order.state", "Order.paymentStatus", "ticket.status", "ticket.phase")
    }
