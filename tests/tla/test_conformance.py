"""The model of the how-to, on examples/jobs."""

import re
from pathlib import Path

import pytest

from tests.tla.runs import run_tla

HOW_TO = (Path(__file__).parents[2] / "docs/how-to/model-a-lease.md").read_text()
FILES = dict(re.findall(r"`(tla/JobLease\.[\w.]+)`\n\n```\w+\n(.*?)```", HOW_TO, re.DOTALL))
SPEC, MODULE, CONFIG, MAPPING = "specs/job.toml", "tla/JobLease.tla", "tla/JobLease.cfg", "tla/JobLease.toml"
EAGER_REAPER = (SPEC, " and leased_until < now()", "")
UNFENCED = (SPEC, " and epoch = :epoch", "")
TWO_JOBS = """---- MODULE Two ----
VARIABLE state
Jobs == {1, 2}
Init == state = [j \\in Jobs |-> "queued"]
Claim(j) == state[j] = "queued" /\\ state' = [state EXCEPT ![j] = "running"]
Finish(j) == state[j] = "running" /\\ state' = [state EXCEPT ![j] = "done"]
Next == \\E j \\in Jobs : Claim(j) \\/ Finish(j)
Bound == state[2] # "done"
===="""
TWO_JOBS_MAPPING = """
setup = [{ event = "job.enqueue", args = { lane = "a" } }, { event = "job.enqueue", args = { lane = "b" } }]
variables = { state = "select id, state from job" }
[actions]
Claim = { for = { j = "Jobs" }, event = "job.claim" }
Finish = { for = { j = "Jobs" }, event = "job.finish", row = "j", handle = 1 }
"""
WORKERS = """---- MODULE Pair ----
EXTENDS Naturals, TLC
CONSTANT Workers
VARIABLES state, epoch, \\* VARIABLE ghost
          held
Init == state = "queued" /\\ epoch = 0 /\\ held = [w \\in Workers |-> 0]
Claim(w) == /\\ state = "queued" /\\ held[w] = 0 /\\ epoch < 2
            /\\ state' = "running" /\\ epoch' = epoch + 1 /\\ held' = [held EXCEPT ![w] = epoch + 1]
Cancel == state \\in {"queued", "running"} /\\ state' = "cancelled" /\\ UNCHANGED <<epoch, held>>
Finish(w) == /\\ held[w] > 0 /\\ held' = [held EXCEPT ![w] = 0] /\\ UNCHANGED epoch
             /\\ state' = IF state = "running" THEN "done" ELSE state
Next == Cancel \\/ \\E w \\in Workers : Claim(w) \\/ Finish(w)
Alike == Permutations(Workers)
===="""
WORKERS_MAPPING = """
setup = [{ event = "job.enqueue" }, { let = "settle" }]
variables = { '[s |-> state, next |-> epoch + 1]' = "select json_build_object('s', state, 'next', epoch + 1) from job" }
[actions]
Claim = { for = { w = "Workers" }, event = "job.claim" }
Cancel = { event = "job.cancel" }
Finish = { for = { w = "Workers" }, event = "job.finish", handle = "held[w]", may_refuse = true }
"""


@pytest.fixture
def tla(jobs, server, tmp_path):
    """Runs the fenced model, or with `config` another, after edits of (file, old, new). An empty `old` prepends."""

    def run(*edits, config=CONFIG, files=None):
        suite = jobs(files or {name: FILES[name] for name in (MODULE, MAPPING, config)})
        for name, old, new in edits:
            text = (suite / name).read_text()
            assert old in text
            (suite / name).write_text(text.replace(old, new, 1))
        return run_tla(suite, tmp_path, "--postgres", server.url)

    return run


def test_the_how_to_prints_what_it_says(tla):
    report = tla(files=FILES)
    assert report.code == 0, report.out
    for name in ("JobLease", "JobLease.unfenced"):
        assert f"{name:18} {report.table('Conformance')[name]['on the code']}\n" in HOW_TO


@pytest.mark.parametrize(
    ("edit", "rule", "event", "steps"),
    [
        (EAGER_REAPER, "tla/not-refused", "reap", 3),
        ((SPEC, "leased_until < now()", "false"), "tla/not-applied", "reap", 4),
        ((SPEC, "epoch + 1", "epoch + 2"), "tla/state-differs", "claim", 2),
    ],
)
def test_a_change_that_the_spec_allows_and_the_model_does_not(tla, edit, rule, event, steps):
    report = tla(edit)
    finding = report.of("findings", "JobLease")
    assert (report.code, finding["rule"], finding["event"], finding["flaky"]) == (1, rule, event, False)
    assert len(finding["evidence"][0]["rows"]) == steps


