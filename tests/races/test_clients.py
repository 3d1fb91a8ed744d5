"""Each client reads a ticket and then writes it: a race without FOR UPDATE, and correct with it."""

import json
import subprocess
import sys

import pytest

from statefence.steps.step import Overlap
from tests.races.tickets import CLIENTS, ISSUE, TAKE, rules, suite_files

CALLS = [
    "psycopg_sync:given",
    "psycopg_sync:own",
    "psycopg_sync:prepared_pipeline",
    "psycopg_sync:savepoints",
    "psycopg_sync:copying",
    "psycopg_sync:pooled",
    "psycopg_sync:pool_of_one",
    "psycopg_async:given",
    "psycopg_async:own",
    "module_connection:take",
    "with_asyncpg:pooled",
    "with_asyncpg:pool_of_one",
    "with_sqlalchemy:take",
    "with_company:take",
]


@pytest.fixture
def files(monkeypatch):
    def of(call, *, locks):
        module, function = call.split(":")
        monkeypatch.setenv("TICKET_LOCK", " for update" if locks else "")
        refusals = ', refusals = "desk.NotOpen"' if module == "module_connection" else ""
        return suite_files((CLIENTS / f"{module}.py").read_text(), take=f'call = "desk:{function}"{refusals}')

    return of


@pytest.mark.parametrize("call", CALLS)
def test_read_then_write_is_found_and_replays_20_times(bench, files, call):
    opened = bench(files(call, locks=False))
    [finding] = opened.explore(first=True)
    assert finding.rule in ("race/illegal-edge", "race/not-refused")
    assert not finding.flaky
    assert all(finding.rule in opened.replay(finding) for _ in range(20))
    if "pool_of_one" not in call:
        up_to_the_read = (0,) * (3 if "savepoints" in call else 1)
        both = opened.play(ISSUE, Overlap((TAKE, TAKE), up_to_the_read + (1,) * 20))
        assert rules(both.findings) == {"race/not-refused"}


@pytest.mark.parametrize("call", CALLS)
def test_for_update_is_quiet(bench, files, call):
    assert bench(files(call, locks=True)).explore() == []


@pytest.mark.parametrize(("locks", "verdict"), [(False, "fail"), (True, "pass")])
def test_django(server, write_suite, files, locks, verdict, monkeypatch):
    """Django can be set up only once in a process."""
    root = write_suite(files("with_django:take", locks=locks))
    monkeypatch.setenv("STATEFENCE_POSTGRES", server.url)
    command = ["check", "--only", "race", "--fail-fast", "--seed", "1", "--json", "report.json"]
    ran = subprocess.run([sys.executable, "-m", "statefence", *command], cwd=root, capture_output=True, text=True)
    report = json.loads((root / "report.json").read_text())
    assert report["verdict"] == verdict, ran.stdout + ran.stderr
    assert all(finding["rule"].startswith("race/") for finding in report["findings"])
