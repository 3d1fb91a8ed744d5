"""The migration that enforces the specs."""

import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import psycopg
import pytest

from statefence.live.migration import NOTHING, REPAIR
from statefence.postgres.binaries import find_binaries

ROOT = Path(__file__).parents[2]
TASK = """
table = "task"
column = "state"
states = ["new", "busy", "done"]
initial = "new"
terminal = "done"
guard = "edges"
metadata = true
implies = { new.null = "ended", done.set = "ended" }
events.start = { from = "new", to = "busy" }
events.end = { from = "busy", to = "done" }
"""
BARE = "create table task (id int primary key, state text, ended date, note text);"
STRIP = """
do $$ declare found record; begin
    for found in select format('alter table %s drop constraint %I', conrelid::regclass, conname) as statement
                 from pg_constraint where contype = 'c' and connamespace = 'public'::regnamespace
                 union all select format('drop trigger %I on %s', tgname, tgrelid::regclass)
                 from pg_trigger where not tgisinternal
                 union all select format('alter table %I alter %I drop not null', table_name, column_name)
                 from information_schema.columns where table_schema = 'public' and column_name in ('state', 'status')
    loop execute found.statement; end loop;
end $$;
"""
PROCRASTINATE = """
table = "procrastinate_jobs"
column = "status"
states = ["todo", "doing", "succeeded", "failed", "cancelled", "aborted"]
initial = "todo"
terminal = ["succeeded", "failed", "cancelled", "aborted"]
guard = "edges"
implies.cancelled.set = "queue_name"
implies.succeeded.set = "scheduled_at"
events.fetch = { from = "todo", to = "doing" }
events.finish = { from = "doing", to = ["succeeded", "failed", "aborted", "todo"] }
events.cancel = { from = "todo", to = "cancelled" }
events.retry = { from = "failed", to = "todo", operator = true }
"""


def psql(db, text, stop=True):
    command = [find_binaries() / "psql", "-Xq", "-v", f"ON_ERROR_STOP={stop:d}"]
    return subprocess.run(command, input=text, text=True, env=db.database.child_environment(), capture_output=True)


@pytest.fixture
def enforce(cli):
    """Adds the printed migration to a suite, twice, and runs the schema phase."""

    def run(root, *options):
        ran = cli("sql", "--suite", root, *options)
        assert (ran.code, ran.stdout != NOTHING) == (0, True), ran.out
        number = 9000 + len(list((root / "migrations").iterdir()))
        for again in (0, 1):
            (root / "migrations" / f"{number + again}.sql").write_text(ran.stdout)
        return cli("check", "--suite", root, "--only", "schema")

    return run


@pytest.mark.parametrize("options", [(), ("--not-valid",)])
def test_it_stops_with_the_count_until_old_rows_are_repaired(cli, live, small, options):
    rows = "insert into task values (1, 'done', null), (2, 'done', null), (3, 'odd', null), (4, null, null)"
    db = live(small(BARE, task=TASK), rows)
    text = cli("sql", "--suite", db.root, *options).stdout
    assert ("not valid" in text) == bool(options)
    repair = "update task set ended = now() where state = 'done';"
    stopped = psql(db, text.replace(REPAIR, f"{repair}\n--"))
    assert "task/implied-column/ended: 2" in stopped.stderr
    assert "nothing was changed. task/unknown-state: 1, task/null-state: 1" in stopped.stderr
    left = "select count(ended), (select relchecks from pg_class where relname = 'task') from task"
    assert (stopped.returncode, db.ask(left)) == (3, [(0, 0)])
    for _ in range(2):
        assert (
            psql(db, text.replace(REPAIR, f"{repair} update task set state = 'new' where id > 2;\n--")).returncode == 0
        )
    for refused in ("state = 'busy' where id = 1", "ended = null", "state = null", "state = 'odd'"):
        with pytest.raises(psycopg.IntegrityError):
            db.run(f"update task set {refused}")
    db.run("update task set state = 'busy' where id = 3; update task set note = 'kept', state = state")