def test_a_counterexample_that_goes_through_is_a_trace_that_fails(tla, cli):
    finding = tla(UNFENCED, config="tla/JobLease.unfenced.cfg").of("findings", "job")
    assert {finding["rule"]} == cli("replay", finding["trace"]).rules == {"walk/stale-handle"}


def test_a_counterexample_that_only_the_model_objects_to(tla):
    report = tla(
        (MODULE, "Fenced => e = epoch", "e = epoch"),
        (MODULE, "\\in {0, epoch}", "< 2"),
        config="tla/JobLease.unfenced.cfg",
    )
    assert report.of("findings", "JobLease.unfenced")["rule"] == "tla/unfenced-code"


def test_a_waived_finding_ends_only_its_path(tla):
    waiver = 'waivers = [{ rule = "tla/not-refused", lifecycle = "JobLease", owner = "a", reason = "b" }]\n'
    report = tla(EAGER_REAPER, ("statefence.toml", "", waiver))
    assert (report.code, len(report.data["waived"])) == (0, 1), report.out
    assert "(100%)" in report.table("Conformance")["JobLease"]["on the code"]


def test_the_code_may_choose_and_a_constraint_disables_nothing(tla):
    config = "INIT Init NEXT Next CONSTRAINT Bound"
    report = tla(files={"tla/Two.tla": TWO_JOBS, "tla/Two.cfg": config, "tla/Two.toml": TWO_JOBS_MAPPING})
    assert report.code == 0, report.out
    assert report.table("Conformance")["Two"]["on the code"].startswith("5 of 7 transitions (71%)")


def test_workers_as_model_values_and_an_action_that_includes_its_refusal(tla):
    config = "INIT Init NEXT Next CONSTANT Workers = {w1, w2} SYMMETRY Alike CHECK_DEADLOCK FALSE"
    report = tla(files={"tla/Pair.tla": WORKERS, "tla/Pair.cfg": config, "tla/Pair.toml": WORKERS_MAPPING})
    assert report.code == 0, report.out
    assert report.table("Conformance")["Pair"]["on the code"].startswith("9 of 9 transitions")


def test_a_graph_past_the_limit_is_refused(tla, monkeypatch):
    monkeypatch.setattr("statefence.tla.graph.MAX_STATES", 5)
    assert "too many to replay" in tla().of("undecided", "JobLease")["message"]


def test_an_action_that_was_never_replayed_is_no_pass(tla):
    report = tla((MODULE, "\\/ Reap ", ""), (CONFIG, "PROPERTY NoLeaseIsForEver", ""))
    assert "No transition of Reap" in report.of("undecided", "JobLease")["message"]


@pytest.mark.parametrize(
    ("old", "new", "said", "key"),
    [
        ('Reap = { event = "job.reap" }', "", 'state from "running" to "queued"', "actions"),
        ('handle = "e"', 'handle = "f"', "Unknown operator: `f'", "actions.Finish"),
        ("select epoch", "select epok", '"epok" does not exist', "variables.epoch"),
    ],
)
def test_a_mapping_that_does_not_fit_is_no_pass(tla, old, new, said, key):
    report = tla((MAPPING, old, new))
    found = report.of("undecided", "JobLease")
    assert (report.code, found["file"], found["key"]) == (2, MAPPING, key)
    assert said in found["message"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("job.reap", "job.reep", "Did you mean 'job.reap'"),
        (', handle = "e"', "", "holds a lease"),
        ("refused_when", "refuse_when", "Did you mean 'refused_when'"),
        ('"job.claim"', '"job.claim", row = 1', "names no row"),
        ('"job.enqueue"', '"job.enqueue", args = { lain = "a" }', "Did you mean 'lane'"),
        ("select epoch from job", "delete from job", "exactly one SELECT"),
    ],
)
def test_mistakes_in_a_mapping(tla, old, new, said):
    report = tla((MAPPING, old, new))
    assert report.code == 2
    assert report.data["error"].startswith(f"{MAPPING}:")
    assert said in report.data["error"]
