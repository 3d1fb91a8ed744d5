import pytest

SCHEMA = """
create table door (
    id serial primary key,
    state text not null default 'open' constraint known check (state in ('open', 'shut')),
    width int constraint wide check (width > 0) constraint narrow check (width < 9)
);
create table sign (name text constraint named unique);
"""
SPEC = """
table = "door"
column = "state"
states = ["open", "shut"]
initial = ["open"]
terminal = ["shut"]

[events.fit]
creates = "open"
args = { width = [1, 0] }
refusals = ["23514"]
sql = "insert into door (width) values (:width) returning id"

[events.shut]
from = ["open"]
to = "shut"
sql = "update door set state = 'shut' where id = :id and state = 'open' and width < 5"
"""
SETTINGS = 'schema = "s.sql"\ntimeout = 1\nbudget = { steps = 30, schedules = 4 }\n'
INVARIANT = {"invariants/no_width.sql": "select from door where width <= 0"}


@pytest.fixture
def doors(write_suite):
    return lambda more=(): write_suite(
        {"statefence.toml": SETTINGS, "s.sql": SCHEMA, "specs/door.toml": SPEC} | dict(more)
    )


def waiver(name):
    keys = {"rule": "mutate/survivor", "lifecycle": "door", "field": name, "owner": "us", "reason": "Spare."}
    return "[[waivers]]\n" + "".join(f'{key} = "{value}"\n' for key, value in keys.items())


def fates(ran):
    return {name: (result, why) for name, result, why in ran.report["tables"][-1]["rows"]}


def files(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def test_survivors_are_findings_the_others_name_their_killer_and_nothing_is_written(cli, doors):
    root = doors({**INVARIANT, "stateful/none.py": "", "statefence.toml": SETTINGS + waiver("check:door.narrow")})
    before = files(root)
    names = ["--mutant=check:*", "--mutant=where:*state*", "--mutant=where:door.shut:width < 5"]
    ran = cli("mutate", "--suite", root, "--seed", 1, *names)
    assert fates(ran) == {
        "check:door.known": ("killed", "schema door: schema/extra-state state"),
        "check:door.narrow": ("waived", "Spare."),
        "check:door.wide": ("killed", "table door: walk/invariant no_width"),
        "where:door.shut:state = 'open'": ("killed", "table door: walk/not-refused shut"),
        "where:door.shut:width < 5": ("survived", ""),
    }
    [found] = ran.report["findings"]
    assert (ran.code, found["rule"], found["field"]) == (1, "mutate/survivor", "where:door.shut:width < 5")
    assert (found["file"], found["key"]) == ("specs/door.toml", "events.shut.sql")
    assert 'when = "width < 5"' in found["mend"]
    assert "no step came up against it" in ran.report["waived"][0]["message"]
    assert files(root) == before


def test_a_waiver_is_stale_when_its_mutant_is_killed_or_gone_but_not_when_it_is_not_tried(cli, doors):
    waivers = "".join(map(waiver, ["check:door.known", "check:door.gone", "check:door.narrow"]))
    root = doors({"statefence.toml": SETTINGS + waivers})
    ran = cli("mutate", "--suite", root, "--only", "schema", "--mutant", "check:door.known")
    assert (ran.code, ran.rules) == (1, {"waiver/stale"})
    assert [found["field"] for found in ran.report["findings"]] == ["check:door.known", "check:door.gone"]


def test_a_gate_that_fails_is_shown_and_nothing_is_mutated(cli, doors):
    root = doors({"specs/door.toml": SPEC.replace(" and state = 'open'", "")})
    before = files(root)
    ran = cli("mutate", "--suite", root, "--only", "table", "--seed", 1)
    assert (ran.code, ran.report["tables"], files(root)) == (1, [], before)
    assert "walk/not-refused" in ran.rules
    assert "Nothing was mutated" in ran.out


HANGS = """
import os, time, psycopg
with psycopg.connect(os.environ["DATABASE_URL"]) as conn:
    if not conn.execute("select from pg_constraint where conname = 'wide'").rowcount:
        time.sleep(600)
    if not conn.execute("select from pg_constraint where conname = 'narrow'").rowcount:
        os._exit(3)
"""


def test_the_run_outlasts_mutants_that_end_their_process_hang_or_cannot_run(cli, doors, monkeypatch):
    monkeypatch.setattr("statefence.engine.trials.PATIENCE", 2)
    upsert = "[events.name]\nsql = \"insert into sign values ('a') on conflict on constraint named do nothing\"\n"
    root = doors({"stateful/hangs.py": HANGS, "specs/door.toml": SPEC.replace("[1, 0]", "[1, 0, 9]") + upsert})
    ran = cli("mutate", "--suite", root, "--only", "table", "--mutant", "*.wide", "--mutant", "*door.n*", "--mutant=u*")
    ended, hung, broken = fates(ran).values()
    assert (ran.code, ended[0], hung[0], broken[0]) == (2, "undecided", "killed", "killed")
    assert "It hung" in hung[1]
    assert "hung" not in broken[1]


def test_the_list_needs_no_passing_gate_and_an_unknown_name_is_refused(cli, jobs):
    root = jobs({"invariants/always.sql": "select 1"})
    ran = cli("mutate", "--suite", root, "--list", "--lifecycle", "step", "--mutant", "lock:*")
    assert (ran.code, [row[0] for row in ran.report["tables"][0]["rows"]]) == (0, ["lock:step.add:FOR SHARE"])
    ran = cli("mutate", "--suite", root, "--mutant", "trigger:job.gaurd_job")
    assert ran.code == 2
    assert "Did you mean 'trigger:job.guard_job'?" in ran.out
