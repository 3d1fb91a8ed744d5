"""Whole commands as a user runs them, server start included: seconds, and the peak memory of all their processes.

python benchmarks/gate.py
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
GATE = [BIN / "statefence", "check", "--postgres", "local", "--seed", "1"]
PYTEST = [BIN / "pytest", "-q", "--statefence-postgres", "local", "--statefence-seed", "1"]
COMMANDS = {
    "statefence --help (goal 0.3 s)": ([BIN / "statefence", "--help"], 9),
    "the gate on examples/jobs (goal 10 s, 300 MB)": ([*GATE, "--suite", "examples/jobs"], 3),
    "the same through pytest": ([*PYTEST, "examples/jobs/specs"], 1),
    "the gate on the reference suite (goal 60 s)": (GATE, 1),
    "the same through pytest -n 2": ([*PYTEST, "-n", "2", "specs"], 1),
}


def measure(command):
    """Memory is the proportional set size, so that PostgreSQL's shared pages count once."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    while True:
        with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
            assert process.wait(0.5) == 0, f"{command} failed"
            return time.perf_counter() - began, peak / 1e6
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))))


if __name__ == "__main__":
    for name, (command, times) in COMMANDS.items():
        seconds, megabytes = zip(*(measure(command) for _ in range(times)), strict=True)
        print(f"{name}: {median(seconds):.2f} s" + f", {max(megabytes):.0f} MB" * (max(megabytes) > 0), flush=True)
