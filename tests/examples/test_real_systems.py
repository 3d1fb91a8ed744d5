import json
from pathlib import Path

import pytest

# What each suite must come upon, as (rule, event). A waiver of a walk that matches nothing is not reported.
WAIVED = {
    ("pgqueuer", "1.6.0"): {("walk/stale-handle", event) for event in ("finish", "retry", "heartbeat")},
    ("django-tasks-db", "0.13.0"): {("walk/not-refused", "run"), ("race/stuck", None)},
    ("pg-boss", "10.4.2"): {
        ("walk/stale-handle", "complete"),
        ("walk/error", "resume"),
        ("race/not-applied", "cancel"),
    },
    ("graphile-worker", "0.17.3"): {("walk/stale-handle", "complete")},
    ("saq", "0.26.4"): {("walk/illegal-edge", "abort"), ("race/invariant", "dequeue")},
}


def waived(report):
    return {(finding["rule"], finding.get("event")) for finding in report["waived"]}


def test_procrastinate_lets_a_superseded_worker_finish(check_example, tmp_path):
    report = check_example("procrastinate", "3.10.0", steps=1000)

    [finding] = report["findings"]
    assert (finding["rule"], finding["event"], finding["state"]) == ("walk/stale-handle", "finish", "doing")
    steps = json.loads(Path(tmp_path, "procrastinate-3.10.0", finding["trace"]).read_text())["steps"]
    assert len(steps) == 6
    assert steps[-2] == {"event": "job.fetch"}
    assert steps[-1]["handle"] == "claim 1"
    assert waived(report) >= {("walk/illegal-edge", "finish"), ("walk/error", "retry")}


@pytest.mark.parametrize(("name", "version"), WAIVED)
def test_a_real_system_shows_its_known_faults_and_no_other(check_example, name, version):
    report = check_example(name, version)

    assert report["verdict"] == "pass"
    assert waived(report) >= WAIVED[name, version]
