"""Reading a JSON report back."""

import json

import pytest

PLACE = {"file": "specs/job.toml", "line": 3, "key": "events.finish"}
FINDING = {
    "rule": "walk/error",
    "lifecycle": "job",
    "message": "finish failed.",
    "event": "finish",
    "column": "state",
    "field": "Job.state",
    "invariant": "one_per_lane",
    "state": "running",
    "error": "23514",
    "rows": 2,
    "mend": "Mend it.",
    "flaky": True,
    "evidence": [{"rows": [["1", "finish"]], "header": ["step", "event"], "title": "Steps"}],
}
DOUBT = {"lifecycle": "job", "message": "No probe row was found."}


@pytest.fixture
def merge(cli, jobs, tmp_path):
    def merge(**keys):
        stats = {"steps": 0, "schedules": 0, "seconds": 0}
        report = {"format": 1, "verdict": "fail", "seed": 1, "lifecycles": ["job"], "stats": stats, **keys}
        (file := tmp_path / "shard.json").write_text(json.dumps(report))
        return cli("merge", file, "--suite", jobs({}))

    return merge


@pytest.mark.parametrize("place", [PLACE, {}])
def test_an_entry_keeps_every_key_but_its_phase_and_the_path_of_its_trace(merge, place):
    finding, doubt = FINDING | place, DOUBT | place
    report = merge(findings=[finding | {"phase": "walk", "trace": "elsewhere.json"}], undecided=[doubt]).report
    assert report["findings"] == [finding | {"phase": "merge"}]
    assert doubt | {"phase": "merge"} in report["undecided"]


@pytest.mark.parametrize("entry", ["text", DOUBT, FINDING | PLACE | {"line": "three"}])
def test_an_entry_that_is_no_finding_is_refused(merge, entry):
    ran = merge(findings=[entry])
    assert ran.code == 2
    assert "Give a file that --json wrote" in ran.out
