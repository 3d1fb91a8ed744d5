"""Schedules a second beside PostgreSQL's isolationtester: python benchmarks/isolationtester.py [ROUNDS]

Both run every order of each pair on one server, over its socket, and put the rows back in between. Start-up is left
out on both sides. statefence also logs every change and judges each schedule; isolationtester's database has no log.
"""

import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from statefence.postgres.providers import open_server
from tests.races.isolation import PAIRS, our_endings, run_schedule, run_tester
from tests.races.tickets import SCHEMA, Bench, written


def best_seconds(work):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def compare(server, plain, pair, driver, rounds):
    with ExitStack() as stack:
        executor = Bench(server, written(pair.files(driver), stack), stack).executor
        endings = our_endings(executor)
        schedules = list(endings) * rounds
        ours = len(schedules) / best_seconds(lambda: [run_schedule(executor, each) for each in schedules])
    whole, start_up = (best_seconds(partial(run_tester, plain, pair, some)) for some in (schedules, schedules[:1]))
    theirs = (len(schedules) - 1) / (whole - start_up)
    blocking = sum(bool(ending.waited) for ending in endings.values())
    return len(endings), blocking, len(endings) / ours, len(endings) / theirs


def row(name, driver, schedules, blocking, ours, theirs):
    """`ours` and `theirs` are the seconds for one round of the schedules."""
    rates = f"{schedules / ours:11.0f} {schedules / theirs:16.0f} {theirs / ours:6.1f}x"
    print(f"{name:20} {driver:6} {schedules:9} {blocking / schedules:9.0%} {rates}", flush=True)


def main(rounds):
    with open_server("local", "") as server:
        plain = server.create_database()
        with plain.connect() as conn:
            conn.execute(SCHEMA)
        print(f"{'pair':20} {'driver':6} schedules  blocking  statefence  isolationtester   ratio")
        calls = []
        for name, pair in PAIRS.items():
            # A `sql` driver would spend a turn on setting another level, and so have other schedules.
            for driver in ("sql", "call") if pair.level == "read committed" else ("call",):
                row(name, driver, *(measured := compare(server, plain, pair, driver, rounds)))
            calls.append(measured)
        row("all three", "call", *map(sum, zip(*calls, strict=True)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
