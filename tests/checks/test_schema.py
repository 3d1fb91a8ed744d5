"""Each case is a schema, a spec, and exactly what the phase must say of them."""

import re
from importlib.resources import files

import pytest

from statefence.checks.schema import check_schema, check_unspecified
from statefence.postgres.catalog import Catalog
from statefence.suite.errors import SuiteError
from statefence.suite.findings import Finding
from statefence.suite.load import load_suite

SPEC = """
table = "job"
column = "state"
states = ["new", "run", "done", "dead"]
initial = ["new"]
terminal = ["done", "dead"]
events.start = { from = "new", to = "run" }
events.end = { from = "run", to = ["done", "dead"] }
"""
STATES = "('new', 'run', 'done', 'dead')"
STATE = f"state text not null default 'new' check (state in {STATES})"
ENDED = "old.state in ('done', 'dead') and new.state <> old.state"
UNLISTED = "new.state <> old.state and old.state || new.state not in ('newrun', 'rundone', 'rundead')"
UNKNOWN = f"new.state not in {STATES}"
REASON = "reason text, check ((state = 'dead') = (reason is not null))"
IMPLIES = 'implies = { dead = { set = "reason" }, new = { null = "reason" } }'
TERMINAL, EDGES = 'guard = "terminal"', 'guard = "edges"'
METADATA = f"{TERMINAL}\nmetadata = true"
PARTS = """
create table job (id int, lane int, state text not null, reason text, primary key (id, lane)) partition by {};
create table a partition of job for values {}; create table b partition of job for values {};
"""
BY_LIST = PARTS.format("list (lane)", "in (1)", "in (77)")
BY_HASH = PARTS.format("hash (id)", "with (modulus 2, remainder 0)", "with (modulus 2, remainder 1)")
BY_STATE = """
create table job (id int, state text not null) partition by list (state);
create table a partition of job for values in ('new', 'run');
create table b partition of job for values in ('done', 'dead');
"""


def job(*columns, state=STATE):
    return f"create table job (id serial primary key, {', '.join([state, *columns])}, note text);"


def trigger(*tests, on="after update", name="guard", table="job", then="raise exception 'no'", deferred=False):
    body = "\n".join(f"if {test} then {then}; end if;" for test in tests)
    kind, late = ("constraint", "initially deferred") if deferred else ("", "")
    return f"""
    create function {name}() returns trigger language plpgsql as $$ begin\n{body}\nreturn new; end $$;
    create {kind} trigger {name} {on} on {table} {late} for each row execute function {name}();"""


def shape(state):
    columns = (f"c{n} is {'not' if (n + len(state)) % 2 else ''} null" for n in range(18))
    return " and ".join([f"state = {state}", *columns])


def closed(table, tail=""):
    return f"alter table {table} add check (state in {STATES}) {tail};"


OPEN = job(state="state text not null")
NOISE = trigger("current_setting('app.actor', true) is null", on="before insert or update", name="actor")
EPOCH = "new.state = 'run' and new.epoch <> old.epoch + 1"
KIND = "kind text not null default 'a' check (kind in ('a', 'b', 'c'))"
CODES = "states = { new = 0, run = 1, done = 2, dead = 9 }"
LOOKUP = "create table s (name text primary key); insert into s values ('new'), ('run'), ('done'), ('dead'){};"
TIMES = """expression = "case when ended is not null then 'done' when began is not null then 'run' else 'new' end"
states = ["new", "run", "done"]\nterminal = ["done"]\nevents.end = { from = "run", to = "done" }"""

