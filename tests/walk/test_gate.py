"""What makes a run a pass, a failure or inconclusive."""

from pathlib import Path

import pytest

JOB = "specs/job.toml"
SMALL = {"statefence.toml": "\n[budget]\nsteps = 600\nschedules = 40\n"}
STALE = {JOB: [(" and epoch = :epoch", "")]}
WAIVER = '[[waivers]]\nrule = "{}"\nlifecycle = "job"\nowner = "ops"\nreason = "known"\n'
NEVER = {JOB: [("leased_until < now()", "false")]}


def outcome(ran):
    return ran.report["stats"]["steps"], ran.report["stats"]["schedules"], ran.report["reached"]


def test_one_seed_gives_one_run_however_many_workers_share_it(cli, jobs):
    root = jobs(SMALL)
    first, again, other = (
        outcome(cli("check", "--suite", root, "--only", "walk,race", "--seed", seed, "--workers", workers))
        for seed, workers in ((5, 1), (5, 2), (6, 1))
    )
    assert first == again
    assert first[0] != other[0]


def test_an_event_that_never_applies_is_no_pass(cli, jobs):
    ran = cli("check", "--suite", jobs(SMALL | NEVER), "--only", "walk")
    assert (ran.code, ran.report["verdict"]) == (2, "inconclusive")
    assert [each["key"] for each in ran.report["undecided"]] == ["events.reap"]
    assert ran.report["coverage"]["job"]["missed"] == [["reap", "running", "queued"]]


def test_without_a_walk_it_is_only_listed(cli, jobs):
    ran = cli("check", "--suite", jobs(SMALL | NEVER), "--only", "table")
    assert ran.code == 0
    assert "reap running -> queued" in ran.out


def test_several_faults_are_each_reported_once(cli, jobs):
    edits = {JOB: [*STALE[JOB], (":reason where job_id = :id", ":reason where false")]}
    ran = cli("check", "--suite", jobs(SMALL | edits), "--only", "table,walk", "--seed", 1)
    assert sorted(finding["rule"] for finding in ran.report["findings"]) == ["walk/open-child", "walk/stale-handle"]


def test_a_waived_fault_passes_in_walks_and_races(cli, jobs):
    root = jobs({**STALE, "statefence.toml": SMALL["statefence.toml"] + WAIVER.format("walk/stale-handle")})
    ran = cli("check", "--suite", root, "--seed", 1)
    assert ran.code == 0, ran.out
    assert [(each["rule"], each["owner"]) for each in ran.report["waived"]] == [("walk/stale-handle", "ops")]


@pytest.mark.parametrize(("phase", "rules"), [("schema", {"waiver/stale"}), ("graph", set())])
def test_a_waiver_that_matches_nothing_fails_once_its_phase_has_run(cli, jobs, phase, rules):
    root = jobs({"statefence.toml": "\n" + WAIVER.format("schema/guard-gap") + WAIVER.format("walk/stuck")})
    assert cli("check", "--suite", root, "--only", phase).rules == rules


def test_a_kept_trace_runs_in_every_gate_and_passes_once_the_code_is_mended(cli, jobs):
    found = cli("check", "--suite", jobs(STALE), "--only", "walk", "--fail-fast")
    kept = {"traces/stale.json": Path(found.report["findings"][0]["trace"]).read_text(), **SMALL}
    broken = cli("check", "--suite", jobs(STALE | kept), "--only", "table", "--fail-fast")
    assert broken.report["findings"][0]["trace"].endswith("traces/stale.json")
    assert cli("check", "--suite", jobs(kept), "--only", "table").code == 0


def test_a_trace_whose_steps_cannot_run_exits_2(replay, jobs):
    ran = replay(jobs(), "job.claim", "job.finish job 1, lease 1")
    assert ran.code == 2
    assert "Step 2 cannot be run: job 1 does not exist" in ran.out


def test_a_failure_that_does_not_recur_is_a_flaky_finding(cli, jobs):
    code = "calls = []\ndef note(id):\n    calls.append(print('noise'))\n    assert len(calls) != 3\n"
    event = '\n[events.note]\nfrom = ["queued", "running", "done", "cancelled"]\ncall = "notes:note"'
    ran = cli("check", "--suite", jobs({JOB: event, "notes.py": code, **SMALL}), "--only", "table")
    assert (ran.code, [finding["flaky"] for finding in ran.report["findings"]]) == (1, [True])
    assert "notes.py:4" in ran.out
    assert "noise" not in ran.out


MACHINES = {
    "a check after each step": (
        """
from statefence import Walk
class Epochs(Walk):
    lifecycles = ("job",)
    def after_step(self, step):
        assert all(row.values["epoch"] < LIMIT for row in self.rows("job")), "Claimed too often."
""",
        5,
    ),
    "a rule of its own": (
        """
from hypothesis.stateful import rule
from statefence import Walk
class Epochs(Walk):
    @rule()
    def claim_twice(self):
        self.send("job.enqueue", lane="own")
        self.conn.execute("update job set epoch = epoch + 1 where lane = 'own' and state = 'queued'")
        assert max(row.values["epoch"] for row in self.rows("job") if row.values["lane"] == "own") < LIMIT
""",
        0,
    ),
    "a plain machine": (
        """
import psycopg
from hypothesis import settings
from hypothesis.stateful import RuleBasedStateMachine, rule
@settings(max_examples=3, stateful_step_count=4)
class Epochs(RuleBasedStateMachine):
    @rule()
    def add(self):
        with psycopg.connect() as conn:
            assert conn.execute("insert into job (lane) values ('a') returning id").fetchone()[0] < min(LIMIT, 6)
""",
        0,
    ),
}


@pytest.mark.parametrize(("code", "length"), MACHINES.values(), ids=MACHINES)
def test_machines_run_with_the_walk_and_their_failures_replay(cli, jobs, code, length):
    sound = cli(
        "check", "--suite", jobs({"stateful/m.py": f"LIMIT = 99{code}", **SMALL}), "--only", "walk", "--seed", 1
    )
    assert sound.code == 0, sound.out
    ran = cli("check", "--suite", jobs({"stateful/m.py": f"LIMIT = 2{code}", **SMALL}), "--only", "walk", "--seed", 1)
    assert ran.rules == {"walk/machine"}, ran.out
    assert len(ran.trace()["steps"]) == length
    assert cli("replay", ran.report["findings"][0]["trace"]).rules == {"walk/machine"}
