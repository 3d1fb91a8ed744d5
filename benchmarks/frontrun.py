"""Seconds to a verdict beside frontrun, on the same Python functions: python benchmarks/frontrun.py

It needs `pip install "frontrun[sql]==0.8.*"`. Both tools get one server, one open ticket, and `take` against `void`,
of which exactly one must succeed, on connections that are kept and on new ones for each call.
Both try at most two preemptions, and confirm a failure by running it again. The clock covers exploring and
confirming, and for statefence shrinking; not imports or set-up.
The column `whole phase` is statefence's `race` phase, which is not told the pair, and also tries triples and faults.
"""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path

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

def kept(conn, id, to):
    return CASE(conn, id, to)

def new(id, to):
    with psycopg.connect(autocommit=True) as conn:
        return CASE(conn, id, to)
"""
CASES = ("read_then_write", "compare_and_set", "for_update", "advisory_lock")
ENDS = ("taken", "void")


def explore_with_frontrun(folder, connection):
    """Runs under frontrun's launcher, with PG* naming the database."""
    import frontrun

    sys.path.insert(0, folder)
    desk, kept = __import__("desk"), {}
    with closing(psycopg.connect(autocommit=True)) as conn:

        def setup():
            conn.execute("delete from ticket; insert into ticket values (1, 'open')")
            # frontrun sees the SQL only of connections that are opened while it explores.
            if connection == "kept" and not kept:
                kept.update({to: psycopg.connect(autocommit=True) for to in ENDS})
            return [[None], [None]]

        def worker(number, to):
            def work(succeeded):
                succeeded[number][0] = desk.kept(kept[to], 1, to) if kept else desk.new(1, to)

            return work

        began = time.perf_counter()
        workers = [worker(number, to) for number, to in enumerate(ENDS)]
        result = frontrun.explore(setup=setup, workers=workers, invariant=lambda ends: ends[0] != ends[1])
    verdict = {True: "pass", False: "fail", None: "undecided"}[result.property_holds]
    print(json.dumps([verdict, time.perf_counter() - began]))


def theirs(database, root, connection):
    launcher = [Path(sys.executable).with_name("frontrun"), sys.executable, __file__, root, connection]
    ran = subprocess.run(launcher, env=database.child_environment(), capture_output=True, text=True, check=True)
    return json.loads(ran.stdout.splitlines()[-1])


def ours(bench):
    from statefence.steps.step import Overlap
    from statefence.walk.explorer import Explorer
    from statefence.walk.schedules import Schedules
    from statefence.walk.start import Start
    from tests.races.tickets import ISSUE, TAKE, VOID_IT

    sends = (TAKE._replace(args=(("to", "taken"),)), VOID_IT._replace(args=(("to", "void"),)))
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


def main():
    from statefence.postgres.providers import open_server
    from tests.races.tickets import SCHEMA, Bench, suite_files, written

    with open_server("local", "") as server:
        plain = server.create_database()
        with plain.connect() as conn:
            conn.execute(SCHEMA)
        print(f"{'code':16} connection {'frontrun':>19} {'statefence':>19} {'whole phase':>19}   share")
        for connection, case in product(("kept", "new"), CASES):
            take, void = (f'call = "desk:{connection}", args.to = ["{to}"]' for to in ENDS)
            with ExitStack() as stack:
                root = written(suite_files(CODE.replace("CASE", case), take=take, void=void), stack)
                results = [theirs(plain, root, connection)]
                bench = Bench(server, root, stack)
                results += [ours(bench), whole_phase(bench)]
            cells = " ".join(f"{verdict:>9} {seconds:7.2f} s" for verdict, seconds in results)
            print(f"{case:16} {connection:10} {cells} {results[1][1] / results[0][1]:7.2f}", flush=True)


if __name__ == "__main__":
    explore_with_frontrun(*sys.argv[1:]) if sys.argv[1:] else main()
