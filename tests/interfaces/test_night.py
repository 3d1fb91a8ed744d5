"""The nightly run, with its shards, its cluster, and things that die under it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import psutil
import pytest

from tests.races.tickets import suite_files

SMALL = {"statefence.toml": "\n[budget]\nsteps = 300\nschedules = 20"}
TWO_FAULTS = {"specs/job.toml": [(" and epoch = :epoch", ""), (":reason where job_id = :id", ":reason where false")]}


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def descendants(process, word):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * (word in " ".join(child.cmdline()))
    return found


@contextmanager
def running(module, *arguments, **options):
    process = subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], start_new_session=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def test_it_goes_on_after_a_finding_and_the_next_night_starts_from_its_corpus(cli, jobs):
    root = jobs(SMALL | TWO_FAULTS)
    options = ("walk", "--suite", root, "--only", "walk", "--lifecycle", "job", "--workers", 1)
    first = cli(*options, "--for", "8s", "--seed", 9)
    assert (first.code, first.rules) == (1, {"walk/stale-handle", "walk/open-child"}), first.out
    assert "Seed 9, for 8s." in first.out
    second = cli(*options, "--for", "8h", "--fail-fast")
    assert (second.code, len(second.report["findings"])) == (1, 1)
    assert "from a corpus of" in second.out


@pytest.mark.parametrize(
    ("option", "value"), [("--for", "soon"), ("--shard", "0/4"), ("--shard", "5/4"), ("--only", "table")]
)
def test_a_bad_option_exits_2(cli, jobs, option, value):
    ran = cli("walk", "--suite", jobs(), option, value)
    assert ran.code == 2
    assert value in ran.report["error"]


@pytest.mark.parametrize("command", [("check",), ("walk", "--for", "1m")])
def test_sql_that_fails_deep_in_a_walk_is_an_error_and_no_pass(cli, jobs, command):
    fails = "select from job where state in ('done', 'cancelled') having 1 / (5 - count(*)) > 1"
    root = jobs({"invariants/share.sql": fails})
    ran = cli(*command, "--suite", root, "--only", "walk", "--seed", 1, "--workers", 1)
    assert ran.code == 2
    assert "invariants/share.sql: This SQL failed during a walk: division by zero" in ran.report["error"]


def test_a_worker_that_crashes_by_itself_is_no_pass(cli, write_suite):
    code = """
import os, pathlib
def take(conn, id):
    if not (mark := pathlib.Path(__file__).with_name("crashed")).exists():
        mark.touch()
        os._exit(3)
    return conn.execute("update ticket set state = 'taken' where id = %s and state = 'open'", [id]).rowcount == 1
"""
    ran = cli("walk", "--suite", write_suite(suite_files(code)), "--for", "5s", "--only", "walk", "--workers", 1)
    assert (ran.code, ran.report["error"]) == (2, None), ran.out
    assert "ended with status 3" in ran.report["undecided"][0]["message"]


def test_it_keeps_within_the_connections_that_its_role_may_have(cli, jobs, database):
    with database.connect() as conn:
        conn.execute("create role few login createdb password 'few' connection limit 8")
    url = replace(database, name="postgres", user="few", password="few").url
    ran = cli("walk", "--suite", jobs(SMALL), "--for", "5s", "--workers", 1, "--postgres", url)
    assert ran.code == 0, ran.out


def test_no_time_at_all_is_no_pass(cli, jobs):
    assert cli("walk", "--suite", jobs(), "--for", "0s").report["verdict"] == "inconclusive"


def test_shards_merge_into_one_report_and_a_missing_one_is_no_pass(cli, jobs, tmp_path):
    sound, faulty = jobs(SMALL), jobs(SMALL | TWO_FAULTS)
    files, reports = [tmp_path / "1.json", tmp_path / "2.json"], []
    for file, root, options in zip(files, (sound, faulty), (["4s"], ["1h", "--fail-fast"]), strict=True):
        reports.append(
            cli("walk", "--suite", root, "--workers", 1, "--shard", f"{file.stem}/2", "--for", *options).report
        )
        file.write_text(json.dumps(reports[-1]))
    both = cli("merge", *files, "--suite", sound)
    assert (both.code, both.rules) == (1, {reports[1]["findings"][0]["rule"]})
    assert both.report["stats"]["steps"] == sum(report["stats"]["steps"] for report in reports)
    assert cli("replay", both.report["findings"][0]["trace"], "--suite", faulty).code == 1
    half = cli("merge", files[0], "--suite", sound)
    assert half.code == 2
    assert "shard 2/2" in half.out
    assert "Give a file that --json wrote" in cli("merge", both.report["findings"][0]["trace"], "--suite", sound).out


def test_it_outlives_a_worker_and_its_server_and_sigterm_leaves_a_report_and_nothing_else(jobs, tmp_path):
    log, report = tmp_path / "log", tmp_path / "night.json"
    arguments = ("walk", "--suite", jobs(SMALL), "--for", "1h", "--workers", 1, "--postgres", "local", "--json", report)
    with log.open("w") as out, running("statefence", *arguments, stdout=out, stderr=out) as night:
        for losses, victim in enumerate(("statefence.engine.worker", "bin/postgres"), 1):
            eventually(lambda: descendants(night, "TRUNCATE") or descendants(night, "idle in transaction"))
            descendants(night, victim)[0].kill()
            eventually(lambda losses=losses: log.read_text().count("the run goes on") >= losses)
        eventually(lambda: descendants(night, "idle in transaction"))
        started = descendants(night, "")
        night.send_signal(signal.SIGTERM)
        assert night.wait(60) == 2
    assert json.loads(report.read_text())["error"] == "The run was interrupted.", log.read_text()
    assert json.loads(report.read_text())["findings"] == []
    assert not [each for each in psutil.wait_procs(started, timeout=10)[1] if each.status() != psutil.STATUS_ZOMBIE]


def test_a_dask_cluster_finds_the_fault_though_a_worker_is_killed(jobs, server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, report = f"tcp://127.0.0.1:{port}", tmp_path / "night.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(running("distributed.cli.dask_scheduler", "--port", port, *local))
        workers = []
        for name in ("one", "two"):
            (folder := tmp_path / name).mkdir()
            own = {"cwd": folder, "env": {**os.environ, "TMPDIR": str(folder)}}
            workers.append(
                stack.enter_context(
                    running("distributed.cli.dask_worker", address, "--nthreads", 1, "--no-nanny", *local, **own)
                )
            )
        root = jobs(SMALL | TWO_FAULTS)
        arguments = ("walk", "--suite", root, "--for", "20s", "--scheduler", address, "--json", report)
        night = stack.enter_context(
            running("statefence", *arguments, env={**os.environ, "STATEFENCE_POSTGRES": server.url})
        )
        eventually(lambda: descendants(workers[0], "statefence.engine.worker"))
        workers[0].kill()
        assert night.wait(120) == 1
    assert {finding["rule"] for finding in json.loads(report.read_text())["findings"]} == {
        "walk/stale-handle",
        "walk/open-child",
    }
    assert (root / ".statefence/failures/job-stale-handle.json").exists()
