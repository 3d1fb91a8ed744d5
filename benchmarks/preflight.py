"""Times `preflight` beside psql, which runs one count per rule: python benchmarks/preflight.py [ROWS...]

The table has seven row rules: six from its spec, and a CHECK that a pending migration adds. Each is broken by about
one row in 100,000. Both sides run three times on a warm cache, and the best time counts. "rows" is the phase that
does psql's work. "whole" also starts Python, builds the release's schema, and compares protections.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from statefence.postgres.binaries import find_binaries
from statefence.postgres.providers import open_server
from statefence.postgres.server import Database, Server

RUNS = 3
TABLE = """
create table job (id bigint primary key, state text, attempts int not null, created_at timestamptz not null,
                  leased_until timestamptz, ended_at timestamptz, reason text, payload text not null)
"""
FILL = """
insert into job
select n, case odd when 1 then 'lost' when 2 then null else state end, case odd when 3 then -1 else 1 end,
       case odd when 5 then now() - interval '2 days' else now() end,
       case when state = 'running' or odd = 4 then now() end,
       case when state in ('done', 'failed') or odd = 10 then now() end,
       case when state = 'failed' or odd = 15 then 'timeout' end, md5(n::text)
from generate_series(1, %s) n,
     lateral (select n %% 100000, (array['queued', 'running', 'done', 'done', 'failed'])[n %% 5 + 1]) made (odd, state)
"""
FILES = {
    "statefence.toml": 'schema = ["migrations/*.sql"]',
    "migrations/1.sql": TABLE,
    "migrations/2.sql": "alter table job add check (attempts >= 0)",
    "specs/job.toml": """
table = "job"
column = "state"
states = ["queued", "running", "done", "failed"]
initial = "queued"
terminal = ["done", "failed"]
overdue.queued = { after = "1d", since = "created_at" }
implies.queued.null = ["leased_until", "ended_at", "reason"]
implies.running = { set = "leased_until", null = ["ended_at", "reason"] }
implies.done = { set = "ended_at", null = ["leased_until", "reason"] }
implies.failed = { set = ["ended_at", "reason"], null = "leased_until" }
""",
}
RULES = [
    "state not in ('queued', 'running', 'done', 'failed')",
    "state is null",
    "state = 'running' and leased_until is null or state in ('queued', 'done', 'failed') and leased_until is not null",
    "state in ('done', 'failed') and ended_at is null or state in ('queued', 'running') and ended_at is not null",
    "state = 'failed' and reason is null or state in ('queued', 'running', 'done') and reason is not null",
    "state = 'queued' and created_at < now() - interval '1 day'",
    "not attempts >= 0",
]


def run_psql(database: Database) -> tuple[float, list[int]]:
    command = [find_binaries() / "psql", "-XAt", *(f"--command=select count(*) from job where {x}" for x in RULES)]
    start = time.perf_counter()
    counts = subprocess.check_output(command, env=database.child_environment())
    return time.perf_counter() - start, sorted(map(int, counts.split()))


def run_preflight(server: Server, database: Database, root: Path) -> tuple[float, float, float, list[int]]:
    """Seconds in the rows phase and in all, peak megabytes, and the counts."""
    command = [sys.executable, "-m", "statefence", "preflight", "--timeout", "600", "--json", "report.json"]
    environment = {**os.environ, "STATEFENCE_DB": database.url, "STATEFENCE_POSTGRES": server.url}
    start = time.perf_counter()
    usage = os.wait4(subprocess.Popen(command, cwd=root, env=environment, stdout=subprocess.DEVNULL).pid, 0)[2]
    whole, report = time.perf_counter() - start, json.loads((root / "report.json").read_text())
    [phase] = [phase["seconds"] for phase in report["phases"] if phase["name"] == "rows"]
    return phase, whole, usage.ru_maxrss / 1024, sorted(finding["rows"] for finding in report["findings"])


def rows_read(database: Database) -> int:
    time.sleep(1)  # A session reports its statistics as it ends.
    with database.connect() as conn:
        return conn.execute("select seq_tup_read + idx_tup_fetch from pg_stat_user_tables").fetchall()[0][0]


def measure(server: Server, root: Path, rows: int) -> None:
    database = server.create_database()
    with database.connect() as conn:
        conn.execute(TABLE)
        conn.execute(FILL, [rows])
        conn.execute("vacuum (freeze, analyze) job")
    psql, counts = min(run_psql(database) for _ in range(RUNS))
    before = rows_read(database)
    phases, wholes, peaks, found = zip(*(run_preflight(server, database, root) for _ in range(RUNS)), strict=True)
    assert all(each == counts for each in found), (found, counts)
    passes = (rows_read(database) - before) / rows / RUNS
    print(
        f"{rows:>10,} rows: psql {psql:.2f} s; rows {min(phases):.2f} s ({psql / min(phases):.1f}x); "
        f"whole {min(wholes):.2f} s ({psql / min(wholes):.1f}x); {passes:.2f} passes; {max(peaks):.0f} MB"
    )
    server.drop(database)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, open_server("local", "") as started:
        for name, text in FILES.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        for count in map(int, sys.argv[1:] or ["1000000", "10000000"]):
            measure(started, Path(folder), count)
