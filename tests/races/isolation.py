"""Pairs of transactions, run in each order by statefence and by PostgreSQL's isolationtester."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from statefence.steps.play import run_step
from statefence.steps.step import Overlap, Send
from tests.races.tickets import suite_files

TESTER = next(Path("/usr/lib/postgresql").glob("*/lib/pgxs/src/test/isolation/isolationtester"), None)
SIDES = (Send("ticket.a"), Send("ticket.b"))
COUNTERS = "select string_agg(id || ':' || n, ',' order by id) as counters from counter"


@dataclass(frozen=True)
class Pair:
    level: str
    a: tuple[str, ...]
    b: tuple[str, ...]

    def files(self, driver="call"):
        files = suite_files(CODE.format(pair=self), take="operator = false", void="operator = false")
        for name, statements in (("a", self.a), ("b", self.b)):
            how = f'call = "desk:{name}"' if driver == "call" else f"sql = {json.dumps(statements)}"
            files["specs/ticket.toml"] += f"events.{name} = {{ {how} }}\n"
        return files


CODE = """
import psycopg

def run(conn, statements):
    try:
        for statement in ("begin isolation level {pair.level}", *statements, "commit"):
            conn.execute(statement)
    except psycopg.Error:
        conn.execute("rollback")
        raise

def a(conn): run(conn, {pair.a!r})
def b(conn): run(conn, {pair.b!r})
"""
PAIRS = {
    "updates of one row": Pair(
        "read committed",
        ("select n from counter", "update counter set n = n + 1 + (select n from counter where id = 2) where id = 1"),
        ("update counter set n = 10 where id = 2", "update counter set n = n * 2 + 3 where id = 1"),
    ),
    "write skew": Pair(
        "serializable",
        ("select sum(n) from counter", "update counter set n = 1 + (select sum(n) from counter) where id = 1"),
        ("select sum(n) from counter", "update counter set n = 2 + (select sum(n) from counter) where id = 2"),
    ),
    "a shared lock": Pair(
        "repeatable read",
        ("select n from counter where id = 1 for share", "update counter set n = 5 where id = 2"),
        ("update counter set n = 7 where id = 1", "insert into counter select 4, sum(n) from counter"),
    ),
}


@dataclass(frozen=True)
class Ending:
    waited: tuple[str, ...]
    """The steps that had to wait, as `a0`."""
    errors: tuple[str, ...]
    counters: str


def run_schedule(executor, schedule):
    executor.reset()
    record = run_step(executor, Overlap(SIDES, schedule))
    assert not record.findings
    return record.entries[0]


def our_endings(executor):
    """Per schedule that can be run at all, how it ends."""
    endings, todo = {}, [()]
    for prefix in todo:
        race = run_schedule(executor, prefix)
        taken = tuple(chosen for chosen, _ in race.choices)
        for turn, (chosen, able) in list(enumerate(race.choices))[len(prefix) :]:
            todo += [(*taken[:turn], other) for other in able if other != chosen]
        errors = tuple(code for _, text in race.lines for code in re.findall(r"\[fails with (\w+)", text))
        [(counters,)] = executor.conn.execute(COUNTERS)
        endings[taken] = Ending(tuple(steps(taken)[turn] for turn in sorted(race.blocked)), errors, counters)
    return endings


def steps(schedule):
    return [f"{'ab'[actor]}{schedule[:turn].count(actor)}" for turn, actor in enumerate(schedule)]


def run_tester(database, pair, schedules):
    """isolationtester's output. Like statefence, it puts the rows back without making the table anew."""
    spec = ["setup { delete from counter; insert into counter values (1), (2), (3) }", f"teardown {{ {COUNTERS} }}"]
    for name, statements in (("a", pair.a), ("b", pair.b)):
        spec += [f"session {name}", f"setup {{ begin isolation level {pair.level} }}"]
        spec += [f"step {name}{number} {{ {text} }}" for number, text in enumerate((*statements, "commit"))]
        spec += ["teardown { rollback }"]
    spec += [f"permutation {' '.join(steps(schedule))}" for schedule in schedules]
    environment = database.child_environment() | {"PGHOST": database.socket or database.host}
    command = [TESTER, f"dbname={database.name}"]
    return subprocess.run(
        command, input="\n".join(spec), env=environment, capture_output=True, text=True, check=True
    ).stdout


def their_endings(output):
    return [
        Ending(
            tuple(re.findall(r"step (\w+):.*<waiting", run)),
            tuple("40001" if "could not serialize" in error else error for error in re.findall(r"ERROR: +(.*)", run)),
            re.search(r"counters *\n-+\n(\S+)", run)[1],
        )
        for run in output.split("starting permutation")[1:]
    ]
