"""The reference models, on the reference system and on its planted bugs."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from statefence.checks.rigor import rigor_table
from statefence.suite.load import load_suite
from tests.planted.bugs import ROOT, SUITE, planted_bugs
from tests.tla.runs import contents, run_tla

MATCHING_BUGS = {
    "AtMostOnce": "agent_action_sent_again",
    "Generation": "connection-late-work-applies",
    "Lease": "agent_run_unfenced",
    "Permit": "llm_call_permit_limit_ignores_stale",
    "Writer": "writer_run_unfenced_swap",
}


def copy_suite(folder):
    for part in (*SUITE, "tla"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    return folder


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("reference")


@pytest.fixture(scope="module")
def reference(server, scratch):
    before = contents(suite := copy_suite(scratch / "suite"))
    report = run_tla(suite, scratch, "--postgres", server.url, "--traces", scratch / "traces")
    assert report.code == 0, report.out
    assert contents(suite) == before
    return report


@pytest.mark.parametrize("model", MATCHING_BUGS)
def test_each_model_holds_and_conforms(reference, model):
    checked = reference.table("Models")[model]
    assert (checked["result"], checked["never enabled"]) == ("holds", "")
    summary = reference.table("Conformance")[model]["on the code"]
    assert re.fullmatch(r"(\d+) of \1 transitions \(100%\) on \d+ paths; [1-9][\d,]+ disabled actions refused", summary)


@pytest.mark.parametrize(("model", "name"), MATCHING_BUGS.items())
def test_a_counterexample_is_refused_by_the_code_and_fails_on_its_bug(
    reference, scratch, server, tmp_path, model, name
):
    assert reference.table("Conformance")[f"{model}.unfenced"]["on the code"].startswith("the code refuses step")
    [bug] = [bug for bug in planted_bugs() if bug.name == name]
    bug.plant(tmp_path)
    options = ["--suite", tmp_path, "--postgres", server.url, "--json", tmp_path / "report.json"]
    statefence = Path(sys.executable).with_name("statefence")
    ran = subprocess.run([statefence, "replay", scratch / f"traces/{model}.unfenced.json", *options], cwd=tmp_path)
    assert ran.returncode == 1
    [finding] = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert finding["lifecycle"] == bug.lifecycle
    assert finding["rule"] in ("walk/stale-handle", "walk/not-refused")


def test_the_counterexamples_pass_as_traces(reference, scratch, cli):
    traces = sorted((scratch / "traces").iterdir())
    assert len(traces) == len(MATCHING_BUGS)
    assert cli("replay", *traces, "--suite", scratch / "suite").code == 0


def test_a_change_to_the_code_that_the_model_does_not_allow(server, tmp_path):
    code = copy_suite(tmp_path / "suite") / "models/agent_run_lease.py"
    code.write_text(re.sub(r"BACKOFF_SECONDS = .*", "BACKOFF_SECONDS = [10, 0]", code.read_text()))
    (tmp_path / "suite/tla/Lease.unfenced.cfg").unlink()
    finding = run_tla(tmp_path / "suite", tmp_path, "Lease", "--postgres", server.url).of("findings", "Lease")
    assert finding["rule"] == "tla/state-differs"
    assert finding["evidence"][-1]["rows"] == [["due", "FALSE", "TRUE"]]


def test_a_mapping_gives_level_4_to_the_lifecycles_of_its_actions():
    suite = load_suite(ROOT)
    modelled = {name for name, _, reached in rigor_table(suite, suite.specs.values()).rows if "4" in reached}
    assert modelled == {"agent_action", "agent_run", "connection", "llm_call_permit", "writer_run"}
