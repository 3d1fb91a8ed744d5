"""`learn`"""

import re

import pytest

START = """
import os, psycopg
conn = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
def move(state, rest):
    conn.execute(f"update job set state = '{state}', {rest}")
conn.execute("insert into job (lane) values ('a')")
"""
CLAIM = "move('running', 'leased_until = now()')"
FINISH = """move('done', "leased_until = null, stop_reason = 'x'")"""


@pytest.fixture
def learn(cli, jobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*lines, root=None):
        (tmp_path / "own_tests.py").write_text("\n".join([START, *lines]))
        return cli("learn", "--suite", root or jobs(), "python own_tests.py")

    return run


def remarks(ran):
    return {row[0]: row[2] for row in ran.report["tables"][0]["rows"]}


def test_edges_in_the_spec_are_no_finding_and_the_untaken_are_listed(learn):
    ran = learn(CLAIM, FINISH, "conn.execute('truncate job cascade')")
    assert ran.code == 0
    untaken = {edge for edge, remark in remarks(ran).items() if "never taken" in remark}
    assert untaken == {"queued -> cancelled", "running -> cancelled", "running -> queued"}


def test_the_proposed_events_close_the_gap(learn, jobs):
    root = jobs()
    ran = learn(FINISH, root=root)
    assert (ran.code, ran.rules) == (1, {"draft/unlisted-edge"})
    assert remarks(ran)["queued -> done"] == "outside the spec"
    with (root / "specs/job.toml").open("a") as spec:
        spec.write(re.sub(r"^.*", "", ran.report["findings"][0]["mend"]))
    assert learn(FINISH, root=root).code == 0


def test_tests_that_roll_everything_back_are_heard_but_for_what_was_refused(learn):
    refused = """try: move('queued', 'stop_reason = null')\nexcept psycopg.Error: conn.execute('rollback')"""
    ran = learn("conn.execute('begin')", FINISH, refused)
    assert remarks(ran)["queued -> done"] == "outside the spec"
    assert "done -> queued" not in remarks(ran)


def test_among_commits_a_move_that_was_rolled_back_is_not_proposed(learn):
    ran = learn("conn.execute('begin')", FINISH, "conn.execute('rollback')", CLAIM)
    assert ran.code == 0
    assert remarks(ran)["queued -> done"] == "rolled back"


def test_states_that_a_draft_lacks_are_proposed(learn, from_schema):
    root = from_schema("create table job (id serial primary key, lane text, state text default 'new')").root
    again = "delete from job; insert into job values (1, 'a', 'retry')"
    [finding] = learn(f"conn.execute({again!r})", root=root).report["findings"]
    assert "new -> retry" in finding["message"] and """["retry"] to 'states'""" in finding["mend"]


def test_tests_that_fail_or_go_elsewhere_are_no_pass(cli, jobs, learn):
    assert "exit status 3" in (ran := learn("raise SystemExit(3)")).out and ran.code == 2
    assert "were not seen" in (ran := cli("learn", "--suite", jobs(), "true")).out and ran.code == 2
    assert "were not seen" in (ran := learn("conn.execute('drop schema public cascade')")).out and ran.code == 2
