"""A mistake in a suite exits 2 with the file, the place and the mend."""

import pytest

JOB, STEP, SETTINGS = "specs/job.toml", "specs/step.toml", "statefence.toml"
INVARIANT = "invariants/step_of_unclaimed_job.sql"
WAIVER = '\n[[waivers]]\nrule = "{}"\nlifecycle = "{}"\nowner = "{}"\nreason = "known"\n'
CALL = '\n[events.note]\nfrom = ["queued"]\ncall = "{}"\n'
CODE = "def annotate(conn, id, colour='red'): ...\ndef needs(conn, idd): ...\n"

MISTAKES = {
    "key": ({JOB: [("terminal =", "terminl =")]}, "specs/job.toml:5", "Did you mean 'terminal'?"),
    "event key": ({JOB: [("picks =", "pick =")]}, "job.toml:29 [events.claim.pick]", "'picks'"),
    "setting": ({SETTINGS: '\njournal = ["x"]'}, "statefence.toml:", "'journals'"),
    "state": ({JOB: [('to = "done"', 'to = "dome"')]}, "job.toml:46 [events.finish.to]", "'done'"),
    "implied state": ({JOB: [("running = {", "runing = {")]}, "job.toml:12", "'running'"),
    "damage": ({JOB: [("data-loss", "dataloss")]}, "job.toml:6", "'data-loss'"),
    "type": ({JOB: [("picks = true", 'picks = "yes"')]}, "job.toml:29", "boolean, not 'yes'"),
    "missing key": ({STEP: [('initial = ["open"]', "")]}, "specs/step.toml", "'initial' is missing"),
    "toml": ({JOB: [('column = "state"', 'column = "state')]}, "job.toml:2", "not valid TOML"),
    "curly quote": ({JOB: [('"state"', "\u201cstate\u201d")]}, "job.toml:2", "left double quotation mark"),
    "nesting": ({JOB: "\nx = " + "[" * 5000 + "]" * 5000}, "specs/job.toml", "nests too deeply"),
    "size": ({JOB: "#" * 2**20}, "specs/job.toml", "larger than the limit"),
    "state twice": ({STEP: [('["open", "measured"', '["open", "open", "measured"')]}, "step.toml:3", "stands twice"),
    "two drivers": ({STEP: [("[events.measure]", '[events.measure]\ncall = "a:b"')]}, "[events.measure]", "one driver"),
    "bare argument": ({JOB: [('["a", "b"]', '"a"')]}, "[events.enqueue.args.lane]", "in a list"),
    "child": ({JOB: [('spec = "step"', 'spec = "steps"')]}, "job.toml:17", "'step'"),
    "handle": ({JOB: [('holds = "lease"', 'holds = "leas"')]}, "[events.finish.holds]", "'lease'"),
    "row argument": ({STEP: [('row = "job"', 'row = "jobs"')]}, "[events.add.args.job_id]", "'job'"),
    "closed_by": ({JOB: [('via = "job_id"', 'via = "job_id"\nclosed_by = "mesure"')]}, "job.toml:19", "'measure'"),
    "sql syntax": ({STEP: [("update step set", "update step sett")]}, "[events.measure.sql]", "not valid SQL"),
    "commit": ({STEP: [("and state = 'open'", "; commit")]}, "[events.measure.sql]", "one transaction"),
    "when": (
        {STEP: [("[events.measure]", '[events.measure]\nwhen = "1) or (1"')]},
        "[events.measure.when]",
        "brackets",
    ),
    "parameter": ({JOB: [(":epoch", ":epcoh")]}, "[events.finish.sql]", "Did you mean 'epoch'?"),
    "table": ({JOB: [('table = "job"', 'table = "jobs"')]}, "job.toml:1", "Did you mean 'job'?"),
    "column": ({JOB: [('column = "state"', 'column = "stat"')]}, "job.toml:2", "Did you mean 'state'?"),
    "clock": ({JOB: [('["leased_until"]', '["lane"]')]}, "job.toml:8", "'lane' is text"),
    "via": ({JOB: [('"job_id"', '"jobid"')]}, "job.toml:18", "'job_id'"),
    "sql column": ({STEP: [("set state =", "set stat =")]}, "[events.measure.sql]", "'state'"),
    "sql table": ({STEP: [("update step", "update steps")]}, "[events.measure.sql]", "Did you mean 'step'?"),
    "sql function": ({JOB: [("< now()", "< noww()")]}, "[events.reap.sql]", "Did you mean 'now'?"),
    "journal": ({SETTINGS: '\njournals = ["steps"]'}, "[journals]", "'step'"),
    "module": ({JOB: CALL.format("codes:annotate"), "coder.py": CODE}, "[events.note.call]", "'coder'"),
    "function": ({JOB: CALL.format("coder:anotate"), "coder.py": CODE}, "[events.note.call]", "'annotate'"),
    "function's parameter": ({JOB: CALL.format("coder:needs"), "coder.py": CODE}, "[events.note.call]", "mean 'id'"),
    "unused argument": (
        {JOB: CALL.format("coder:annotate") + 'args = { color = ["a"] }', "coder.py": CODE},
        "[events.note.call]",
        "'colour'",
    ),
    "import": ({JOB: CALL.format("coder:annotate"), "coder.py": "\n1 / 0"}, "coder.py:2", "ZeroDivisionError"),
    "machine": ({"stateful/m.py": "import nothing_like_it"}, "stateful/m.py", "ModuleNotFoundError"),
    "invariant key": ({INVARIANT: [("severity", "severty")]}, ".sql:2", "'severity'"),
    "invariant delay": ({INVARIANT: [("5m", "five")]}, ".sql:3", "Write a duration"),
    "invariant syntax": ({INVARIANT: [("where", "wher e")]}, ".sql:6", "not valid SQL"),
    "invariant column": ({INVARIANT: [("job.epoch", "job.epoc")]}, INVARIANT, "epoch"),
    "two statements": ({INVARIANT: "; delete from job"}, INVARIANT, "exactly one SELECT"),
    "writing CTE": ({"invariants/x.sql": "with d as (delete from job returning *) table d"}, "x.sql", "only reads"),
    "waiver's owner": ({SETTINGS: WAIVER.format("walk/stuck", "job", " ")}, "[waivers.owner]", "blank"),
    "waiver's lifecycle": ({SETTINGS: WAIVER.format("walk/stuck", "jobs", "a")}, "[waivers]", "'job'"),
    "waiver's family": ({SETTINGS: WAIVER.format("wlak/stuck", "job", "a")}, "[waivers.rule]", "'walk'"),
    "waiver twice": ({SETTINGS: WAIVER.format("walk/stuck", "job", "a") * 2}, "[waivers]", "earlier waiver"),
    "migration": ({"models/schema.sql": "\nalter table nothing add x int;"}, "models/schema.sql:", "nothing"),
    "trace": ({"traces/old.json": '{"format": 1, "steps": [{"event": "job.fnish"}]}'}, "old.json", "'job.finish'"),
}


@pytest.mark.parametrize(("edits", "place", "mend"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_names_its_place_and_its_mend(cli, jobs, edits, place, mend):
    ran = cli("check", "--suite", jobs(edits), "--only", "walk")
    assert (ran.code, ran.report["verdict"]) == (2, "inconclusive")
    assert place in ran.report["error"]
    assert mend in ran.report["error"]
    assert mend in ran.out


@pytest.mark.parametrize(
    ("option", "value", "mend"),
    [("--only", "wlak", "'walk'"), ("--lifecycle", "jobs", "'job'"), ("--postgres", "locl", "'local'")],
)
def test_an_unknown_option_value_gets_the_nearest(cli, jobs, option, value, mend):
    ran = cli("check", "--suite", jobs(), option, value)
    assert ran.code == 2
    assert f"Did you mean {mend}?" in ran.out


def test_a_mistyped_url_does_not_show_its_password(cli, jobs):
    ran = cli("check", "--suite", jobs(), "--postgres", "postgresq://me:hunter2@localhost/x")
    assert ran.code == 2
    assert "hunter2" not in ran.out


def test_a_folder_without_settings_says_what_is_missing(cli, tmp_path):
    assert "holds no statefence.toml" in cli("check", "--suite", tmp_path).out
