"""What `init` writes, and what it leaves alone."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from statefence.draft.example import example_files
from statefence.suite.load import load_suite

ROOT = Path(__file__).parents[2]
OPEN = "create table job (id serial primary key, status text default 'new');"
SPEC = 'table = "job"\ncolumn = "status"\nstates = ["new", "done"]\ninitial = "new"\nterminal = "done"\n'


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_second_run_adds_only_what_is_missing(cli, write_suite, monkeypatch):
    root = write_suite({"s.sql": OPEN, "specs/job.toml": "# mine"})
    monkeypatch.chdir(root)
    assert cli("init", "--schema", "s.sql").code == 0
    assert sorted(contents(root)) == ["s.sql", "specs/job.toml", "statefence.toml"]
    (root / "specs/job.toml").rename(root / "specs/step.toml")
    (root / "specs/step.toml").write_text(SPEC)
    (root / "s.sql").write_text(OPEN + OPEN.replace("job", "step"))
    before = contents(root)
    assert cli("init").code == 0
    assert contents(root).items() >= before.items()
    assert contents(root).keys() - before.keys() == {"specs/step_2.toml"}
    ran = cli("init", "--schema", "other.sql")
    assert ran.code == 2 and "overwrites no file" in ran.out


def test_a_migrate_command_still_finds_its_files(draft, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("up.py").write_text(f"import psycopg\nwith psycopg.connect() as conn: conn.execute({OPEN!r})")
    assert list(draft("--migrate", "python up.py").specs) == ["job"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((), "Say where the schema is"),
        (("--schema", "absent.sql"), "Unknown schema file"),
        (("--migrate", "false"), "exit status 1"),
        (("--migrate", "up postgresql://me:secret@db/app"), "holds a password"),
        (("--example", "--migrate", "true"), "Leave out"),
    ],
)
def test_bad_options_write_nothing(cli, tmp_path, options, said):
    ran = cli("init", "--suite", tmp_path / "new", *options)
    assert ran.code == 2 and said in ran.out and "secret" not in ran.out
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("statefence.toml", '\ufeff# Ours\r\nschema = "s.sql"  # é'),
        ("statefence.toml", 'schema = "s.sql"\n# waivers = [\nwaivers = []\n[budget]\nsteps = 50\n'),
        ("pyproject.toml", '[tool.statefence]\nschema = "s.sql"\n\n[tool.other]\nkept = true\n'),
    ],
)
def test_waivers_are_added_and_the_settings_keep_every_byte(cli, write_suite, name, settings):
    root = write_suite({name: settings, "s.sql": OPEN, "specs/job.toml": SPEC})
    assert cli("init", "--waive", "--owner", 'Team "A"', "--suite", root).code == 0
    after = (root / name).read_bytes().decode()
    head, bracket, tail = settings.rpartition("waivers = [")
    assert after.startswith(head + bracket) and after.endswith(tail) if bracket else after.startswith(settings)
    assert after.count("\r\n") in (0, after.count("\n"))
    waived = cli("check", "--suite", root)
    assert waived.code == 0
    assert {(w["rule"], w["owner"]) for w in waived.report["waived"]} == {
        ("schema/extra-state", 'Team "A"'),
        ("schema/null-state", 'Team "A"'),
    }


def test_a_waived_draft_passes_until_something_new_breaks(cli, write_suite):
    root = write_suite({"s.sql": OPEN})
    assert cli("init", "--schema", root / "s.sql", "--waive", "--suite", root).code == 0
    assert cli("check", "--suite", root).code == 0
    (root / "s.sql").write_text(OPEN + OPEN.replace("job", "step"))
    (root / "specs/job.toml").write_text(SPEC)
    assert cli("check", "--suite", root).rules == {"schema/no-spec", "waiver/stale"}


def test_findings_of_walks_are_waived_too(cli, jobs):
    unfenced = [(" and epoch = :epoch", "")]
    root = jobs({"specs/job.toml": unfenced, "statefence.toml": "\n[budget]\nsteps = 300\nschedules = 5\n"})
    ran = cli("init", "--waive", "--seed", 1, "--suite", root)
    assert ran.code == 0, ran.out
    waivers = tomllib.loads((root / "statefence.toml").read_text())["waivers"]
    assert ("walk/stale-handle", ["finish"]) in [(waiver["rule"], waiver.get("event")) for waiver in waivers]


def test_the_example_is_the_reference_suite(cli, tmp_path):
    root = tmp_path / "example"
    assert cli("init", "--example", "--suite", root).code == 0
    copy, reference = load_suite(root), load_suite(ROOT)
    assert (copy.settings, list(copy.specs)) == (reference.settings, list(reference.specs))
    assert cli("check", "--suite", root, "--only", "graph").code == 0
    (root / "statefence.toml").unlink()
    before = contents(root)
    assert cli("init", "--example", "--suite", root).code == 2
    assert contents(root) == before


def test_a_wheel_carries_the_example(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    command = [sys.executable, "-m", "statefence", "init", "--example", "--suite", tmp_path / "example"]
    subprocess.run(command, cwd=tmp_path / "site", check=True, capture_output=True)
    assert contents(tmp_path / "example") == example_files()
    assert {name.partition("/")[0] for name in example_files()} >= {"specs", "tla", "conftest.py", "statefence.toml"}
