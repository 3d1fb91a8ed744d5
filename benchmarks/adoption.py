"""Times `init` and then `check`, each as a process of its own: python benchmarks/adoption.py [--db] [LIFECYCLES...]

The schema is that of schema.py: six tables for each lifecycle, so 50 lifecycles make 300 tables.
With --db, `init` reads a running database and saves its schema.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from schema import SCHEMA

from statefence.postgres.providers import open_server


def timed(root: Path, *arguments: str) -> tuple[str, dict]:
    command = [sys.executable, "-m", "statefence", *arguments, "--postgres", "local", "--json", "report.json"]
    start, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=False)
    report = json.loads((root / "report.json").read_text())
    assert report["verdict"] != "inconclusive", report["error"]
    return f"{time.perf_counter() - start:.1f} s ({sum(os.times()[2:4]) - used:.1f} s of CPU)", report


def measure(root: Path, lifecycles: int, *, live: bool) -> None:
    parts = [SCHEMA.replace("_N", f"_{n}") for n in range(lifecycles)]
    if live:
        with open_server("local", "") as server, (database := server.create_database()).connect() as conn:
            for part in parts:
                conn.execute(part)
            drafting, _ = timed(root, "init", "--db", database.url)
    else:
        (root / "app.sql").write_text("".join(parts))
        drafting, _ = timed(root, "init", "--schema", "app.sql")
    checking, report = timed(root, "check")
    assert len(report["lifecycles"]) == lifecycles
    assert {finding["rule"] for finding in report["findings"]} == {"draft/guess", "draft/no-driver"}
    print(f"{6 * lifecycles} tables, {lifecycles} lifecycles: init {drafting}, check {checking}")


if __name__ == "__main__":
    for count in [int(word) for word in sys.argv[1:] if word != "--db"] or [50, 500]:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), count, live="--db" in sys.argv)
