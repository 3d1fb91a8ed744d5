"""The rules that follow from the specs."""

import pytest

ROWS = "--only", "rows"
TASK = """
table = "task"
column = "state"
states = ["new", "done"]
initial = "new"
terminal = "done"
"""
PARENT = TASK + '[[children]]\nspec = "part"\nvia = "task_id"\n'
PART = TASK.replace("task", "part")
FAMILY = "create table task (id int primary key, state text, kind text); create table part (like task including all);"
FAMILY += "alter table part add task_id bigint;"


def samples(ran, rule):
    [finding] = [finding for finding in ran.report["findings"] if finding["rule"] == rule]
    return [row[0] for row in finding["evidence"][0]["rows"]]


def test_a_sound_database_passes(cli, live, jobs):
    db = live(jobs(), "insert into job (lane, epoch) values ('a', 1); insert into step (job_id) values (1)")
    ran = cli("preflight", *db.args)
    assert (ran.code, [phase["name"] for phase in ran.report["phases"]]) == (0, ["schema", "rows", "invariants"])


def test_counts_are_exact_and_come_with_keys(cli, live, small, counts):
    spec = TASK + 'implies = { new.null = "ended", done.set = "ended" }'
    db = live(
        small("create table task (id int primary key, state text, ended date)", task=spec),
        """insert into task select n, 'new', null from generate_series(1, 3000) n;
           update task set state = 'lost' where id in (7, 900);
           update task set state = null where id = 8;
           update task set state = 'done' where id > 2000;
           update task set ended = current_date where id = 9""",
    )
    ran = cli("preflight", *db.args, *ROWS)
    assert ran.code == 1
    assert counts(ran) == {"task/unknown-state": 2, "task/null-state": 1, "task/implied-column/ended": 1001}
    assert (samples(ran, "live/unknown-state"), samples(ran, "live/null-state")) == (["7", "900"], ["8"])
    assert len(samples(ran, "live/implied-column")) == 5


SHAPES = {
    "integer codes": (
        "create table task (id uuid primary key default gen_random_uuid(), state smallint, ended date);"
        "insert into task (state) values (0), (0), (1), (9)",
        TASK.replace('["new", "done"]', "{ new = 0, done = 1, huge = 70000 }"),
    ),
    "an enum that lacks a label": (
        "create type s as enum ('new', 'done', 'odd'); create table task (state s, ended date);"
        "insert into task values ('new'), ('new'), ('done'), ('odd')",
        TASK.replace('"done"]', '"done", "later"]'),
    ),
    "an expression": (
        "create table task (id int primary key, n int, ended date);insert into task values (1,0),(2,3),(3,1),(4,2)",
        TASK.replace('column = "state"', """expression = "(array['new', 'done', '{%s}'])[task.n % 3 + 1] -- why" """),
    ),
    "partitions and a composite key": (
        "create table task (q text, id int, state text, ended date, primary key (q, id)) partition by list (q);"
        "create table a partition of task for values in ('a'); create table b partition of task default;"
        "insert into task values ('a', 1, 'new'), ('b', 1, 'new'), ('a', 2, 'done'), ('b', 2, 'odd')",
        TASK,
    ),
    "quoted names": (
        'create schema "A b"; create table "A b"."T%s""k" ("I d" text primary key, "St{a}te" char(6), ended date);'
        """insert into "A b"."T%s""k" values ('a', 'new'), ('b', 'new'), ('c', 'done'), ('d', 'o''dd')""",
        TASK.replace('"task"', """'"A b"."T%s""k"'""").replace('"state"', '"St{a}te"'),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_way_to_store_a_state(cli, live, small, counts, series, shape):
    schema, spec = SHAPES[shape]
    db = live(small(schema, task=spec + '\nimplies.done.set = "ended"'))
    assert counts(cli("preflight", *db.args)) == {"task/unknown-state": 1, "task/implied-column/ended": 1}
    found = series(cli("metrics", *db.args, report=False).stdout)
    assert (found["lifecycle_rows", "task", "new"], found["lifecycle_rows", "task", "done"]) == (2, 1)
    assert found["invariant_violations", "task/unknown-state"] == 1


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("timestamptz", "at"),
        ("timestamp", "at at time zone 'UTC'"),
        ("integer", "extract(epoch from at)"),
        ("bigint", "extract(epoch from at) * 1000"),
    ],
)
def test_overdue_rows_and_the_oldest_open_one(cli, live, small, counts, series, kind, value, monkeypatch):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    spec = TASK + 'since = "made"\noverdue.new.after = "1h"'
    db = live(
        small(f"create table task (state text, made {kind})", task=spec),
        f"""insert into task select state, {value} from (values ('new', now() - interval '2h'),
            ('new', now() - interval '30m'), ('done', now() - interval '9h')) v (state, at)""",
    )
    assert counts(cli("preflight", *db.args, *ROWS)) == {"task/overdue/new": 1}
    age = series(cli("metrics", *db.args, report=False).stdout)["lifecycle_oldest_open_age_seconds", "task"]
    assert 7190 < age < 8000


