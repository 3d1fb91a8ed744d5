"""Each rule of the oracle, on steps that break it in a faulty copy of the jobs example and not in the sound one."""

import pytest

JOB, STEP, SCHEMA = "specs/job.toml", "specs/step.toml", "models/schema.sql"
ENQUEUE = {"event": "job.enqueue", "args": {"lane": "a"}}
OTHER = {"event": "job.enqueue", "args": {"lane": "b"}}
ADD = {"event": "step.add", "args": {"job_id": {"row": "job 1"}}}
CANCEL = {"event": "job.cancel", "row": "job 1", "args": {"reason": "replaced"}}
RUNNING = [ENQUEUE, "job.claim"]
FINISH = "job.finish job 1, lease 1"
NO_CHECKS = [
    ("check ((state = 'running') = (leased_until is not null)),", ""),
    ("check (state in ('queued', 'running', 'done', 'cancelled'))", ""),
    ("check ((state = 'withheld') = (stop_reason is not null))", "check (true)"),
]
MEASURE = "update step set state = 'measured' where id = :id and state = 'open'"

CASES = {
    "a superseded lease": (
        "stale-handle",
        {JOB: [(" and epoch = :epoch", "")]},
        [*RUNNING, "time", "job.reap", "job.claim", FINISH],
    ),
    "an ended row is moved": (
        "illegal-edge",
        {STEP: [(MEASURE, "update step set state = 'measured', stop_reason = null where id = :id")]},
        [*RUNNING, ADD, CANCEL, "step.measure step 1"],
    ),
    "a legal edge of another event": (
        "illegal-edge",
        {STEP: [("set state = 'measured'", "set state = 'withheld', stop_reason = 'x'")]},
        [*RUNNING, ADD, "step.measure step 1"],
    ),
    "an edge that the same transaction hides": (
        "illegal-edge",
        {STEP: [(MEASURE, f"{MEASURE}; update step set state = 'open' where id = :id; {MEASURE}")]},
        [*RUNNING, ADD, "step.measure step 1"],
    ),
    "a claim takes a running row": (
        "illegal-edge",
        {JOB: [("where state = 'queued' order", "where state in ('queued', 'running') order")]},
        [*RUNNING, "job.claim"],
    ),
    "an undeclared state": (
        "unknown-state",
        {JOB: [("set state = 'queued'", "set state = 'lost'")], SCHEMA: NO_CHECKS},
        [*RUNNING, "time", "job.reap"],
    ),
    "a row starts late": (
        "bad-start",
        {
            JOB: [
                (
                    "lane) values (:lane) returning id",
                    "lane) values (:lane); insert into step (job_id, state) values (1, 'measured')",
                )
            ]
        },
        [ENQUEUE],
    ),
    "another row of the table": (
        "stray-move",
        {JOB: [("where id = :id and state in", "where id >= :id and state in")]},
        [ENQUEUE, OTHER, CANCEL],
    ),
    "another row's children": (
        "stray-move",
        {JOB: [("stop_reason = :reason where job_id = :id and", "stop_reason = :reason where")]},
        [*RUNNING, ADD, OTHER, {**CANCEL, "row": "job 2"}],
    ),
    "a named row is deleted": (
        "vanished-row",
        {STEP: [("update step set state = 'measured'", "delete from step")]},
        [*RUNNING, ADD, "step.measure step 1"],
    ),
    "open children are deleted": (
        "vanished-row",
        {JOB: [("update step set state = 'withheld', stop_reason = :reason", "delete from step")]},
        [*RUNNING, ADD, CANCEL],
    ),
    "an allowed event is refused": (
        "not-applied",
        {JOB: [("state in ('queued', 'running')", "state = 'queued'")]},
        [*RUNNING, CANCEL],
    ),
    "success with no move": (
        "not-applied",
        {STEP: [("set state = 'measured'", "set state = state")]},
        [*RUNNING, ADD, "step.measure step 1"],
    ),
    "a repeat reports success": (
        "not-refused",
        {STEP: [("and state = 'open'", "and state <> 'withheld'")]},
        [*RUNNING, ADD, "step.measure step 1", "step.measure step 1"],
    ),
    "a sweep ignores its when": (
        "not-refused",
        {JOB: [("[events.reap]", '[events.reap]\nwhen = "leased_until < now()"'), (" and leased_until < now()", "")]},
        [*RUNNING, "job.reap"],
    ),
    "a column that should be NULL": (
        "implied-column",
        {JOB: [("set state = 'queued', leased_until = null", "set state = 'queued'")], SCHEMA: NO_CHECKS},
        [*RUNNING, "time", "job.reap"],
    ),
    "a child is left open": (
        "open-child",
        {JOB: [("'finished' where job_id = :id", "'finished' where job_id = -:id")]},
        [*RUNNING, ADD, FINISH],
    ),
    "a child is added late": (
        "open-child",
        {STEP: [(" and state = 'running' for share", "")]},
        [*RUNNING, FINISH, ADD],
    ),
    "a child has another reason": (
        "child-reason",
        {JOB: [("stop_reason = :reason where job_id", "stop_reason = 'by-admin' where job_id")]},
        [*RUNNING, ADD, CANCEL],
    ),
    "an invariant": ("invariant", {STEP: [(" and state = 'running' for share", "")]}, [ENQUEUE, ADD]),
    "an error that is no refusal": ("error", {JOB: [('refusals = ["23505"]', "")]}, [*RUNNING, ENQUEUE, "job.claim"]),
    "a row that nothing moves": (
        "stuck",
        {
            JOB: [
                ("leased_until < now()", "leased_until < now() and epoch < 2"),
                ("[events.cancel]", "[events.cancel]\noperator = true"),
            ]
        },
        [*RUNNING, "time", "job.reap", "job.claim", "recover"],
    ),
    "a replay that the spec does not expect": (
        "unexpected-answer",
        {JOB: '\n[answers]\ncancelled = { replay = "harmless" }'},
        [ENQUEUE, CANCEL, CANCEL],
    ),
}


