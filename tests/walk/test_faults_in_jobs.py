"""Faults planted in the jobs example are found with no steps given, and their traces are as short as can be."""

import pytest

JOB, STEP, SCHEMA = "specs/job.toml", "specs/step.toml", "models/schema.sql"
STALE = {JOB: [(" and epoch = :epoch", "")]}
FAULTS = {
    "finish ignores its lease": (STALE, "walk/stale-handle", 6),
    "a claim keeps the epoch": ({JOB: [("epoch = epoch + 1", "epoch = 1")]}, "walk/stale-handle", 6),
    "the epoch stops rising in the fourth round": (
        {JOB: [("epoch = epoch + 1", "epoch = least(epoch + 1, 4)")]},
        "walk/stale-handle",
        15,
    ),
    "finish leaves steps open": (
        {JOB: [("'finished' where job_id = :id", "'finished' where false")]},
        "walk/open-child",
        4,
    ),
    "cancel gives steps one reason": (
        {JOB: [("stop_reason = :reason where job_id", "stop_reason = 'by-admin' where job_id")]},
        "walk/child-reason",
        4,
    ),
    "cancel closes every job's steps": (
        {JOB: [(":reason where job_id = :id and", ":reason where")]},
        "walk/stray-move",
        5,
    ),
    "cancel misses running jobs": (
        {JOB: [("state in ('queued', 'running')", "state = 'queued'")]},
        "walk/not-applied",
        3,
    ),
    "measure succeeds twice": ({STEP: [("and state = 'open'", "and state <> 'withheld'")]}, "walk/not-refused", 5),
    "measure reopens a withheld step": (
        {
            STEP: [
                (
                    "'measured' where id = :id and state = 'open'",
                    "'measured', stop_reason = null where id = :id and state <> 'measured'",
                )
            ]
        },
        "walk/illegal-edge",
        5,
    ),
    "a step joins a queued job": ({STEP: [("state = 'running' for", "stop_reason is null for")]}, "walk/invariant", 2),
    "reap keeps the lease's time": ({JOB: [("'queued', leased_until = null", "'queued'")]}, "walk/error", 4),
    "the reaper gives up on a job": (
        {
            JOB: [
                ("leased_until < now()", "leased_until < now() and epoch < 2"),
                ("[events.cancel]", "[events.cancel]\noperator = true"),
            ]
        },
        "walk/stuck",
        6,
    ),
    "a step is added without a lock": ({STEP: [(' for share",', '",')]}, "race/open-child", 3),
    "a claim takes no lock": (
        {JOB: [(" for update skip locked", ""), ('["23505"]', '["23505", "23514"]')]},
        "race/illegal-edge",
        2,
    ),
    "the guard is missing": ({SCHEMA: "\ndrop trigger guard_job on job;"}, "schema/guard-gap", None),
    "a state has no way in": (
        {STEP: [('"measured", "withheld"]', '"measured", "withheld", "lost"]')]},
        "graph/unreachable",
        None,
    ),
}


@pytest.mark.parametrize(("edits", "rule", "length"), FAULTS.values(), ids=FAULTS)
def test_the_fault_is_found_and_shrunk(cli, jobs, edits, rule, length):
    phases = {"walk": "table,walk"}.get(family := rule.partition("/")[0], family)
    ran = cli("check", "--suite", jobs(edits), "--only", phases, "--seed", 3, "--fail-fast")
    assert (ran.code, ran.rules) == (1, {rule}), ran.out
    if length:
        assert ran.report["stats"]["steps"] > 0
        assert len(ran.trace()["steps"]) <= length, ran.out
        assert not ran.report["findings"][0]["flaky"]
        assert cli("replay", ran.report["findings"][0]["trace"]).rules == {rule}


def test_the_example_itself_passes_with_every_edge_covered(cli, jobs):
    ran = cli("check", "--suite", jobs(), "--seed", 3)
    assert (ran.code, ran.report["verdict"], ran.report["lifecycles"]) == (0, "pass", ["job", "step"]), ran.out
    assert [each["missed"] + each["missed_states"] + each["illegal"] for each in ran.report["coverage"].values()] == [
        [],
        [],
    ]
    assert ran.report["stats"]["steps"] > 5000
    assert ran.report["stats"]["schedules"] > 300


def test_a_finding_reads_as_a_story(cli, jobs, monkeypatch):
    monkeypatch.chdir(jobs(STALE))
    assert (
        """
walk/stale-handle  job  specs/job.toml [events.finish]
A superseded lease changed job 1.

  1  enqueue(lane="a")     job 1   -> queued
  2  claim                 job 1   queued -> running   lease 1
  3  time passes
  4  reap                  job 1   running -> queued
  5  claim                 job 1   queued -> running   lease 2
  6  finish with lease 1   job 1   running -> done     should have been refused

Compare the lease in the statement's WHERE clause.
statefence replay .statefence/failures/job-stale-handle.json
"""
        in cli("check", "--only", "walk", "--fail-fast").out
    )