@pytest.mark.parametrize(
    ("parent", "rows"),
    [
        (PARENT, 2),
        (PARENT + """when = "kind = 'x'" """, 1),
        (PARENT + """when = "parent.kind = 'p' and part.kind = 'y' and task.id = 2" """, 1),
        (PARENT + """when = "parent.kind = 'other'" """, None),
        (PARENT.replace('"done"]', '"done", "gone"]').replace('l = "done"', 'l = ["done", "gone"]\ngone = "gone"'), 3),
    ],
)
def test_open_children(cli, live, small, counts, parent, rows):
    db = live(
        small(FAMILY, task=parent, part=PART),
        """insert into task values (1, 'new', 'p'), (2, 'done', 'p');
           insert into part values (1, 'new', 'x', 1), (2, 'new', 'x', 2), (3, 'new', 'y', 2), (4, 'done', 'x', 2),
                                   (5, 'new', 'x', 99), (6, 'new', 'x', null)""",
    )
    ran = cli("preflight", *db.args, *ROWS)
    assert (counts(ran), ran.report["undecided"]) == ({"task/open-child/part": rows} if rows else {}, [])


def test_children_in_their_parents_own_table(cli, live, small, counts):
    spec = TASK + 'key = ["q", "id"]\n[[children]]\nspec = "task"\nvia = ["q", "up"]'
    db = live(
        small("create table task (q text, id int, state text, up text)", task=spec),
        "insert into task values ('a', 1, 'done', null), ('a', 2, 'new', '1'), ('b', 3, 'new', '1')",
    )
    assert counts(cli("preflight", *db.args, *ROWS)) == {"task/open-child/task": 1}


def test_a_rule_that_fails_spares_the_others_on_its_table(cli, live, small, counts):
    spec = TASK + 'implies.done.set = "absent"\noverdue.new = { after = "1h", since = "made::timestamptz" }'
    db = live(
        small("create table task (state text, made text)", task=spec), "insert into task values ('new', '?'), ('x', '')"
    )
    ran = cli("preflight", *db.args, *ROWS)
    assert counts(ran, undecided=2) == {"task/unknown-state": 1}


def test_row_rules_need_no_scratch_server(cli, live, jobs, counts, monkeypatch, tmp_path):
    monkeypatch.setenv("STATEFENCE_PG_BIN", str(tmp_path))
    db = live(jobs())
    assert cli("preflight", *db.args, "--postgres", "local", "--only", "rows,invariants").code == 0
    assert cli("preflight", *db.args, "--postgres", "local").code == 2
    db.run("insert into job (lane) values ('a'); insert into step (job_id) values (1)")
    assert counts(cli("preflight", *db.args, "--postgres", "local"), undecided=1) == {"step_of_unclaimed_job": 1}


def test_a_waiver_accepts_known_rows(cli, live, small):
    settings = 'schema = "migrations/*.sql"\n[[waivers]]\nrule = "live/null-state"\nlifecycle = "task"\n'
    files = {"statefence.toml": settings + 'owner = "ops"\nreason = "Imported."'}
    db = live(small("create table task (state text)", files, task=TASK), "insert into task values (null)")
    ran = cli("preflight", *db.args, *ROWS)
    assert (ran.code, ran.report["waived"][0]["rows"]) == (0, 1)


def test_several_databases(cli, live, jobs, series):
    root = jobs()
    rows = "insert into job (lane) values ('a'); insert into step (job_id) values (1)"
    dbs = [live(root, rows), live(root), live(root, rows)]
    args = "--suite", root, *(word for db in dbs for word in ("--db", db.url))
    messages = [finding["message"] for finding in cli("preflight", *args).report["findings"]]
    assert [message.split(": ")[0].rpartition("/")[2] for message in messages] == [db.database.name for db in dbs[::2]]
    found = series(cli("metrics", *args, report=False).stdout)
    assert [v for key, v in found.items() if key[::2] == ("invariant_violations", "step_of_unclaimed_job")] == [1, 0, 1]


def test_a_draft_without_states_is_undecided(cli, live, small, counts, series):
    spec = 'draft = ["states", "initial"]\ntable = "task"\ncolumn = "state"\nstates = []\ninitial = []'
    db = live(small("create table task (state text)", task=spec), "insert into task values ('a'), (null)")
    assert counts(cli("preflight", *db.args, *ROWS), undecided=1) == {"task/null-state": 1}
    assert series(cli("metrics", *db.args, report=False).stdout)["invariant_up", "task/unknown-state"] == 0


@pytest.mark.parametrize(("spec", "guess"), [("job", "children"), ("job", "terminal"), ("step", "terminal")])
def test_an_open_child_by_a_guess_is_undecided(cli, live, jobs, counts, spec, guess):
    rows = "insert into job (lane, state, stop_reason) values ('a', 'done', 'x'); insert into step (job_id) values (1)"
    db = live(jobs(edits={f"specs/{spec}.toml": [("column =", f'draft = ["{guess}"]\ncolumn =')]}), rows)
    assert counts(cli("preflight", *db.args, *ROWS), undecided=1) == {}


def test_a_suite_with_no_rule_for_a_database_is_no_pass(cli, live, small):
    db = live(small("create table t ()", idea='states = ["a"]\ninitial = "a"\nterminal = "a"'))
    for ran in (cli("preflight", *db.args, *ROWS), cli("metrics", *db.args, report=False)):
        assert (ran.code, "No spec has a table" in ran.out) == (2, True), ran.out
