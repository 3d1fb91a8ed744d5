"""`--against` and `--release`."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statefence.live.version import is_stable

SPEC = """
table = "task"
column = "state"
states = { new = 0, busy = 1, done = 2 }
initial = "new"
terminal = "done"
guard = "terminal"
events.start = { from = "new", to = "busy" }
events.end = { from = "busy", to = "done" }
"""
DECLARED = SPEC.replace("done = 2", "done = 2, held = 3")
WRITTEN = DECLARED + 'events.hold = { from = "new", to = "held" }'
REOPENS = SPEC + 'events.retry = { from = "done", to = "new", operator = true }'
SKIPS = SPEC + 'events.skip = { from = "new", to = "done" }'
WAIVER = '[[waivers]]\nrule = "source/setter"\nlifecycle = "task"\nowner = "billing"\nreason = "Old import."\n'


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        (SPEC, SPEC, None),
        (SPEC, WRITTEN, "live/state-added"),
        (SPEC, DECLARED, None),
        (DECLARED, WRITTEN, None),
        (WRITTEN, SPEC, "live/state-removed"),
        (DECLARED, SPEC, None),
        (SPEC, SPEC.replace("busy", "running"), None),
        (SPEC, SPEC.replace("busy = 1", "busy = 7"), "live/state-recoded"),
        (SPEC, SPEC.replace('"state"', '"phase"'), "live/state-moved"),
        (SPEC, REOPENS, "live/edge-added"),
        (SPEC, SKIPS, None),
        (REOPENS, SPEC, "live/edge-removed"),
        (SKIPS, SPEC.replace('"terminal"', '"edges"'), "live/edge-removed"),
        (SKIPS, SPEC, None),
    ],
)
def test_old_and_new_servers_together(cli, small, old, new, rule):
    ran = cli("preflight", "--suite", small("", task=new), "--against", small("", task=old), "--only", "upgrade")
    assert (ran.rules, ran.code) == (({rule}, 1) if rule else (set(), 0))


def test_a_git_revision_from_a_subfolder(cli, live, write_suite, monkeypatch):
    schema = "create table task (state int);"
    files = {"db.sql": schema, "a b/statefence.toml": 'schema = "../db.sql"', "a b/specs/task.toml": SPEC}
    top = write_suite(files)
    git = ["git", "-C", top, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"], ["tag", "v1"]):
        subprocess.run([*git, *command], check=True)
    db = live(top / "a b")
    (top / "a b/specs/task.toml").write_text(WRITTEN)
    (top / "db.sql").write_text(schema + "alter table task add check (state < 4)")
    status = subprocess.check_output([*git, "status", "--short"])
    monkeypatch.chdir(top / "a b/specs")
    assert cli("preflight", "--db", db.url, "--against", "v1").rules == {"live/state-added"}
    assert subprocess.check_output([*git, "status", "--short"]) == status
    for revision in ("v2", "--all", ""):
        ran = cli("preflight", "--db", db.url, f"--against={revision}")
        assert (ran.code, "no git revision" in ran.out) == (2, True)


@pytest.mark.parametrize(
    ("version", "code"),
    [
        ("1.2.3", 1),
        ("v1.2.3", 1),
        ("1.2.3+b-7", 1),
        ("1.2.3-rc.1", 0),
        ("1.2.3-0+b", 0),
        ("1.2", 2),
        ("1.2.3-", 2),
        ("", 2),
    ],
)
def test_only_a_stable_release_needs_no_setter_waivers(cli, small, version, code):
    root = small("", {"statefence.toml": WAIVER}, task=SPEC)
    ran = cli("preflight", "--suite", root, "--release", version, "--only", "release")
    assert (ran.code, ran.rules) == (code, {"release/setter-waiver"} if code == 1 else set())
    assert ("Old import." in ran.out) == (code != 2)


def test_a_stable_release_without_waivers_passes(cli, live, jobs):
    assert cli("preflight", *live(jobs()).args, "--release", "1.0.0").code == 0


_PARTS = st.lists(st.from_regex(r"[A-Za-z-][0-9a-z-]{0,3}|[1-9][0-9]?", fullmatch=True), max_size=2).map(".".join)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.tuples(*[st.integers(0, 999).map(str)] * 3).map(".".join), _PARTS, _PARTS)
def test_only_the_pre_release_suffix_decides(core, pre, build):
    assert is_stable(core + (pre and f"-{pre}") + (build and f"+{build}")) == (not pre)
