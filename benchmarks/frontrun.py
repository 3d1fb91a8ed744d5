"""Seconds to a verdict beside frontrun, on the same Python functions: python benchmarks/frontrun.py

It needs `pip install "frontrun[sql]==0.8.*"`. Both tools get one server, one open ticket, and `void` against a rival,
on connections that are kept and on new ones for each call. Each figure is the median of five runs on a new database.
Both try at most two preemptions, and confirm a failure by running it again. The clock covers connecting, exploring
and confirming, and for statefence shrinking; not imports or set-up.
`whole phase` is statefence's `race` phase, which is not told the pair, and also tries triples and faults.
"""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

sys.path.pop(0)  # This file would hide the package of the same name.
sys.path.insert(0, str(Path(__file__).parents[1]))

import psycopg

CODE = """
import psycopg

def read_then_write(conn, id, to, lock="", advisory=False):
    with conn.cursor() as cursor:
        cursor.execute("begin")
        if advisory:
            cursor.execute("select pg_advisory_xact_lock(%s)", [id])
        cursor.execute(f"select state from ticket where id = %s {lock}", [id])
        if is_open := cursor.fetchone() == ("open",):
            if to == "noted":
                cursor.execute("insert into note values (%s)", [id])
            else:
                cursor.execute("update ticket set state = %s where id = %s", [to, id])
        cursor.execute("commit")
        return is_open

def for_update(conn, id, to):
    return read_then_write(conn, id, to, "for update")

def advisory_lock(conn, id, to):
    return read_then_write(conn, id, to, advisory=True)

def compare_and_set(conn, id, to):
    with conn.cursor() as cursor:
        cursor.execute("update ticket set state = %s where id = %s and state = 'open'", [to, id])
        return cursor.rowcount == 1

def child_unlocked(conn, id, to, lock=""):
    if to == "noted":
        return read_then_write(conn, id, to, lock)
    with conn.cursor() as cursor:
        cursor.execute("begin")
        if ended := compare_and_set(conn, id, to):
            cursor.execute("delete from note where ticket = %s", [id])
        cursor.execute("commit")
        return ended

def child_for_share(conn, id, to):
    return child_unlocked(conn, id, to, "for share")

def kept(conn, id, to):
    return CASE(conn, id, to)

def new(id, to):
    with psycopg.connect(autocommit=True) as conn:
        return CASE(conn, id, to)
"""
RIVALS = {
    **dict.fromkeys(("read_then_write", "compare_and_set", "for_update", "advisory_lock"), "taken"),
    **dict.fromkeys(("child_unlocked", "child_for_share"), "noted"),
}
"""Exactly one of `taken` and `void` must succeed, and a void ticket must have no note."""
NOTES = "create table note (ticket int not null);"
STRAY_NOTES = "select ticket from note join ticket on ticket.id = note.ticket where state = 'void'"
OPEN_TICKET = "delete from note; delete from ticket; insert into ticket values (1, 'open')"
RUNS = 5


def explore_with_frontrun(folder, connection, rival):
    """Runs under frontrun's launcher, with PG* naming the database."""
    import frontrun

    sys.path.insert(0, folder)
    desk, kept, ends = __import__("desk"), {}, (rival, "void")
    with closing(psycopg.connect(autocommit=True)) as conn:

        def setup():
            conn.execute(OPEN_TICKET)
            # frontrun sees the SQL only of connections that are opened while it explores.
            if connection == "kept" and not kept:
                kept.update({to: psycopg.connect(autocommit=True) for to in ends})
            return [[None], [None]]

        def worker(number, to):
            def work(succeeded):
                succeeded[number][0] = desk.kept(kept[to], 1, to) if kept else desk.new(1, to)

            return work

        def holds(succeeded):
            return succeeded[0] != succeeded[1] if rival == "taken" else not conn.execute(STRAY_NOTES).rowcount

        began = time.perf_counter()
        workers = [worker(*each) for each in enumerate(ends)]
        result = frontrun.explore(setup=setup, workers=workers, invariant=holds, warn_nondeterministic_sql=False)
    verdict = {True: "pass", False: "fail", None: "undecided"}[result.property_holds]
    print(json.dumps([verdict, time.perf_counter() - began]))


