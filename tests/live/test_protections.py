"""The live schema beside the release's: drift, what is pending, and the rows that new constraints would reject."""

import subprocess

import pytest

from statefence.postgres.binaries import find_binaries

TASK = 'table = "task"\ncolumn = "state"\nstates = ["new", "done"]\ninitial = "new"\nterminal = "done"\n'
FIRST = "create table task (id int primary key, state text not null, tries int);"
ROWS = "insert into task values (1, 'new', 0), (2, 'done', -1), (3, 'done', null)"
POSITIVE = "alter table task add constraint positive check (tries >= 0);"


def pending(ran):
    return [row[1] for table in ran.report["tables"] if "Pending" in table["title"] for row in table["rows"]]


@pytest.mark.parametrize(
    ("damage", "rule"),
    [
        ("alter table job drop constraint job_state_check", "live/drift"),
        ("alter table job alter lane drop not null", "live/drift"),
        ("alter table step drop constraint step_job_id_fkey", "live/drift"),
        ("drop index job_one_running_per_lane", "live/drift"),
        ("drop trigger guard_job on job", "live/drift"),
        (
            "create or replace function refuse_change_of_ended_job() returns trigger language plpgsql as "
            "'begin return null; end'",
            "live/drift",
        ),
        ("alter table job disable trigger guard_job", "live/disabled"),
        ("alter table job enable replica trigger guard_job", "live/disabled"),
        (
            "alter table step drop constraint step_state_check, "
            "add check (state in ('open', 'measured', 'withheld')) not valid",
            "live/not-valid",
        ),
        ("alter table job rename constraint job_state_check to other; alter table job add extra int", None),
    ],
)
def test_drift(cli, live, jobs, damage, rule):
    ran = cli("preflight", *live(jobs(), damage).args)
    assert ([finding["rule"] for finding in ran.report["findings"]], ran.code) == (([rule], 1) if rule else ([], 0))


def test_a_guard_that_is_disabled_on_one_partition(cli, live, small):
    schema = """create table task (id int, state text) partition by range (id);
        create table early partition of task for values from (0) to (9);
        create function no() returns trigger language plpgsql as 'begin raise exception $$no$$; end';
        create trigger guard after update on task for each row execute function no()"""
    db = live(small(schema, task=TASK), "drop table early; create table late partition of task default")
    assert cli("preflight", *db.args).code == 0
    db.run("alter table late disable trigger guard")
    assert cli("preflight", *db.args).rules == {"live/disabled"}


def test_a_dump_of_the_live_schema_is_no_drift(cli, live, small):
    schema = """create domain small as int check (value < 9);
        create table task (id serial primary key, state varchar(9) check (state in ('new', 'done')), n small,
                           check (n between 0 and 5 and id > 0));
        create unique index on task (n) where state in ('new', 'done');
        create function no() returns trigger language plpgsql as 'begin return null; end';
        create trigger guard after update of state on task for each row when (old.state in ('new', 'done'))
            execute function no()"""
    db = live(small(schema, task=TASK))
    dump = subprocess.check_output([find_binaries() / "pg_dump", "-s"], env=db.database.child_environment())
    ran = cli("preflight", "--suite", small(dump, task=TASK), "--db", db.url)
    assert ran.code == 0, ran.out


@pytest.fixture
def release(cli, live, small):
    """Checks a release with further migrations against a database that has had only the first."""

    def check(*migrations, first=FIRST, then=ROWS, spec=TASK, files=None):
        db = live(small(first, task=TASK), then)
        later = {f"migrations/{number}.sql": text for number, text in enumerate(migrations, 2)}
        return cli("preflight", "--suite", small(first, later | (files or {}), task=spec), "--db", db.url)

    return check


def test_a_pending_check_is_no_drift(release):
    ran = release(POSITIVE, then="insert into task values (1, 'new', 0), (2, 'new', null)")
    assert (ran.code, pending(ran)) == (0, ["CHECK positive"])


@pytest.mark.parametrize(
    ("migration", "key"),
    [
        (POSITIVE, "2"),
        (POSITIVE.replace(";", " not valid"), "2"),
        ("alter table task alter tries set not null", "3"),
        ("create domain natural_ as int check (value >= 0); alter table task alter tries type natural_", "2"),
        ("alter table task add most int default -1, add check (tries <= most)", "1"),
    ],
)
def test_rows_that_a_pending_constraint_would_reject(release, migration, key):
    [finding] = release(migration).report["findings"]
    assert (finding["rule"], finding["rows"], finding["evidence"][0]["rows"]) == ("live/rejected-rows", 1, [[key]])


def test_what_an_applied_migration_added_is_drift(release):
    later = "alter table task add note text"
    assert release(POSITIVE, later, then=later).rules == {"live/drift"}


