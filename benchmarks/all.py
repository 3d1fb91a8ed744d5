"""Runs every benchmark that takes a few minutes or less, one after another: python benchmarks/all.py"""

import subprocess
import sys
from pathlib import Path

COMMANDS = (
    "gate.py",
    "isolationtester.py",
    "frontrun.py",
    "tla.py --runs 1",
    "adoption.py 50",
    "walk.py",
    "preflight.py",
)

if __name__ == "__main__":
    failed = False
    for command in COMMANDS:
        print(f"\n{command}", flush=True)
        script, *arguments = command.split()
        failed |= subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments]).returncode != 0
    sys.exit(failed)
