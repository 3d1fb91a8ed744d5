import os
import subprocess
import sys

import pytest

SMALL = {"statefence.toml": "\n[budget]\nsteps = 300\nschedules = 20"}
OWN_TEST = """
import os, sys
def test_nothing_has_leaked():
    assert os.environ["DATABASE_URL"] == "postgresql://real"
"""


@pytest.fixture
def run_pytest(server):
    def run(folder, *options):
        environment = {**os.environ, "STATEFENCE_POSTGRES": server.url, "DATABASE_URL": "postgresql://real"}
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-rA", *options]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    return run


def outcomes(ran):
    return {
        line.split()[1]: line.split()[0] for line in ran.stdout.splitlines() if line.startswith(("PASSED", "FAILED"))
    }


def test_each_lifecycle_and_phase_is_a_test_and_other_tests_are_untouched(run_pytest, jobs):
    ran = run_pytest(jobs({**SMALL, "z/test_own.py": OWN_TEST}))
    phases = ("graph", "schema", "table", "walk", "race")
    expected = [f"specs/{name}.toml::{phase}" for name in ("job", "step") for phase in phases]
    assert outcomes(ran) == dict.fromkeys([*expected, "z/test_own.py::test_nothing_has_leaked"], "PASSED"), ran.stdout


def test_a_finding_fails_its_test_under_xdist_with_no_traceback_of_ours(run_pytest, jobs):
    root = jobs({**SMALL, "specs/job.toml": [(" and epoch = :epoch", "")]})
    ran = run_pytest(root, "-n", "2", "specs/job.toml", "-k", "graph or table", "--statefence-seed", "4")
    assert outcomes(ran) == {"specs/job.toml::graph": "PASSED", "specs/job.toml::table": "FAILED"}, ran.stdout
    assert "should have been refused" in ran.stdout
    assert "--statefence-seed=4" in ran.stdout
    assert "src/statefence" not in ran.stdout


def test_a_mistake_in_a_spec_is_a_collection_error(run_pytest, jobs):
    ran = run_pytest(jobs({"specs/job.toml": [("terminal =", "terminl =")]}))
    assert ran.returncode == pytest.ExitCode.INTERRUPTED
    assert "Did you mean 'terminal'?" in ran.stdout


def test_it_imports_nothing_where_there_is_no_suite(run_pytest, write_suite):
    test = "import sys\ndef test_it():\n    assert [m for m in sorted(sys.modules) if 'statefence' in m] == {}"
    files = {"test_it.py": test.format(["statefence", "statefence.pytest_plugin"]), "specs/api.toml": "x = 1"}
    assert outcomes(run_pytest(write_suite(files))) == {"test_it.py::test_it": "PASSED"}
