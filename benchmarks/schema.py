"""Times the `schema` phase on generated schemas: python benchmarks/schema.py [LIFECYCLES...]

Each lifecycle has five states, two implied columns, an edge guard, a chain of two parents and three other tables.
"""

import sys
import tempfile
import time
from pathlib import Path

from statefence.checks.schema import check_schema, check_unspecified
from statefence.postgres.catalog import Catalog
from statefence.postgres.providers import open_server
from statefence.postgres.template import build_template
from statefence.suite.load import load_suite

SCHEMA = """
create table owner_N (id uuid primary key, email text not null unique check (email like '%@%'));
create table project_N (id bigserial primary key, owner_id uuid not null references owner_N, name text not null);
create table job_N (
    id bigint generated always as identity primary key, project_id bigint not null references project_N,
    state text not null default 'new' check (state in ('new', 'ready', 'running', 'done', 'failed')),
    epoch int not null default 0, payload jsonb not null, leased_until timestamptz, reason text,
    check ((state = 'running') = (leased_until is not null)), check ((state = 'failed') = (reason is not null))
);
create function guard_N() returns trigger language plpgsql as $$ begin
    if old.state || new.state not in ('newready', 'readyrunning', 'runningdone', 'runningfailed') then
        raise exception 'unlisted edge';
    elsif new.state = 'running' and new.epoch <> old.epoch + 1 then raise exception 'stale epoch';
    end if;
    return null;
end $$;
create trigger guard after update on job_N for each row when (old.state <> new.state) execute function guard_N();
create table note_N (id serial primary key, job_id bigint references job_N, body text);
create table address_N (id serial primary key, city text, state char(2));
create table tag_N (name text primary key);
"""
SPEC = """
table = "job_N"
column = "state"
states = ["new", "ready", "running", "done", "failed"]
initial = "new"
terminal = ["done", "failed"]
guard = "edges"
metadata = true
implies.new.null = ["leased_until", "reason"]
implies.running = { set = "leased_until", null = "reason" }
implies.failed = { set = "reason", null = "leased_until" }
events.admit = { from = "new", to = "ready" }
events.claim = { from = "ready", to = "running" }
events.end = { from = "running", to = ["done", "failed"] }
"""


def measure(root: Path, lifecycles: int) -> None:
    for folder in ("specs", "models"):
        (root / folder).mkdir()
    (root / "statefence.toml").write_text('schema = ["models/*.sql"]')
    for n in range(lifecycles):
        (root / f"models/{n}.sql").write_text(SCHEMA.replace("_N", f"_{n}"))
        (root / f"specs/job_{n}.toml").write_text(SPEC.replace("_N", f"_{n}"))
    suite = load_suite(root)
    with open_server("local", suite.settings.image) as server, build_template(server, suite).connect() as conn:
        start = time.perf_counter()
        catalog = Catalog.read(conn)
        results = [result for spec in suite.specs.values() for result in check_schema(conn, catalog, suite, spec)]
        results += check_unspecified(conn, catalog, suite)
        assert not results, results[0]
        print(f"{lifecycles} lifecycles, {len(catalog.tables)} tables: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or ["50", "500"]):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), count)
