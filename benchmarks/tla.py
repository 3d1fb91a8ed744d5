"""How long `statefence tla` takes on the reference suite, with its own server. Exits 1 if it fails or is too slow.

python benchmarks/tla.py [--runs N]
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parents[1]
LIMIT_SECONDS = 120


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    if (runs := parser.parse_args().runs) < 1:
        parser.error("that leaves nothing to run")
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        command = [sys.executable, "-m", "statefence", "tla"]
        ran = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
        seconds.append(time.perf_counter() - start)
        if ran.returncode:
            break
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(ran.stdout)
    print(f"median {median(seconds):.1f} s, worst {max(seconds):.1f} s, limit {LIMIT_SECONDS} s")
    print(f"{(used.ru_utime + used.ru_stime) / len(seconds):.1f} s of processor time a run")
    return bool(ran.returncode) or max(seconds) > LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(main())
