import json
from xml.etree import ElementTree

import statefence

STALE = {"specs/job.toml": [(" and epoch = :epoch", "")], "statefence.toml": "\n[budget]\nsteps = 400"}
ODD = {
    "specs/job.toml": [('["a", "b"]', '["<b>\\u001b[31m&[/bold]"]'), ("= 'queued' order", "<> 'done' order")],
    "statefence.toml": "\n[budget]\nsteps = 400",
}


def test_json_has_the_documented_shape(cli, jobs):
    report = cli("check", "--suite", jobs(STALE), "--only", "graph,table", "--seed", 7).report
    assert [report[key] for key in ("format", "verdict", "seed", "lifecycles")] == [1, "fail", 7, ["job", "step"]]
    [finding] = report["findings"]
    where = [finding[key] for key in ("rule", "lifecycle", "event", "state", "file", "line", "phase")]
    assert where == ["walk/stale-handle", "job", "finish", "running", "specs/job.toml", 44, "table"]
    assert report["stats"]["steps"] > 0 == report["stats"]["schedules"]


def test_junit_has_a_case_for_each_phase_and_lifecycle_and_users_text_stays_text(cli, jobs, tmp_path):
    ran = cli("check", "--suite", jobs(ODD), "--only", "graph,table", "--junit", tmp_path / "new/junit.xml")
    root = ElementTree.parse(tmp_path / "new/junit.xml").getroot()
    cases = {(case.get("classname"), case.get("name")): case.find("failure") for case in root.iter("testcase")}
    assert list(cases) == [("job", "graph"), ("step", "graph"), ("job", "table"), ("step", "table")]
    assert (root.get("tests"), root.get("failures")) == ("4", "1")
    assert "<b>\\u001b[31m&[/bold]" in cases["job", "table"].text
    assert "<b>\\u001b[31m&[/bold]" in ran.out
    assert "\x1b" not in ran.out


def test_a_mistake_reaches_every_report(cli, jobs, tmp_path):
    cli("check", "--suite", jobs({"specs/job.toml": "\nnonsense"}), "--junit", tmp_path / "junit.xml")
    assert "not valid TOML" in ElementTree.parse(tmp_path / "junit.xml").find(".//error").get("message")
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "inconclusive"


def test_a_report_that_cannot_be_written_is_no_pass(cli, jobs, tmp_path):
    ran = cli("check", "--suite", jobs(), "--only", "graph", "--junit", tmp_path)
    assert ran.code == 2
    assert "Cannot write" in ran.out


def test_the_library_yields_the_same_findings(jobs, server):
    suite = statefence.load_suite(jobs(STALE), postgres=server.url)
    *events, finished = statefence.check(suite, only=["table"], seed=7)
    assert (finished.verdict, [finding.rule for finding in finished.findings]) == ("fail", ["walk/stale-handle"])
    assert finished.findings[0] in events


def test_merge_counts_an_event_as_tested_if_any_run_applied_it(cli, jobs, tmp_path):
    small = {"statefence.toml": "\n[budget]\nsteps = 300"}
    never = [
        ("where id = :id and state = 'open'", "where false"),
        ('to = "measured"', 'to = "measured"\nwhen = "false"'),
    ]
    idle = jobs(small | {"specs/step.toml": never})
    files = [tmp_path / "idle.json", tmp_path / "busy.json"]
    for file, root in zip(files, (idle, jobs(small)), strict=True):
        cli("check", "--suite", root, "--only", "walk", "--seed", 1, "--json", file, report=False)
    assert [cli("merge", *some, "--suite", idle).code for some in (files[:1], files)] == [2, 0]