@pytest.mark.parametrize(("rule", "edits", "steps"), CASES.values(), ids=CASES)
def test_the_rule_fires(replay, jobs, rule, edits, steps):
    ran = replay(jobs(edits), *steps)
    assert (ran.code, ran.rules) == (1, {f"walk/{rule}"}), ran.out


@pytest.mark.parametrize(("rule", "edits", "steps"), CASES.values(), ids=CASES)
def test_the_rule_stays_quiet(replay, jobs, rule, edits, steps):
    ran = replay(jobs(), *steps)
    assert ran.code == 0, ran.out
    assert ran.report["stats"]["steps"] >= sum(not isinstance(step, str) or "." in step for step in steps)


def test_a_walk_goes_on_past_a_waived_finding_and_finds_the_next(replay, jobs):
    waiver = '\n[[waivers]]\nrule = "walk/invariant"\nlifecycle = "step"\nowner = "ops"\nreason = "known"'
    root = jobs({STEP: [(" and state = 'running' for share", "")], "statefence.toml": waiver})
    ran = replay(root, ENQUEUE, ADD, CANCEL, ADD)
    assert ran.rules == {"walk/open-child"}
    assert [finding["rule"] for finding in ran.report["waived"]] == ["walk/invariant"]


def test_a_waiver_for_one_event_does_not_cover_another(replay, jobs):
    waiver = '\n[[waivers]]\nrule = "walk/open-child"\nlifecycle = "job"\nevent = "{}"\nowner = "o"\nreason = "r"'
    edits = CASES["a child is left open"][1]
    assert replay(jobs({**edits, "statefence.toml": waiver.format("finish")}), *RUNNING, ADD, FINISH, OTHER).code == 0
    assert replay(jobs({**edits, "statefence.toml": waiver.format("cancel")}), *RUNNING, ADD, FINISH).code == 1


def test_starting_rows_are_judged_too(cli, jobs):
    rows = "\ninsert into job (lane) values ('a'); insert into step (job_id) values (1);"
    ran = cli("check", "--suite", jobs({SCHEMA: rows}), "--only", "table", "--fail-fast")
    assert ran.rules == {"walk/invariant"}
    assert ran.report["findings"][0]["message"].startswith("Before any step")
