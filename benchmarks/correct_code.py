"""Counts false alarms of the `race` phase on correct code: python benchmarks/correct_code.py [--seeds N] [--busy]"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from statefence.postgres.providers import open_server
from tests.races.correct_suites import WAYS, correct_suite
from tests.races.tickets import Bench, written


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--busy", action="store_true", help="keep every core busy meanwhile")
    options, alarms = parser.parse_args(), 0
    with open_server("local", "") as server, ExitStack() as burners:
        for _ in range(os.cpu_count() * options.busy):
            burners.callback(burners.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        for way in WAYS:
            with ExitStack() as stack:
                bench, began = Bench(server, written(correct_suite(way), stack), stack), time.perf_counter()
                found = [result for seed in range(1, options.seeds + 1) for result in bench.explore(seed)]
            alarms += len(found)
            print(f"{way:22} {len(found)} alarms in {options.seeds} seeds {time.perf_counter() - began:6.1f} s", *found)
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main())