def theirs(database, root, *case):
    launcher = [Path(sys.executable).with_name("frontrun"), sys.executable, __file__, root, *case]
    ran = subprocess.run(launcher, env=database.child_environment(), capture_output=True, text=True, check=True)
    return json.loads(ran.stdout.splitlines()[-1])


def ours(bench, rival):
    from statefence.steps.step import Overlap
    from statefence.walk.explorer import Explorer
    from statefence.walk.schedules import Schedules
    from statefence.walk.start import Start
    from tests.races.tickets import ISSUE, TAKE, VOID_IT

    first = TAKE._replace(event="ticket.take" if rival == "taken" else "ticket.note", args=(("to", rival),))
    sends = (first, VOID_IT._replace(args=(("to", "void"),)))
    explorer, schedules = Explorer(bench.executor, ["ticket"], {}), Schedules()
    began = time.perf_counter()
    start = Start.reach(explorer, [ISSUE])
    while branch := schedules.take(2):
        start.resume()
        record = explorer.do(Overlap(sends, branch.schedule), learn=False)
        if record.findings:
            return "fail", time.perf_counter() - began
        schedules.ran(branch, record.entries[0])
    return "pass", time.perf_counter() - began


def whole_phase(bench):
    began = time.perf_counter()
    return "fail" if bench.explore(first=True) else "pass", time.perf_counter() - began


def files(connection, case):
    from tests.races.tickets import suite_files

    take, void, note = (f'call = "desk:{connection}", args.to = ["{to}"]' for to in ("taken", "void", "noted"))
    if RIVALS[case] == "taken":
        return suite_files(CODE.replace("CASE", case), take=take, void=void, schema=NOTES)
    more = {"invariants/stray_note.sql": f"-- description: A void ticket has a note.\n{STRAY_NOTES}"}
    made = suite_files(CODE.replace("CASE", case), take="operator = false", void=void, schema=NOTES, more=more)
    made["specs/ticket.toml"] += f'events.note = {{ from = "open", {note} }}\n'
    return made


def compare(server, plain, connection, case):
    from tests.races.tickets import Bench, written

    runs = []
    for _ in range(RUNS):
        with ExitStack() as stack:
            root = written(files(connection, case), stack)
            other, bench = theirs(plain, root, connection, RIVALS[case]), Bench(server, root, stack)
            runs.append([other, ours(bench, RIVALS[case]), whole_phase(bench)])
    return [
        ("/".join({verdict for verdict, _ in tool}), median(s for _, s in tool)) for tool in zip(*runs, strict=True)
    ]


def main():
    from statefence.postgres.providers import open_server
    from tests.races.tickets import SCHEMA

    with open_server("local", "") as server:
        plain = server.create_database()
        with plain.connect() as conn:
            conn.execute(SCHEMA + NOTES)
        print(f"{'code':16} connection {'frontrun':>19} {'statefence':>19} {'whole phase':>19}   share")
        for connection in ("kept", "new"):
            rows = {case: compare(server, plain, connection, case) for case in RIVALS}
            decided = [row for row in rows.values() if "undecided" not in row[0][0]]
            for name, some in (("all decided", decided), ("all", list(rows.values()))):
                rows[name] = [("", sum(row[tool][1] for row in some)) for tool in range(3)]
            for case, row in rows.items():
                cells = " ".join(f"{verdict:>9} {seconds:7.3f} s" for verdict, seconds in row)
                print(f"{case:16} {connection:10} {cells} {row[1][1] / row[0][1]:7.2f}", flush=True)


if __name__ == "__main__":
    explore_with_frontrun(*sys.argv[1:]) if sys.argv[1:] else main()
