import re
import shutil

import pytest

from statefence.engine.events import Finished, PhaseEnded
from statefence.report import github
from statefence.suite.errors import Place
from statefence.suite.findings import Finding, Table, Undecided

DEAD_END = {"specs/step.toml": [('terminal = ["measured", "withheld"]', 'terminal = ["measured"]')]}


@pytest.fixture
def summary(monkeypatch, tmp_path):
    """Makes the test's folder a repository on GitHub Actions."""
    (tmp_path / ".git").mkdir()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def commands(out):
    return [line for line in out.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_a_finding_is_annotated_on_its_line_and_summarised(cli, jobs, summary):
    summary.write_text("earlier\n")
    ran = cli("check", "--suite", jobs(DEAD_END), "--only", "graph")
    [finding] = ran.report["findings"]
    [command] = commands(ran.stdout)
    assert command.startswith(f"::error file=jobs1/specs/step.toml,line={finding['line']},title={finding['rule']} in")
    assert summary.read_text().startswith("earlier\n## statefence check: fail\n")
    assert finding["message"] in summary.read_text()


def test_nothing_is_annotated_after_a_pass_or_elsewhere(cli, jobs, summary, monkeypatch):
    assert not commands(cli("check", "--suite", jobs(), "--only", "graph").out)
    summary.unlink()
    monkeypatch.delenv("GITHUB_ACTIONS")
    assert not commands(cli("check", "--suite", jobs(DEAD_END), "--only", "graph").out)
    assert not summary.exists()


@pytest.mark.parametrize("named", [True, False])
def test_a_suite_that_cannot_be_loaded_is_annotated(cli, jobs, summary, monkeypatch, named):
    root = shutil.move(jobs({"specs/job.toml": [("column", "colum")]}), summary.parent / "a,b:100%")
    monkeypatch.chdir(root.parent if named else root / "models")
    [command] = commands(cli("check", *["--suite", root.name] * named).out)
    assert command.startswith("::error file=a%2Cb%3A100%25/specs/job.toml,line=2,title=")


def test_a_product_stays_alone_on_standard_output(cli, jobs, summary):
    ran = cli("sql", "--suite", jobs({"specs/job.toml": [("column", "colum")]}))
    assert (ran.stdout, len(commands(ran.out))) == ("", 1)


@pytest.mark.parametrize(
    "edit",
    [('"withheld"]', '"withheld", "x\\n  ::notice::hello ##[group]"]'), ("column", '"x\\n::notice::hello ##[group]"')],
    ids=["finding", "mistake"],
)
def test_users_text_is_no_command(cli, jobs, summary, edit):
    ran = cli("check", "--suite", jobs({"specs/step.toml": [edit]}), "--only", "graph")
    assert ":\\:notice::hello ##\\[group]" in ran.out
    assert {command.partition(",")[0] for command in commands(ran.out)} == {"::error file=jobs1/specs/step.toml"}


def test_a_place_that_is_no_file_is_left_out(tmp_path):
    phase = PhaseEnded("walk", 0, (), (Undecided("job", "100%\nsure", Place("specs", 3)),))
    assert list(github.annotations(Finished(root=tmp_path, phases=(phase,)))) == [
        "::warning title=undecided in job::100%25%0Asure"
    ]


def test_the_summary_keeps_markup_as_text_and_stays_within_its_limit():
    odd = "</pre>\n\n<img src=x> [a](b)"
    found = (Finding(rule="walk/error", lifecycle="job", message=odd),)
    text = github.summary(Finished(phases=(PhaseEnded("walk", 0, found, ()),), tables=(Table(((odd,),), (odd,), odd),)))
    assert "<img" not in text
    assert "[a](b)" not in re.sub(r"(?s:<pre>.*?</pre>)|(?m:^<details>.*)", "", text)
    long = github.summary(Finished(phases=(PhaseEnded("walk", 0, found * 20_000, ()),)))
    assert len(long.encode()) < 1 << 19
    assert long.endswith("The rest is in the step's log.\n\n")