def test_a_replaced_check_is_pending_only_while_the_old_one_stands(release):
    replacement = "alter table task drop constraint positive, add check (tries > 0)"
    assert release(replacement, first=FIRST + POSITIVE, then="").code == 0
    assert release(replacement, first=FIRST + POSITIVE, then="alter table task drop constraint positive").code == 1


def test_a_pending_validation(release):
    first = FIRST + POSITIVE.replace(";", " not valid")
    ran = release("alter table task validate constraint positive", first=first, then="")
    assert (ran.code, pending(ran)) == (0, ["CHECK positive (in force)"])


def test_a_new_column_counts_as_empty_unless_the_migration_fills_it(release, counts):
    spec, add = TASK + 'implies.done.set = "ended"', "alter table task add ended date;"
    assert counts(release(add, spec=spec)) == {"task/implied-column/ended": 2}
    ran = release(add + "update task set ended = now() where state = 'done'", spec=spec)
    assert (ran.code, "must get 2 rows right" in ran.out) == (0, True)


def test_a_renamed_column_is_not_taken_for_an_empty_one(release):
    ran = release("alter table task rename tries to attempts", spec=TASK + 'implies.done.null = "attempts"')
    assert (ran.code, "may be a renaming" in ran.out) == (2, True)


def test_a_new_table_counts_as_empty(release, counts):
    files = {
        "specs/part.toml": TASK.replace("task", "part"),
        "invariants/stray.sql": "select part.id from part join task on task.id = task_id",
    }
    table = "create type s as enum ('new', 'done'); create table part (id int primary key, task_id int, state s)"
    spec = TASK + '[[children]]\nspec = "part"\nvia = "task_id"'
    ran = release(table, spec=spec, files=files)
    assert (ran.code, pending(ran)) == (0, ["table part"])
    files["invariants/bare.sql"] = "select id from task where not exists (select from part where task_id = task.id)"
    assert counts(release(table, spec=spec, files=files)) == {"bare": 3}


def test_a_new_enum_label(release, counts):
    first = "create type s as enum ('new', 'done');" + FIRST.replace("text", "s")
    ran = release(
        "alter type s add value 'held'",
        "alter table task add constraint tried check (state in ('held', 'new') or tries >= 0)",
        first=first,
        spec=TASK.replace('"done"]', '"done", "held"]'),
        files={"invariants/waiting.sql": "select id from task where state in ('held', 'new')"},
    )
    assert (counts(ran), ran.report["undecided"]) == ({"task/tried": 1, "waiting": 1}, [])


def test_a_dropped_table_is_drift(cli, live, jobs):
    ran = cli("preflight", *live(jobs(), "drop table step").args)
    assert (ran.rules, bool(ran.report["undecided"])) == ({"live/drift"}, True)


def test_the_previous_release_tells_what_is_pending_in_one_schema_file(cli, live, small):
    db = live(small(FIRST, task=TASK))
    args = "preflight", "--suite", small(FIRST + POSITIVE, task=TASK), "--db", db.url
    assert cli(*args).rules == {"live/drift"}
    ran = cli(*args, "--against", db.root)
    assert (ran.code, pending(ran)) == (0, ["CHECK positive"])
    db.run("alter table task alter state drop not null")
    assert cli(*args, "--against", db.root).rules == {"live/drift"}


def test_the_previous_release_shows_that_a_last_migration_was_applied(cli, live, small):
    root = small(FIRST, {"migrations/2.sql": POSITIVE}, task=TASK)
    db = live(root, "alter table task drop constraint positive")
    assert cli("preflight", *db.args, "--against", root).rules == {"live/drift"}


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        ("create unique index new on task (state)", 2),
        ("create unique index new on task (upper(state), (id > 0)) include (tries)", 2),
        ("create unique index new on task (state) where tries is not null", 0),
        ("create unique index new on task (nullif(state, 'done'))", 0),
        ("alter table task add serial int generated always as identity unique", 0),
        ("alter table task add constraint new foreign key (tries) references task", 2),
        ("alter table task add constraint new foreign key (tries) references task not valid", 0),
        ("alter table task add constraint new foreign key (id) references task", 0),
        ("insert into task values (0, 'new'); alter table task add foreign key (tries) references task", 0),
        (
            "create table try as select generate_series(-1, 0) n; alter table try add primary key (n);"
            "alter table task add foreign key (tries) references try",
            0,
        ),
    ],
)
def test_rows_that_a_pending_key_would_reject(cli, live, small, counts, change, rows):
    db = live(small(FIRST, task=TASK), ROWS)
    ran = cli("preflight", "--suite", small(FIRST, {"migrations/2.sql": change}, task=TASK), "--db", db.url)
    assert counts(ran) == ({"task/new": rows} if rows else {})
