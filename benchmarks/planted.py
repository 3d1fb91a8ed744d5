"""On how many seeds, and how fast, the gate finds each planted bug. Exits 1 if it misses one.

python benchmarks/planted.py [--seeds N] [PREFIX ...]

The trace of each race that the first seed finds is also replayed 20 times, each by a command of its own.
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from statefence.postgres.providers import open_server
from statefence.suite.load import load_suite

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.planted.bugs import ROOT, hunt, planted_bugs, run

REPLAYS = 20


def attempt(bug, postgres, seed):
    """The outcome, the seconds that the whole command took, and whether each replay showed the same rule."""
    with TemporaryDirectory() as name:
        bug.plant(folder := Path(name))
        start = time.perf_counter()
        outcome, took = hunt(bug, folder, postgres, seed), time.perf_counter() - start
        traces = outcome.traces[:1] * REPLAYS if bug.phase == "race" and seed == 1 else ()
        return outcome, took, [bool(run("replay", folder, postgres, trace).rules & outcome.rules) for trace in traces]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prefixes", nargs="*", default=[""], help="only bugs whose names start so")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    bugs = [bug for bug in planted_bugs() if bug.name.startswith(tuple(options.prefixes))]
    if not bugs or options.seeds < 1:
        parser.error("that leaves nothing to run")

    settings = load_suite(ROOT).settings
    always_found = 0
    print(f"{'bug':52} {'phase':6} {'found':>5} {'median s':>8} {'worst s':>7} replays  rules that fired")
    with open_server(settings.postgres, settings.image) as server:
        for bug in bugs:
            runs = [first := attempt(bug, server.url, 1)]
            # A phase that takes no seed would only do the same again.
            runs += [attempt(bug, server.url, n) if first[0].by_chance else first for n in range(2, options.seeds + 1)]
            fired, seconds = [outcome.rules for outcome, *_ in runs], [took for _, took, _ in runs]
            found = sum(bool(rules & bug.rules) for rules in fired)
            always_found += found == options.seeds and all(first[2])
            replays = f"{sum(first[2])}/{REPLAYS}" if first[2] else ""
            figures = f"{found:3}/{options.seeds} {median(seconds):8.1f} {max(seconds):7.1f} {replays:>7}"
            print(f"{bug.name:52} {bug.phase:6} {figures}  {' '.join(sorted(set().union(*fired)))}", flush=True)
    print(f"{always_found} of {len(bugs)} bugs were found on every seed, and showed in every replay.")
    return always_found < len(bugs)


if __name__ == "__main__":
    sys.exit(main())
