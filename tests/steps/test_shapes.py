"""Schemas and code of other shapes than the jobs example. Each sound one passes, and its faulty twin does not."""

import pytest

SETTINGS = 'schema = "schema.sql"\n{}\n[budget]\nsteps = 500\nschedules = 40\n'
TASK = """
table = "task"
column = "state"
states = ["new", "done"]
initial = ["new"]
terminal = ["done"]
"""
TABLE = "create table task (id serial primary key, state text not null default 'new', note text);"
MAKE = "[events.make]\ncreates = 'new'\nsql = 'insert into task default values'\n"
END = """[events.end]
from = ["new"]
to = "done"
sql = "update task set state = 'done' where id = :id and state = 'new'"
"""
LEASED = """
table = "task"
column = "state"
states = ["new", "held", "done"]
initial = ["new"]
terminal = ["done"]
clock = ["until"]
[events.make]
creates = "new"
sql = "insert into task default values"
[events.take]
from = ["new", "held"]
to = "held"
picks = true
grants = "lease"
when = "state = 'new' or until < {now}"
sql = '''update task set state = 'held', until = {later}
         where id = (select id from task where state = 'new' or (state = 'held' and until < {now})
                     order by id limit 1 for update skip locked) returning id, until'''
[events.end]
from = ["held"]
to = "done"
holds = "lease"
sql = "update task set state = 'done' where id = :id and state = 'held' and until = :until"
"""
MILLISECONDS = "(extract(epoch from now()) * 1000)::bigint"
OUTBOX = {
    "schema.sql": TABLE
    + """create table part (id serial primary key, task_id int not null references task, state text not null
                         default 'new');
         create table outbox (id serial primary key, task_id int not null);""",
    "specs/task.toml": TASK
    + '[[children]]\nspec = "part"\nvia = "task_id"\nclosed_by = "deliver"\n'
    + MAKE
    + END.replace("'new'\"", "'new'; insert into outbox (task_id) values (:id)\"")
    + """[events.deliver]
sql = ["delete from outbox where id = (select min(id) from outbox) returning task_id",
       "update part set state = 'done' where task_id = :task_id and state = 'new'"]""",
    "specs/part.toml": TASK.replace("task", "part")
    + """[events.add]
creates = "new"
args = { task = { row = "task" } }
sql = ["select from task where id = :task and state = 'new' for share", "insert into part (task_id) values (:task)"]
[events.close]
from = ["new"]
to = "done"
by_parent = true""",
}
PYTHON = (
    TASK
    + """[events.make]
creates = "new"
idempotent = true
args = { note = { fresh = "uuid" } }
call = "tasks:make"
[events.read]
from = ["new"]
grants = "copy"
shared = true
call = "tasks:read"
[events.touch]
from = ["new"]
revokes = "copy"
call = "tasks:Tasks.touch"
[events.end]
from = ["new"]
to = "done"
holds = "copy"
refusals = ["Stale"]
call = "tasks:end"
"""
)
TASKS = """
from dataclasses import dataclass
from uuid import UUID
import psycopg

class Stale(Exception): ...

@dataclass
class Copy:
    id: int
    version: int

def make(dsn, note: UUID):
    with psycopg.connect(dsn) as conn:
        conn.execute("insert into task (note) values (%s) on conflict do nothing", [note.hex])

async def read(conn, id):
    row = await (await conn.execute("select version from task where id = %s and state = 'new'", [id])).fetchone()
    return Copy(id, *row) if row else False

class Tasks:
    @staticmethod
    def touch(conn, id):
        if conn.execute("update task set version = version + 1 where id = %s and state = 'new'", [id]).rowcount:
            return True
        conn.execute("insert into refusal values (%s)", [id])
        return False

def end(conn, copy):
    change = "update task set state = 'done' where id = %s and state = 'new' and version = %s"
    if not conn.execute(change, [copy.id, copy.version]).rowcount:
        raise Stale
"""
SLOTS = """class Copy:
    __slots__ = ("id", "version")
    def __init__(self, id, version):
        self.id, self.version = id, version
"""
CODE = {
    "statefence.toml": SETTINGS.format('journals = ["refusal"]').replace("500", "150"),
    "schema.sql": TABLE.replace("note text", "note text unique, version int not null default 0")
    + "create table refusal (task_id int);",
    "specs/task.toml": PYTHON,
    "tasks.py": TASKS,
}