SHAPES = {
    "integer codes": (
        BARE.replace("state text", "state smallint"),
        TASK.replace('["new", "busy", "done"]', "{ new = 0, busy = 1, done = 2 }"),
    ),
    "awkward names": (
        f'create schema "A b";create table "A b"."T%s$$" (id int primary key, "St:a\'te" text, {"e" * 63} date, n int)',
        TASK.replace('"task"', """'"A b"."T%s$$"'""")
        .replace('"state"', '"St:a\'te"')
        .replace("ended", "e" * 63)
        .replace("busy", r"b'u\\$$%y"),
    ),
    "partitions": (
        BARE.replace(";", " partition by range (id); create table rest partition of task default"),
        TASK,
    ),
    "a constraint that is NOT VALID, and a disabled guard": (
        BARE
        + """alter table task add check (state in ('new', 'busy', 'done')) not valid;
        create function no() returns trigger language plpgsql as 'begin raise exception $$no$$; end';
        create trigger guard after update on task for each row when (old.state = 'done' and new.state <> 'done')
            execute function no();
        alter table task disable trigger guard""",
        TASK,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_schema_phase_passes_after_it(cli, small, enforce, shape):
    root = small(SHAPES[shape][0], task=SHAPES[shape][1])
    assert enforce(root, "--not-valid").code == 0
    assert cli("sql", "--suite", root).stdout == NOTHING


def test_a_state_that_is_an_expression(small, enforce):
    state = "case when failed then 'odd' when task.finished then 'done' when started then 'busy' else 'new' end"
    schema = BARE.replace("state text", "started bool, finished bool, failed bool")
    root = small(schema, task=TASK.replace('column = "state"', f'expression = "{state}"'))
    assert enforce(root).rules == {"schema/expression"}


def test_it_replaces_its_own_protections_when_the_spec_grows(live, small, enforce):
    root = small(BARE, task=TASK)
    enforce(root)
    grown = TASK.replace('"done"]', '"done", "held"]') + 'events.hold = { from = "new", to = "held" }'
    (root / "specs/task.toml").write_text(grown)
    assert enforce(root).code == 0
    assert live(root, "insert into task values (1, 'new'); update task set state = 'held'").ask("table task")


def test_what_it_cannot_mend_is_a_finding(cli, small):
    ran = cli(
        "sql", "--suite", small(BARE + "alter table task add check (state <> 'busy')", task=TASK), "--no-transaction"
    )
    assert (ran.code, ran.rules) == (1, {"schema/refused-state"})
    assert "schema/" not in ran.stdout
    assert "begin;" not in ran.stdout


@pytest.mark.parametrize(("guess", "checks"), [("states", False), ("terminal", True)])
def test_nothing_is_enforced_from_a_guess(cli, small, guess, checks):
    ran = cli("sql", "--suite", small(BARE, task=f'draft = ["{guess}"]{TASK}'))
    assert (ran.code != 0, "'draft'" in ran.out) == (True, True)
    assert ("trigger" in ran.stdout, "check" in ran.stdout) == (False, checks)


def test_after_a_stop_psql_does_not_go_on_to_scan_under_an_exclusive_lock(cli, live, small):
    db = live(small(BARE, task=TASK), "insert into task (id) values (1)")
    said = psql(db, cli("sql", "--suite", db.root, "--not-valid").stdout, stop=False).stderr
    assert ("nothing was changed" in said, "contains null values" in said) == (True, False)


def test_a_waived_gap_is_left_open(cli, small):
    waiver = '[[waivers]]\nrule = "schema/guard-gap"\nlifecycle = "task"\nowner = "ops"\nreason = "Later."'
    ran = cli("sql", "--suite", small(BARE, {"statefence.toml": f'schema = "migrations"\n{waiver}'}, task=TASK))
    assert (ran.code, "trigger" in ran.stdout, "check" in ran.stdout) == (0, False, True)


def test_the_reference_suite_stripped_of_its_protections(tmp_path, enforce):
    for folder in ("specs", "models", "models/migrations"):
        shutil.copytree(ROOT / folder, tmp_path / Path(folder).name)
    (tmp_path / "statefence.toml").write_text('schema = "migrations/*.sql"\njournals = "refusal"')
    (tmp_path / "migrations/8000.sql").write_text(STRIP)
    ran = enforce(tmp_path)
    assert ran.code == 0, ran.out
    assert (tmp_path / max((tmp_path / "migrations").iterdir())).read_text().count("create trigger") >= 10


def test_procrastinate(small, enforce):
    schema = Path(find_spec("procrastinate").origin).with_name("sql") / "schema.sql"
    ran = enforce(small(schema.read_text(), job=PROCRASTINATE))
    assert ran.code == 0, ran.out
