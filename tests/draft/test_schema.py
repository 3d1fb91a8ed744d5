"""What `init` makes of a schema, and what `check` then says."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.suite import toml

JOB = """
create table job (id serial primary key, epoch int not null default 0,
    state text not null default 'new' check (state in ('new', 'running', 'done', 'failed')));
"""


def guarded(refused_when, table=JOB):
    return f"""{table}
    create function guard() returns trigger language plpgsql as $$ begin
        if old.state <> new.state and ({refused_when}) then raise exception 'no'; end if;
        return null;
    end $$;
    create trigger guard after update on job for each row execute function guard();
    """


def edges(spec):
    return {(old, event["to"]) for event in spec.get("events", {}).values() for old in event["from"]}


def test_states_come_from_every_kind_of_definition(from_schema):
    drafted = from_schema("""
        create type verdict as enum ('pending', 'approved', 'rejected', 'unused');
        create table by_enum (id int primary key, disposition verdict not null check (disposition <> 'unused'));
        create domain step as text not null check (value in ('draft', 'sent'));
        create table by_domain (id int primary key, status step);
        create table by_range (id int primary key, status smallint not null default 0 check (status between 0 and 4));
        create table listing (id int primary key, name text not null);
        insert into listing values (10, 'Open'), (200, 'Closed');
        create table by_lookup (id int primary key, status_id int not null references listing);
        create table by_index (id int primary key, step varchar(9) not null default 'queued');
        create index on by_index (id) where step in ('running', 'paused') and id > 7;
        create table by_trigger (id int primary key, status text not null);
        create function closed() returns trigger language plpgsql as $$ begin
            if new.status not in ('up', 'down') then raise exception 'bad status'; end if; return null; end $$;
        create trigger closed after insert or update on by_trigger for each row execute function closed();
        create table address (id int primary key, city text, state char(2), kind text check (kind in ('new', 'done')));
        create table job_history (id int primary key, status text);
    """)
    assert {name: spec["states"] for name, spec in drafted.specs.items()} == {
        "by_enum": ["pending", "approved", "rejected"],
        "by_domain": ["draft", "sent"],
        "by_range": {f"code_{n}": n for n in range(5)},
        "by_lookup": {"Open": 10, "Closed": 200},
        "by_index": ["queued", "running", "paused"],
        "by_trigger": ["up", "down"],
    }
    assert [name for name, spec in drafted.specs.items() if "states" in spec["draft"]] == ["by_index"]
    faults = [(f["rule"], f["lifecycle"]) for f in drafted.check.report["findings"] if f["rule"] in drafted.alarms]
    assert faults == [("schema/extra-state", "by_index")]
    assert "CHECK (" not in drafted.check.out, "a CHECK on guessed states would refuse real ones"


def test_implied_columns_children_and_a_terminal_guard(draft, jobs):
    root = jobs()
    drafted, written = draft("--schema", root / "models"), tomllib.loads((root / "specs/job.toml").read_text())
    job = drafted.specs["job"]
    for key in ("states", "initial", "terminal", "guard", "implies"):
        assert job[key] == written[key]
    assert job["children"] == [{"spec": "step", "via": "job_id"}]
    assert job["draft"] == ["initial", "children"]
    assert not edges(job)
    assert drafted.check.rules == {"draft/guess", "draft/no-events"}


def test_edges_come_from_a_guard_that_lists_them(from_schema):
    listed = "old.state || new.state not in ('newrunning', 'runningdone', 'runningfailed', 'failedrunning')"
    drafted = from_schema(guarded(f"{listed} or (new.state = 'running' and new.epoch <> old.epoch + 1)"))
    job = drafted.specs["job"]
    assert edges(job) == {("new", "running"), ("running", "done"), ("running", "failed"), ("failed", "running")}
    assert (job["guard"], job["terminal"]) == ("edges", ["done"])
    assert drafted.check.rules == {"draft/guess", "draft/no-driver"}


def test_a_guard_on_an_open_column_lends_only_its_states(from_schema):
    bare = "create table job (id int primary key, state text not null default 'new');"
    drafted = from_schema(guarded("old.state = 'held' or old.state || new.state in ('newheld')", bare))
    assert drafted.specs["job"]["states"] == ["new", "held"]


@pytest.mark.parametrize(
    "refused",
    [
        "false",
        "old.state = 'done' and new.state = 'new'",
        "new.state = 'new'",
        "old.state in ('done', 'failed') and old.state || new.state <> 'failednew'",
        "current_setting('app.user', true) is null",
    ],
)
def test_no_edge_is_invented(from_schema, refused):
    drafted = from_schema(guarded(refused))
    assert not edges(drafted.specs["job"])
    assert not drafted.alarms


def test_what_cannot_be_known_is_asked(from_schema):
    drafted = from_schema("""
        create table keyless (ref_id int, data json, status text not null check (status in ('a', 'b')));
        insert into keyless values (1, '{}', 'a'), (1, '{}', 'b');
        create table lonely (status text not null check (status in ('a', 'b')));
        create table by_unique (code text not null unique, status text not null check (status in ('a', 'b')));
        create table unbuildable (id int primary key, token text not null check (md5(token) like 'abcdef%'),
            status text not null check (status in ('a', 'b')));
        create table unpartitioned (id int, status text not null check (status in ('a', 'b'))) partition by list (id);
    """)
    specs = drafted.specs
    assert specs["keyless"]["draft"] == ["key", "initial", "terminal"]
    assert specs["by_unique"]["key"] == ["code"] and "key" not in specs["by_unique"]["draft"]
    assert all(spec["states"] == ["a", "b"] for spec in specs.values())
    unprobed = {f["lifecycle"] for f in drafted.check.report["findings"] if f["rule"] == "draft/probe"}
    assert unprobed == {"unbuildable", "unpartitioned"}
    assert not drafted.alarms


def test_a_bare_column_is_found_open_although_no_state_is_known(from_schema):
    drafted = from_schema("create table task (id uuid primary key, status varchar(10))")
    assert drafted.specs["task"]["states"] == []
    assert drafted.alarms == {"schema/extra-state", "schema/null-state"}


def test_hidden_states_are_pointed_out(from_schema):
    drafted = from_schema("""
        create table job (id int primary key, locked_at timestamptz, is_archived boolean, is_admin boolean,
            created_at timestamptz, birthday date, data jsonb, settings jsonb);
        create index on job ((data ->> 'status'));
    """)
    assert drafted.check.rules == {"draft/no-lifecycle"}
    [table] = drafted.init.report["tables"]
    assert [row[1] for row in table["rows"]] == ["locked_at", "is_archived", "data ->> 'status'"]
    assert "locked_at" in (drafted.root / "specs/hidden-states.md").read_text()


def test_names_stay_text(from_schema):
    drafted = from_schema(
        guarded(
            "not (old.state = '' and new.state = 'é\"%s') and not (old.state = 'é\"%s' and new.state = E'x\\n[y]')",
            "create table job (id int primary key, state text not null check (state in ('', 'é\"%s', E'x\\n[y]')));",
        )
        + """
        create schema "../a b";
        create table "../a b"."../../x