SHAPES = {
    "integer codes under odd names": (
        {
            "schema.sql": 'create schema "My App"; create table "My App"."Tâche; %s" '
            '("Key" uuid primary key, "État" smallint not null default 0);',
            "specs/task.toml": """
table = '"My App"."Tâche; %s"'
column = "État"
states = { new = 0, done = 7 }
initial = "new"
terminal = "done"
[events.make]
creates = "new"
args = { key = { fresh = "uuid" } }
sql = 'insert into "My App"."Tâche; %s" values (:key)'
[events.end]
from = "new"
to = "done"
sql = 'update "My App"."Tâche; %s" set "État" = 7 where "Key" = :Key and "État" = 0'
""",
        },
        ("specs/task.toml", '"État" = 7', '"État" = 8', "unknown-state"),
    ),
    "partitions, a composite key, and a delete with an insert": (
        {
            "schema.sql": """create table task (queue text, id serial, state text not null default 'new',
                                                primary key (queue, id)) partition by list (queue);
                             create table a partition of task for values in ('a');
                             create table b partition of task default;""",
            "specs/task.toml": TASK
            + """[events.make]
creates = "new"
args = { queue = ["a", "b"] }
sql = "insert into task (queue) values (:queue)"
[events.end]
from = ["new"]
to = "done"
sql = '''with old as (delete from task where (queue, id) = (:queue, :id) and state = 'new' returning *)
         insert into task select queue, id, 'done' from old'''
""",
        },
        ("specs/task.toml", "id, 'done'", "id, 'new'", "not-applied"),
    ),
    "a state in an expression, and deletion as the end": (
        {
            "schema.sql": "create table task (id serial primary key, locked_at timestamptz);",
            "specs/task.toml": """
table = "task"
expression = "case when locked_at is null then 'new' else 'held' end"
states = ["new", "held", "done"]
initial = ["new"]
terminal = ["done"]
gone = "done"
"""
            + MAKE
            + """[events.take]
from = ["new"]
to = "held"
sql = "update task set locked_at = now() where id = :id and locked_at is null"
[events.end]
from = ["held"]
to = "done"
sql = "delete from task where id = :id and locked_at is not null"
""",
        },
        ("specs/task.toml", " and locked_at is not null", "", "illegal-edge"),
    ),
    "a state that another table decides": (
        {
            "schema.sql": "create table task (id serial primary key); create table result (task_id int unique);",
            "specs/task.toml": TASK.replace(
                'column = "state"',
                "expression = \"case when exists (select from result where task_id = id) then 'done' else 'new' end\"",
            )
            + MAKE
            + END.partition("sql")[0]
            + 'sql = "insert into result values (:id) on conflict do nothing"',
        },
        ("specs/task.toml", "values (:id)", "values (:id + 1)", "stray-move not-applied"),
    ),
    "a timestamp as the fence": (
        {
            "schema.sql": TABLE.replace(
                "note text", "made timestamp default now(), until timestamp, check (until > made)"
            ),
            "specs/task.toml": LEASED.format(now="now()", later="now() + interval '3 years'"),
        },
        ("specs/task.toml", " and until = :until", "", "stale-handle"),
    ),
    "epoch milliseconds as the fence": (
        {
            "schema.sql": TABLE.replace("note text", "until bigint"),
            "specs/task.toml": LEASED.format(now=MILLISECONDS, later=f"{MILLISECONDS} + 60000"),
        },
        ("specs/task.toml", f"(state = 'held' and until < {MILLISECONDS})", "state = 'held'", "not-refused"),
    ),
    "JSON's null is not NULL": (
        {
            "schema.sql": TABLE.replace("note text", "note jsonb default '1.50'"),
            "specs/task.toml": TASK
            + 'implies.done.null = ["note"]\n'
            + MAKE
            + END.replace("set state", "set note = null, state"),
        },
        ("specs/task.toml", "note = null", "note = 'null'", "implied-column"),
    ),
    "a durable close": (OUTBOX, ("specs/task.toml", "values (:id)", "values (-:id)", "open-child")),
    "a rule that settles": (
        {**OUTBOX, "invariants/unsent.sql": "-- settles: deliver\nselect * from outbox"},
        ("invariants/unsent.sql", "-- settles: deliver", "", "invariant"),
    ),
    "only some children must close": (
        {
            **OUTBOX,
            "specs/task.toml": TASK
            + '[[children]]\nspec = "part"\nvia = "task_id"\nwhen = "part.id % 2 = parent.id % 2"\n'
            + MAKE
            + END.replace(
                "'new'\"", "'new'; update part set state = 'done' where task_id = :id and id % 2 = :id % 2\""
            ),
        },
        ("specs/task.toml", "= :id % 2", "<> :id % 2", "open-child"),
    ),
    "an invariant behind a view": (
        {
            "schema.sql": TABLE + "create view noted as select * from task where note is not null;",
            "specs/task.toml": TASK + MAKE + END,
            "invariants/noted.sql": "table noted",
        },
        ("specs/task.toml", "set state", "set note = 'x', state", "invariant"),
    ),
    "later statements run for each returned row": (
        {
            **OUTBOX,
            "specs/task.toml": TASK
            + '[[children]]\nspec = "part"\nvia = "task_id"\n'
            + MAKE
            + """[events.sweep]
from = ["new"]
to = "done"
picks = true
sql = ["set transaction isolation level read committed", "set lock_timeout = '5s'",
       "update task set state = 'done' where state = 'new' returning id",
       "update part set state = 'done' where task_id = :id and state = 'new'"]""",
        },
        ("specs/task.toml", "task_id = :id and", "task_id = :id and id > 1 and", "open-child"),
    ),
    "parameters have the types of literals": (
        {
            "schema.sql": TABLE + "create function f(smallint) returns int return $1;",
            "specs/task.toml": TASK
            + MAKE
            + END.replace(
                "[events.end]", '[events.end]\nargs = { a = [9, 10], b = [9], c = ["x", { null = true }] }'
            ).replace("'new'\"", '\'new\' and :a > :b; select f(:a), :c is null, to_json(:c)"\nwhen = ":a = 10"'),
        },
        ("specs/task.toml", ":a > :b", ":a >= :b", "not-refused"),
    ),
    "a truncation is seen": (
        {
            "schema.sql": TABLE + "create table log (x int);",
            "specs/task.toml": TASK + MAKE + END + "[events.tidy]\nsql = 'truncate log'",
        },
        ("specs/task.toml", "truncate log", "truncate task", "stray-move vanished-row"),
    ),
    "a lock before the statement that decides": (
        {
            "schema.sql": TABLE,
            "specs/task.toml": TASK + MAKE + END.replace('"update', '"lock table task in exclusive mode; update'),
        },
        ("specs/task.toml", " and state = 'new'", "", "not-refused"),
    ),
    "an idempotent event that names no row": (
        {
            "schema.sql": TABLE + "create table seen (key uuid primary key, times int not null default 1);",
            "specs/task.toml": TASK
            + MAKE
            + END
            + "[events.hear]\nidempotent = true\nargs = { key = { fresh = 'uuid' } }\n"
            + "sql = 'insert into seen values (:key) on conflict (key) do update set times = seen.times'",
        },
        ("specs/task.toml", "= seen.times", "= seen.times + 1", "repeat-wrote"),
    ),
    "starting rows": (
        {
            "schema.sql": TABLE + "insert into task (note) select 'seed' from generate_series(1, 500);",
            "specs/task.toml": TASK + END,
        },
        ("specs/task.toml", "id = :id", "id in (:id, 400)", "stray-move"),
    ),
    "a key that is not unique": (
        {
            "schema.sql": "create table task (id serial, state text not null default 'new');",
            "specs/task.toml": TASK + 'key = ["id"]\n' + MAKE + END,
        },
        ("specs/task.toml", "default values", "values (1)", "duplicate-key"),
    ),
    "Python: a stale copy": (CODE, ("tasks.py", "and version = %s", "and version >= %s", "stale-handle")),
    "Python: a handle with slots": (
        CODE | {"tasks.py": TASKS.replace("@dataclass\nclass Copy:", SLOTS)},
        ("tasks.py", "and version = %s", "and version >= %s", "stale-handle"),
    ),
    "Python: a repeated create": (CODE, ("schema.sql", "note text unique", "note text", "repeat-wrote")),
    "Python: a refusal that writes": (CODE, ("statefence.toml", 'journals = ["refusal"]', "", "refusal-wrote")),
    "Python: an exception": (CODE, ("specs/task.toml", 'refusals = ["Stale"]', "", "error")),
    "Python: a transaction left open": (
        CODE,
        ("tasks.py", "    change =", '    conn.execute("begin")\n    change =', "error"),
    ),
}
SOUND = {name: files for name, (files, _) in SHAPES.items() if files is not CODE} | {"Python": CODE}


@pytest.mark.parametrize("files", SOUND.values(), ids=SOUND)
def test_the_sound_system_passes(cli, write_suite, files):
    root = write_suite({"statefence.toml": SETTINGS.format(""), **files})
    ran = cli("check", "--suite", root, "--only", "table,walk,race", "--seed", 1)
    assert ran.code == 0, ran.out


@pytest.mark.parametrize(("files", "fault"), SHAPES.values(), ids=SHAPES)
def test_its_faulty_twin_is_found(cli, write_suite, files, fault):
    name, old, new, rules = fault
    files = {"statefence.toml": SETTINGS.format(""), **files}
    assert old in files[name]
    root = write_suite({**files, name: files[name].replace(old, new)})
    ran = cli("check", "--suite", root, "--only", "table,walk", "--seed", 1, "--fail-fast")
    assert ran.code == 1, ran.out
    assert ran.rules <= {f"walk/{rule}" for rule in rules.split()}, ran.out
    assert cli("replay", ran.report["findings"][0]["trace"]).rules == ran.rules
