"""A long nightly run of the reference suite: its speed, memory and disk, minute by minute.

python benchmarks/soak.py [MINUTES [WORKERS]]

Lifecycles and phases differ in speed, so it is compared between fifths of the run, each of which has them all.
"""

import re
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import gettempdir

import psutil

from statefence import load_suite
from statefence.engine.night import night
from statefence.suite.findings import Note


def sizes():
    memory = disk = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            memory += process.memory_full_info().pss
            if "-D" in (command := process.cmdline()):
                for path in Path(gettempdir(), command[command.index("-D") + 1]).rglob("*"):
                    with suppress(OSError):
                        disk += path.stat().st_size
    return f"{memory / 1e6:.0f} MB of memory, {disk / 1e6:.0f} MB of disk"


if __name__ == "__main__":
    minutes, workers = [*map(int, sys.argv[1:]), None, None][:2]
    suite = load_suite(Path(__file__).parents[1], postgres="local")
    marks = [(time.monotonic(), 0)]
    for event in night(suite, f"{minutes or 30}m", workers=workers):
        if isinstance(event, Note):
            print(event.text, sizes(), flush=True)
            if steps := re.search(r"([\d,]+) steps", event.text):
                marks.append((time.monotonic(), int(steps[1].replace(",", ""))))
    marks.append((time.monotonic(), event.coverage.steps))
    fifths = [marks[round(number * (len(marks) - 1) / 5)] for number in range(6)]
    rates = [(after - before) / (end - start) for (start, before), (end, after) in pairwise(fifths) if end > start]
    mean = sum(rates) / len(rates)
    print("steps/s:", *(f"{rate:,.0f} ({rate / mean - 1:+.0%})" for rate in rates))
    print(event.verdict, event.error or "", *(f"{finding.rule} {finding.message}" for finding in event.findings))
    sys.exit(event.exit_status)
