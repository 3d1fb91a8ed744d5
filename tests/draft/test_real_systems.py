"""`init` and then `check` on systems that others wrote, without their finished suites."""

import shutil
import tomllib
from pathlib import Path

import pytest

from tests.examples.conftest import EXAMPLES, INSTALLED, installed

DJANGO_TESTS = """
import worker
from django.test import TestCase
from django_tasks_db.models import DBTaskResult

class Claims(TestCase):
    def test_claim(self):
        worker.enqueue(1)
        result = DBTaskResult.objects.get()
        result.claim("worker")
        result.set_successful(1)
"""


@pytest.fixture
def adopt(draft, tmp_path, monkeypatch):
    def run(name, version):
        project = tmp_path / "project"
        finished = shutil.ignore_patterns("specs", "invariants", "statefence.toml", ".statefence", *INSTALLED)
        shutil.copytree(EXAMPLES / name, project, ignore=finished)
        for folder in installed(name, version).iterdir():
            (project / folder.name).symlink_to(folder)
        monkeypatch.chdir(project)
        monkeypatch.setenv("PYTHONPATH", ".packages")
        settings = tomllib.loads((EXAMPLES / name / "statefence.toml").read_text())
        return draft(
            *(["--migrate", settings["migrate"]] if "migrate" in settings else ["--schema", *settings["schema"]])
        )

    return run


@pytest.mark.parametrize(
    ("name", "version", "states", "alarms"),
    [
        ("procrastinate", "3.10.0", {"procrastinate_jobs": 7}, set()),
        # pgqueuer_schedules.status has no NOT NULL.
        ("pgqueuer", "1.6.0", {"pgqueuer": 7, "pgqueuer_schedules": 7}, {"schema/null-state"}),
        ("pg-boss", "10.4.2", {"job": 6}, set()),
    ],
)
def test_a_draft_reaches_a_verdict(adopt, name, version, states, alarms):
    drafted = adopt(name, version)
    assert {name: len(spec["states"]) for name, spec in drafted.specs.items()} == states
    assert not any("events" in spec for spec in drafted.specs.values())
    assert drafted.alarms == alarms


def test_graphile_worker_has_its_state_pointed_out(adopt):
    drafted = adopt("graphile-worker", "0.17.3")
    assert drafted.check.rules == {"draft/no-lifecycle"}
    assert ["graphile_worker._private_jobs", "locked_at", "nullable timestamp"] in drafted.init.report["tables"][0][
        "rows"
    ]


def test_django_has_an_open_column_and_its_own_tests_tell_the_rest(adopt, cli):
    drafted = adopt("django-tasks-db", "0.13.0")
    assert [spec["states"] for spec in drafted.specs.values()] == [["READY"]]
    assert drafted.alarms == {"schema/extra-state"}
    with Path("settings.py").open("a") as settings:
        settings.write('DATABASES["default"]["TEST"] = {"NAME": os.environ["PGDATABASE"]}\nSECRET_KEY = "test"\n')
    Path("test_claims.py").write_text(DJANGO_TESTS)
    ran = cli("learn", "--suite", drafted.root, "python -m django test --settings settings --keepdb test_claims")
    assert "READY -> RUNNING, RUNNING -> SUCCESSFUL" in ran.report["findings"][0]["message"], ran.out
    assert not ran.report["undecided"]
