"""The walk beside a hand-written Hypothesis machine, on one server: steps a second, time to a bug, two workers.

python benchmarks/walk.py [rate] [bugs] [workers] [shapes]
"""

import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
import suites
from peer import Peer

from statefence import check, load_suite
from statefence.engine.night import night
from statefence.postgres.providers import open_server
from statefence.postgres.template import build_template
from statefence.walk import draws

SEEDS = range(1, 6)
PEER_GIVES_UP = 20
JOB, STEP = "specs/job.toml", "specs/step.toml"
BUGS = {
    "finish ignores its lease": (JOB, " and epoch = :epoch", ""),
    "finish leaves steps open": (JOB, "'finished' where job_id = :id", "'finished' where false"),
    "cancel closes every job's steps": (JOB, ":reason where job_id = :id and", ":reason where"),
    "measure succeeds twice": (STEP, "and state = 'open'", "and state <> 'withheld'"),
    "the pool is one too large": ("specs/permit.toml", "< 2", "<= 2"),
    "the fourth reap fails": (
        JOB,
        "'queued', leased_until = null",
        "'queued', leased_until = case when epoch > 3 then now() end",
    ),
    "the fourth claim keeps the epoch": (JOB, "epoch = epoch + 1", "epoch = least(epoch + 1, 3)"),
}


def ours(suite, **options):
    *_, finished = check(suite, only=["walk"], workers=1, **options)
    assert finished.error is None, finished.error
    return finished


def theirs(server, suite, seed, seconds):
    database = build_template(server, suite)
    with database.connect() as conn, draws.contained():
        peer = Peer(suite, conn)
        found = peer.run(seed, seconds)
    server.drop(database)
    return found, peer


def nightly(suite, seconds, workers=1, seed=1):
    """Steps a second, as the report gives them."""
    shutil.rmtree(suite.root / ".statefence", ignore_errors=True)
    *_, finished = night(suite, f"{seconds}s", only=["walk"], workers=workers, seed=seed)
    assert finished.verdict == "pass", finished
    return finished.coverage.steps / finished.coverage.seconds


def rate(server, folder):
    for build, target in ((suites.jobs, 2), (suites.three, 3)):
        suite, rates = load_suite(build(folder / build.__name__), postgres=server.url), []
        for seed in range(1, 4):
            coverage = ours(suite, seed=seed).coverage
            found, peer = theirs(server, suite, seed, 5)
            if found:
                raise peer.error
            rates.append((nightly(suite, 15, seed=seed), coverage.steps / coverage.seconds, peer.steps / 5))
        we, gate, they = map(median, zip(*rates, strict=True))
        print(f"steps/s, {len(suite.specs)} lifecycles: {we:,.0f}; peer {they:,.0f}; {we / they:.2f}x (goal {target}x)")
        print(f"  in the gate, on one database: {gate:,.0f}; {gate / they:.2f}x")


def bugs(server, folder):
    sums = [0.0, 0.0]
    for number, (name, bug) in enumerate(BUGS.items()):
        suite = load_suite(suites.plant(suites.three(folder / f"bug{number}"), *bug), postgres=server.url)
        runs = [ours(suite, seed=seed, fail_fast=True) for seed in SEEDS]
        assert all(run.findings for run in runs), name
        we = median(run.coverage.seconds for run in runs)
        times = []
        # Once three of five have run out of time, the median is known.
        while len(times) < len(SEEDS) and times.count(PEER_GIVES_UP) < 3:
            times.append(theirs(server, suite, SEEDS[len(times)], PEER_GIVES_UP)[0] or PEER_GIVES_UP)
        they = sorted(times)[-3]
        sums = [sums[0] + we, sums[1] + they]
        print(f"  {name:34} {we:6.2f} s; peer {'over ' * (they == PEER_GIVES_UP)}{they:.2f} s", flush=True)
    print(f"time to the bugs: {sums[0]:.1f} s; peer {sums[1]:.1f} s; {sums[0] / sums[1]:.3f} of it (goal 0.1)")


def workers(server, folder):
    for build in (suites.three, suites.called):
        suite, rates = load_suite(build(folder / f"workers-{build.__name__}"), postgres=server.url), []
        print(build.__doc__)
        for count in (1, 2):
            busy = []
            threading.Timer(5, lambda busy=busy: busy.append(psutil.cpu_percent(8))).start()
            rates.append(nightly(suite, 15, workers=count))
            print(f"  {count} of them: {rates[-1]:,.0f} steps/s, with the cores {busy[0]:.0f}% busy")
        print(f"  two workers over one: {rates[1] / rates[0]:.2f}x (goal 1.7x, unless one fills both cores)")


def whole(*command):
    began = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name(command[0]), *command[1:]], check=True, capture_output=True)
    return time.perf_counter() - began


def shapes(server, folder):
    """One seed gives the same steps through each interface. The last three columns include start-up."""
    print(f"{'the walk phase, one worker':48} {'steps':>7} {'steps/s':>8} {'library':>8} {'command':>8} {'pytest':>8}")
    for build in (suites.jobs, suites.called, suites.served, suites.fifty):
        root, began = build(folder / f"shape-{build.__name__}"), time.perf_counter()
        coverage = ours(load_suite(root, postgres=server.url), seed=1).coverage
        seconds = [time.perf_counter() - began]
        with patch.dict(os.environ, STATEFENCE_POSTGRES=server.url):
            seconds.append(whole("statefence", "check", "--suite", root, "--only=walk", "--workers=1", "--seed=1"))
            seconds.append(whole("pytest", root / "specs", "-k", "walk", "--statefence-seed=1"))
        cells = " ".join(f"{each:6.1f} s" for each in seconds)
        print(f"{build.__doc__:48} {coverage.steps:7,} {coverage.steps / coverage.seconds:8,.0f} {cells}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rate, bugs, workers, shapes)}
    with open_server("local", "") as started, TemporaryDirectory() as scratch:
        for wanted in sys.argv[1:] or parts:
            parts[wanted](started, Path(scratch))