guard = 1" ("k\u007f" int primary key, "Status" text not null check ("Status" in ('it''s', 'a,b')), "until
x = 1" timestamptz);
        create table "Job" (id int primary key, status text not null check (status in ('a', 'b')));
        """
    )
    specs = drafted.specs
    assert sorted(specs) == ["job", "job_2", "x_guard_1"]
    assert specs["x_guard_1"]["states"] == ["it's", "a,b"] and "x" not in specs["x_guard_1"]
    assert edges(specs["job_2"]) == {("(empty)", 'é"%s'), ('é"%s', "x\n[y]")}
    assert not drafted.alarms


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text(), st.text())
def test_any_text_survives_in_toml(name, text):
    written = f"{toml.comment(text)}\n{toml.pair(name, {text: [text, 1]})}"
    assert tomllib.loads(written) == {name: {text: [text, 1]}}


def test_graph_faults_are_asked_about_while_the_edges_are_a_guess(cli, write_suite):
    spec = 'states = ["a", "b", "c"]\ninitial = "a"\nterminal = "b"\nevents.go = { from = "a", to = "b" }\n'
    for marker, rules in (
        ('draft = ["events"]', {"draft/graph", "draft/guess", "draft/no-driver"}),
        ("draft = []", {"graph/unreachable", "graph/dead-end", "draft/no-driver"}),
        ("", {"graph/unreachable", "graph/dead-end"}),
    ):
        root = write_suite({"statefence.toml": "", "specs/a.toml": spec + marker})
        assert cli("check", "--suite", root, "--only", "graph").rules == rules


def test_a_draft_passes_only_when_it_is_finished(cli, jobs, from_schema):
    assert cli("check", "--suite", from_schema(JOB).root, "--only", "walk").code == 1
    finished = jobs({"specs/job.toml": [("table =", "draft = []\ntable =")]})
    assert cli("check", "--suite", finished, "--only", "graph").code == 0