SOUND = {
    "check": (job(), ""),
    "enum": (f"create type s as enum {STATES};" + job(state="state s not null"), ""),
    "domain over enum": (f"create type e as enum {STATES}; create domain s e not null;" + job(state="state s"), ""),
    "domain": (f"create domain s text not null check (value in {STATES});" + job(state="state s"), ""),
    "lookup": (LOOKUP.format("") + job(state="state text not null references s initially deferred"), ""),
    "char": (job(state=f"state char(6) not null check (state in {STATES})"), ""),
    "citext": ("create extension citext;" + job(state=f"state citext not null check (state in {STATES})"), ""),
    "regex": (job(state="state text not null check (state ~ '^(new|run|done|dead)$')"), ""),
    "codes": (job(state="state smallint not null check (state in (0, 1, 2, 9))"), CODES),
    "null refused by a check": (job(state=f"state text check (state is not null and state in {STATES})"), ""),
    "closed by shapes": (
        job(
            "reason text",
            "check (state in ('new', 'run', 'done') and reason is null or state = 'dead' and reason is not null)",
            state="state text not null",
        ),
        IMPLIES,
    ),
    "closed by trigger": (OPEN + trigger(UNKNOWN, on="before insert or update"), ""),
    "closed at commit": (OPEN + trigger(UNKNOWN, on="after insert or update", deferred=True), ""),
    "rewritten": (OPEN + trigger(UNKNOWN, on="before insert or update", then="new.state := 'new'"), ""),
    "skipped": (OPEN + trigger(UNKNOWN, on="before insert or update", then="return null"), ""),
    "gone": (job(), 'states = ["new", "run", "done", "dead", "deleted"]\ngone = "deleted"'),
    "implied": (job(REASON), IMPLIES),
    "implied through a chain": (
        job(
            "at date, reason text, check ((state = 'dead') = (at is not null)), check ((at is null) = (reason is null))"
        ),
        IMPLIES,
    ),
    "implied by trigger": (
        job("reason text") + trigger("(new.state = 'dead') = (new.reason is null)", on="after insert or update"),
        IMPLIES,
    ),
    "filled by trigger": (
        job("reason text") + trigger("new.state = 'dead'", on="before insert or update", then="new.reason := 'x'"),
        'implies.dead.set = "reason"',
    ),
    "terminal guard": (job(REASON) + trigger(ENDED), METADATA),
    "edge guard": (job(REASON) + trigger(UNLISTED), EDGES),
    "deferred guard": (job() + trigger(ENDED, deferred=True), TERMINAL),
    "guard wants an epoch": (job("epoch int not null default 0") + trigger(EPOCH, UNLISTED), EDGES),
    "guard wants an epoch, in one test": (job("epoch int not null") + trigger(f"{EPOCH} or {UNLISTED}"), EDGES),
    "guard wants an epoch and a holder": (
        job("epoch int not null, holder text")
        + trigger(f"{EPOCH} or new.state = 'run' and new.holder is null", UNLISTED),
        EDGES,
    ),
    "guard wants an approved row": (
        job("approved bool not null") + trigger(f"new.state = 'run' and not old.approved or {UNLISTED}"),
        EDGES,
    ),
    "guard refuses a listed edge": (job() + trigger(f"{UNLISTED} or old.state = 'new'"), EDGES),
    "guard freezes": (job(REASON) + trigger("old.state in ('done', 'dead')"), f"{TERMINAL}\n{IMPLIES}"),
    "guard on insert": (
        job(REASON) + trigger(UNLISTED) + trigger("new.state <> 'new'", on="before insert", name="start"),
        f"{EDGES}\n{IMPLIES}",
    ),
    "guard reads a stamp": (
        job("at timestamptz")
        + trigger("new.state <> 'new'", on="before insert", name="start")
        + trigger("new.state in ('done', 'dead')", on="before update", then="new.at := now()", name="stamp")
        + trigger("old.at is not null and new.state <> old.state"),
        TERMINAL,
    ),
    "guard reads a table": (
        job()
        + "create table edge as values ('new', 'run'), ('run', 'done'), ('run', 'dead');"
        + trigger("new.state <> old.state and (old.state, new.state) not in (table edge)"),
        EDGES,
    ),
    "guard is a rule": (job() + f"create rule guard as on update to job where {ENDED} do instead nothing", TERMINAL),
    "must agree with its parent": (
        "create table p (id int primary key, state text default 'new');"
        + job("p int not null references p", REASON)
        + trigger("new.state <> (select state from p)", on="after insert or update", name="agree", deferred=True)
        + trigger(ENDED),
        f"{METADATA}\n{IMPLIES}",
    ),
    "every update needs a version": (
        job("v int not null default 40") + trigger("new.v <> old.v + 1", on="before update", name="v") + trigger(ENDED),
        METADATA,
    ),
    "wide shapes": (
        job(*(f"c{n} text" for n in range(18)), f"check ({' or '.join(map(shape, STATES[1:-1].split(', ')))})"),
        'implies.new.set = "c0"\nimplies.done.null = "c0"',
    ),
    "not valid, and no promise": (job("n int") + "alter table job add check (state <> 'run' or n > 0) not valid", ""),
    "operator": (
        job() + trigger(f"{ENDED} and (old.state, new.state) <> ('dead', 'new')"),
        TERMINAL + '\nevents.retry = { from = "dead", to = "new", operator = true }',
    ),
    "before trigger edits": (
        job("at timestamptz")
        + trigger(ENDED)
        + trigger("new.state <> old.state", on="before update", name="touch", then="new.at := now()"),
        METADATA,
    ),
    "unrelated trigger refuses all": (job(REASON) + NOISE + trigger(ENDED), f"{METADATA}\n{IMPLIES}"),
    "unrelated not valid": (job(REASON) + "alter table job add check (length(reason) < 9) not valid", IMPLIES),
    "unrelated disabled": (job() + trigger("new.note = ''") + "alter table job disable trigger guard", ""),
    "partitions": (BY_LIST + closed("a") + closed("b") + trigger(ENDED), TERMINAL),
    "partitioned by state": (BY_STATE, ""),
    "row security": (
        job() + trigger(ENDED) + "alter table job enable row level security, force row level security",
        TERMINAL,
    ),
    "no key": (f"create table job ({STATE}); insert into job values ('run');" + trigger(ENDED), TERMINAL),
    "quoted": (
        f"""create schema "A b"; create table "A b"."J%s""x" ("Id" int primary key, {STATE}, "why's" text);"""
        + trigger(ENDED, table='"A b"."J%s""x"'),
        f"""table = '"A b"."J%s""x"'\n{METADATA}""",
    ),
    "supplied": (job("code text not null check (md5(code) like '5d41402a%')"), 'probe.job.code = "hello"'),
    "supplied for a state": (
        job("code text check (state <> 'done' or coalesce(md5(code), '') like '5d41402a%')"),
        'probe.done.code = "hello"',
    ),
}

