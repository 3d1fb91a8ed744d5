from contextlib import suppress

import psycopg
import pytest

from statefence.mutation.protections import Protections
from statefence.mutation.tripwires import Tripwires
from statefence.postgres.scripts import read_scripts
from statefence.postgres.template import build_template
from statefence.suite.load import load_suite

SCHEMA = """
create domain size as int constraint positive check (value > 0);
create table "Tâche" (
    id int primary key, code text unique, lane text, n size, due int, late int, ended_at date,
    state text not null constraint known check (state in ('open', 'done')),
    constraint ended check ((state = 'done') = (ended_at is not null)),
    constraint lanes check (lane in ('a', 'b')),
    constraint ratio check (100 / n > 0),
    constraint ordered check (due <= late)
);
create unique index one_open on "Tâche" (lower(lane)) where state = 'open';
create table log (k int, code text references "Tâche" (code), constraint small check (k < 9),
    constraint once unique (k)) partition by range (k);
create table log_all partition of log default;
create table audit (k int constraint noted check (k > 0));
create table apart (r int4range, constraint disjoint exclude using gist (r with &&));
create function stop() returns trigger language plpgsql as $$ begin raise 'no'; end $$;
create function note() returns trigger language plpgsql as $$ begin insert into audit values (1); return null; end $$;
create trigger guard after update on "Tâche" for each row when (old.state = 'done') execute function stop();
create trigger notes after delete on "Tâche" for each row execute function note();
create trigger frozen after update on log for each row execute function stop();
create trigger asleep after update on audit for each row execute function stop();
alter table audit disable trigger asleep;
"""
SPEC = """
table = '"Tâche"'
column = "state"
states = ["open", "done"]
initial = ["open"]
terminal = ["done"]
clock = ["due", "late"]
implies.done.set = ["ended_at"]
events.add = { creates = "open", args = { lane = ["a"] }, sql = "select 1" }
"""


@pytest.fixture
def found(server, write_suite):
    suite = load_suite(write_suite({"statefence.toml": 'schema = "s.sql"', "s.sql": SCHEMA, "specs/task.toml": SPEC}))
    database = build_template(server, suite)
    with database.connect() as conn:
        yield conn, {m.name.rpartition(".")[2]: m for m in Protections(conn, suite, read_scripts(suite)).mutants()}
    server.drop(database)


def test_each_protection_is_one_mutant_that_can_be_made(found):
    conn, mutants = found
    assert sorted(mutant.name for mutant in mutants.values()) == [
        *(f"check:Tâche.{name}" for name in ("ended", "known", "lanes", "ordered", "ratio")),
        "check:audit.noted",
        "check:log.small",
        "domain:size.positive",
        "exclude:apart.disjoint",
        "trigger:Tâche.guard",
        "trigger:Tâche.notes",
        "trigger:log.frozen",
        "unique:Tâche.one_open",
        "unique:log.once",
    ]
    assert (mutants["one_open"].lifecycle, str(mutants["one_open"].place)) == ("task", "s.sql:11")
    assert mutants["noted"].probed_by == {"task"}, "A trigger on the probed table writes this one."
    assert mutants["disjoint"].probed_by == set()
    for mutant in mutants.values():
        conn.execute(mutant.drop)


def test_the_mends_are_concrete_and_a_drafted_invariant_finds_what_the_protection_refused(found):
    conn, mutants = found
    assert mutants["ended"].mend == 'Add to [implies] in specs/task.toml: open = { null = ["ended_at"] }.'
    assert 'guard = "terminal"' in mutants["guard"].mend
    assert 'add "" to args.lane of task.add' in mutants["lanes"].mend
    for name, row in {"lanes": "'c', 1", "one_open": "'a', 1", "positive": "null, -1"}.items():
        query = mutants[name].mend.partition("\n")[0].removeprefix("Add an invariant: ")
        with conn.transaction(force_rollback=True):
            conn.execute(f"{mutants[name].drop}; {mutants['ratio'].drop}")
            conn.execute("""insert into "Tâche" (id, state, lane, n) values (1, 'open', 'a', 1)""")
            assert not conn.execute(query).rowcount
            conn.execute(f"""insert into "Tâche" (id, state, lane, n) values (2, 'open', {row})""")
            assert conn.execute(query).rowcount == 1


def test_a_tripwire_tells_of_refused_and_failed_writes_and_of_no_others(found):
    conn, mutants = found
    wired = {name: mutant.tripwire for name, mutant in mutants.items() if mutant.tripwire}
    assert mutants.keys() - wired.keys() == {"positive", "ordered", "small", "once", "frozen"}
    conn.execute("create schema _statefence")
    wires = Tripwires(conn, wired.values())

    def tripped(write):
        with suppress(psycopg.IntegrityError, psycopg.DataError):
            conn.execute(write)
        untouched = wires.untouched()
        return {name for name, wire in wired.items() if wire not in untouched}

    on_task = {"one_open", "guard", "notes"}
    assert tripped("select") == set()
    assert tripped("""insert into "Tâche" (id, state, lane) values (1, 'open', 'a')""") == on_task
    assert tripped("""update "Tâche" set lane = 'c'""") == {*on_task, "lanes"}
    assert tripped("insert into audit values (0)") == {"noted"}
    conn.execute(mutants["positive"].drop)
    assert tripped("""update "Tâche" set n = 0""") == {*on_task, "ratio"}
