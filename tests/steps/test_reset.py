"""Resetting and passing time, for a superuser and for a role that may only create databases."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from statefence.postgres.providers import open_server
from statefence.postgres.template import build_template
from statefence.steps.executor import Executor
from statefence.steps.play import run_step
from statefence.steps.step import Ref, Send
from statefence.suite.load import load_suite

MORE = """
create table lane (name text primary key, weight numeric, doubled numeric generated always as (weight * 2) stored);
insert into lane values ('a', 0.10), ('b', null);
alter table job add foreign key (lane) references lane on delete cascade deferrable initially deferred;
create table audit (id serial, job_id bigint);
create function audit() returns trigger language plpgsql as $$
begin insert into audit (job_id) values (old.id); update lane set weight = weight + 1; return null; end $$;
create trigger audit after update or delete on job for each row execute function audit();
create rule keep as on delete to audit do instead nothing;
"""
STEPS = [
    Send("job.enqueue", args=(("lane", "a"),)),
    Send("job.claim"),
    Send("step.add", args=(("job_id", Ref("job", 1)),)),
]


@pytest.fixture(scope="module")
def owners_url(server):
    home = server.create_database()
    with home.connect() as conn:
        conn.execute("create role mere_owner login createdb password 'secret'")
    return replace(home, user="mere_owner", password="secret").url


@pytest.fixture(params=["superuser", "owner"])
def executor(request, server, owners_url, jobs):
    suite = load_suite(jobs({"models/schema.sql": MORE}))
    with ExitStack() as stack:
        chosen = server if request.param == "superuser" else stack.enter_context(open_server(owners_url, ""))
        yield Executor(suite, build_template(chosen, suite), stack)


def contents(executor):
    queries = ["select id, lane, state, epoch from job", "table step", "table lane", "table audit"]
    return [sorted(executor.conn.execute(query).fetchall()) for query in queries]


def run(executor, steps):
    assert not [finding for step in steps for finding in run_step(executor, step).findings]
    return contents(executor)


@pytest.mark.parametrize("thorough", [False, True])
def test_a_reset_restores_rows_and_sequences(executor, thorough):
    start, first = contents(executor), run(executor, STEPS)
    executor.reset(thorough=thorough)
    assert contents(executor) == start != first
    assert run(executor, STEPS) == first


def test_a_checkpoint_restores_rows_sequences_and_handles(executor):
    saved, checkpoint = run(executor, STEPS), executor.save()
    onward = [STEPS[0], Send("job.finish", Ref("job", 1), Ref("lease", 1))]
    later = run(executor, onward)
    for _ in range(2):
        executor.restore(checkpoint)
        assert contents(executor) == saved
        assert run(executor, onward) == later
        executor.reset()


def test_time_passes_unseen_by_triggers_which_work_again_afterwards(executor):
    before = run(executor, STEPS)
    assert run(executor, ["time"]) == before
    assert executor.conn.execute("select leased_until < now() - interval '1 year' from job").fetchone() == (True,)
    assert len(run(executor, [Send("job.reap")])[3]) == len(before[3]) + 1


def test_the_gate_runs_for_a_mere_owner(cli, jobs, owners_url):
    root = jobs({"statefence.toml": "\n[budget]\nsteps = 400\nschedules = 30"})
    ran = cli("check", "--suite", root, "--postgres", owners_url, "--seed", 1)
    assert ran.code == 0, ran.out
    assert "secret" not in ran.out