BROKEN = {
    "open": (OPEN, "", "extra-state 'unlisted'"),
    "open and short": (job(state="state varchar(4) not null"), "", "extra-state 'z'"),
    "extra literal": (job(state=STATE.replace("'run'", "'run', 'it''s'")), "", "extra-state 'it''s'"),
    "extra label": (
        "create type s as enum ('new', 'run', 'done', 'dead', 'old');" + job(state="state s not null"),
        "",
        "extra-state 'old'",
    ),
    "extra lookup row": (LOOKUP.format(", ('old')") + job(state="state text not null references s"), "", "extra-state"),
    "extra in a domain": (
        f"create domain s text check (value in {STATES} or value = 'old');" + job(state="state s not null"),
        "",
        "extra-state 'old'",
    ),
    "extra in a function": (
        f"create function ok(s text) returns bool language sql as $$ select s in {STATES} or s = 'old' $$;"
        + job(state="state text not null check (ok(state))"),
        "",
        "extra-state 'old'",
    ),
    "extra in a table that a trigger reads": (
        LOOKUP.format(", ('old')")
        + OPEN
        + trigger("new.state not in (select name from s)", on="after insert or update"),
        "",
        "extra-state 'old'",
    ),
    "any case": (job(state=f"state text not null check (lower(state) in {STATES})"), "", "extra-state 'NEW'"),
    "unanchored": (job(state="state text not null check (state ~ '^new|run|done|dead$')"), "", "extra-state"),
    "code in a range": (job(state="state int not null check (state between 0 and 9)"), CODES, "extra-state '3'"),
    "open behind another check": (
        job("at date check ((state in ('new', 'run', 'done', 'dead')) = (at is null))", state="state text not null"),
        "",
        "extra-state",
    ),
    "open behind a seed row": (
        job("lane text not null unique", state="state text not null") + "insert into job values (30001, 'new', 'a')",
        "",
        "extra-state",
    ),
    "open behind a trigger": (OPEN + NOISE, "", "extra-state"),
    "closed on update only": (OPEN + trigger(UNKNOWN), "", "extra-state by INSERT"),
    "closed on insert only": (OPEN + trigger(UNKNOWN, on="before insert"), "", "extra-state by UPDATE"),
    "check holds a null": (job(state=STATE.replace("'run'", "'run', null")), "", "extra-state"),
    "nullable": (job(state=STATE.replace("not null", "")), "", "null-state"),
    "missing literal": (job(state=STATE.replace("'run', ", "")), "", "refused-state run"),
    "missing label": (
        "create type s as enum ('new', 'done', 'dead');" + job(REASON, state="state s not null"),
        "",
        "refused-state run",
    ),
    "too short": (job(REASON, state=STATE.replace("text", "varchar(3)")), "", "refused-state done, dead"),
    "missing lookup row": (
        LOOKUP.format("") + "delete from s where name = 'run';" + job(state="state text not null references s"),
        "",
        "refused-state run",
    ),
    "missing shape": (
        job("at date check (state in ('new', 'run') and at is null or state = 'done' and at is not null)"),
        "",
        "refused-state dead",
    ),
    "missing in a trigger": (
        OPEN + trigger(UNKNOWN.replace("'run', ", ""), on="after insert or update"),
        "",
        "refused-state run",
    ),
    "one way only": (
        job("reason text check (state <> 'dead' or reason is not null)"),
        IMPLIES,
        "implied-column set in new",
    ),
    "passes on null": (
        job("reason text check (state <> 'dead' or reason <> '')"),
        IMPLIES,
        "implied-column NULL in dead",
    ),
    "either of two": (
        job("at date, reason text, check ((state = 'dead') = (at is not null or reason is not null))"),
        IMPLIES,
        "implied-column NULL in dead",
    ),
    "both of two": (
        job("at date, reason text, check ((state = 'dead') = (at is not null and reason is not null))"),
        IMPLIES,
        "implied-column set in new",
    ),
    "excused by another column": (
        job("n int not null default 0, reason text, check ((state = 'dead') = (reason is not null) or n > 40)"),
        IMPLIES,
        "implied-column",
    ),
    "hidden by a value list": (
        job("reason text check (reason in ('lost', 'late')), check (state <> 'dead' or reason is not null)"),
        IMPLIES,
        "implied-column set in new",
    ),
    "hidden by a foreign key": (
        job("reason int references job check (reason <> id), check (state <> 'dead' or reason is not null)"),
        IMPLIES,
        "implied-column set in new",
    ),
    "implied on change of state only": (
        job("reason text")
        + trigger("(new.state = 'dead') = (new.reason is null)", on="after insert or update of state"),
        IMPLIES,
        "implied-column by UPDATE",
    ),
    "contradicted": (job(REASON), 'implies.dead.null = "reason"', "implied-column set in dead"),
    "no guard": (job(REASON), TERMINAL, "guard-gap dead -> new"),
    "no guard behind a trigger": (job() + NOISE, TERMINAL, "guard-gap"),
    "one pair open": (
        job(REASON) + trigger(f"{ENDED} and (old.state, new.state) <> ('done', 'dead')"),
        TERMINAL,
        r"guard-gap allows done -> dead\.",
    ),
    "terminal guard for edges": (job() + trigger(ENDED), EDGES, "guard-gap new -> done"),
    "open pair behind an epoch": (
        job("epoch int not null") + trigger(EPOCH, f"{ENDED} and new.state <> 'run'"),
        TERMINAL,
        "guard-gap done -> run",
    ),
    "guard with a back door": (
        job("force bool") + trigger(f"{ENDED} and new.force is not true"),
        TERMINAL,
        "guard-gap",
    ),
    "guard lets one reason past": (
        job() + trigger(f"{ENDED} and new.note is distinct from 'reopened'"),
        TERMINAL,
        "guard-gap",
    ),
    "guard forgets worn rows": (job("n int not null") + trigger(f"{ENDED} and old.n < 5"), TERMINAL, "guard-gap"),
    "guard forgets one kind": (job(KIND) + trigger(f"old.kind in ('a', 'b') and {ENDED}"), TERMINAL, "guard-gap"),
    "insert forgets one kind": (
        job(KIND, state="state text not null")
        + trigger(f"new.kind <> 'c' and {UNKNOWN}", on="before insert", name="start")
        + trigger(UNKNOWN),
        "",
        "extra-state by INSERT",
    ),
    "not valid first link": (
        job("at date, reason text, check ((at is null) = (reason is null))")
        + "alter table job add check ((state = 'dead') = (at is not null)) not valid",
        IMPLIES,
        "not-valid",
    ),
    "guard of another column": (job() + trigger(ENDED, on="after update of note"), TERMINAL, "guard-gap"),
    "guard only warns": (job() + trigger(ENDED, then="raise warning 'no'"), TERMINAL, "guard-gap"),
    "row changes partition": (BY_STATE + trigger(ENDED), TERMINAL, "guard-gap done -> new"),
    "frozen": (job() + trigger("old.state = 'dead'", ENDED), METADATA, "frozen-metadata keeps dead"),
    "frozen but for no change": (
        job() + trigger("old.state like 'd%' and new is distinct from old"),
        METADATA,
        "frozen-metadata",
    ),
    "before": (job() + trigger(ENDED, on="before update"), TERMINAL, "before-guard"),
    "before, by another column": (
        job("at date check ((state in ('done', 'dead')) = (at is not null))")
        + trigger("old.at is not null", on="before update"),
        TERMINAL,
        "before-guard",
    ),
    "checks contradict": (job(REASON.replace("text", "text not null")), "", "refused-state new, run, done:"),
    "before and silent": (job() + trigger(ENDED, on="before update", then="return old"), TERMINAL, "before-guard"),
    "before and not promised": (job() + trigger(UNLISTED, on="before update"), "", "before-guard"),
    "disabled": (job() + trigger(ENDED) + "alter table job disable trigger guard", TERMINAL, "disabled is disabled"),
    "replica": (job() + trigger(ENDED) + "alter table job enable replica trigger guard", TERMINAL, "disabled replica"),
    "disabled list": (
        OPEN + trigger(UNKNOWN, on="after insert or update") + "alter table job disable trigger guard",
        "",
        "disabled",
    ),
    "not valid": (OPEN + closed("job", "not valid"), "", "not-valid"),
    "not valid link": (
        job("at date, reason text, check ((state = 'dead') = (at is not null))")
        + "alter table job add check ((at is null) = (reason is null)) not valid",
        IMPLIES,
        "not-valid",
    ),
    "not valid domain": (
        "create domain s text;"
        + job(state="state s not null")
        + f"alter domain s add check (value in {STATES}) not valid",
        "",
        "not-valid",
    ),
    "one list partition open": (BY_LIST + closed("a"), "", r"extra-state \(in b\)"),
    "one hash partition open": (BY_HASH + closed("b"), "", r"extra-state \(in a\)"),
    "one partition unguarded": (BY_LIST + closed("job") + trigger(ENDED, table="a"), TERMINAL, r"guard-gap \(in b\)"),
    "disabled on one partition": (
        BY_LIST + closed("job") + trigger(ENDED) + "alter table b disable trigger guard",
        TERMINAL,
        "disabled on b",
    ),
    "default partition": (BY_STATE + "create table c partition of job default", "", r"extra-state \(in c\)"),
    "heir unguarded": (
        job() + trigger(ENDED) + "create table heir () inherits (job)",
        TERMINAL,
        r"guard-gap \(in heir\)",
    ),
    "expression": ("create table job (id int primary key, began date, ended date)", TIMES, "expression"),
}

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
