"""Walks that take turns on several databases are judged, and counted, as one walk after another would be."""

from contextlib import ExitStack

import pytest

from statefence.postgres.template import build_template
from statefence.steps.executor import Executor
from statefence.steps.step import Ref, Send
from statefence.suite.findings import Finding
from statefence.suite.load import load_suite
from statefence.walk.explorer import Explorer
from statefence.walk.lanes import Lanes, spare_databases
from tests.races.tickets import suite_files

JOB = Ref("job", 1)
ENQUEUE, CLAIM = Send("job.enqueue", args=(("lane", "a"),)), Send("job.claim")
STALE = [ENQUEUE, CLAIM, "time", Send("job.reap"), CLAIM, Send("job.finish", JOB, Ref("lease", 1))]
CANCELLED = [ENQUEUE, Send("job.cancel", JOB, args=(("reason", "replaced"),))]


@pytest.mark.parametrize(("edits", "rules"), [([], []), ([(" and epoch = :epoch", "")], ["walk/stale-handle"])])
def test_the_first_explorer_is_credited_with_every_lane(server, jobs, edits, rules):
    suite, used = load_suite(jobs({"specs/job.toml": edits})), []
    with ExitStack() as stack:
        first, *spares = (Executor(suite, build_template(server, suite), stack) for _ in range(3))
        explorer = Explorer(first, ["job"], {})
        lanes = Lanes([explorer, *map(explorer.beside, spares)])
        for steps in (STALE, STALE, CANCELLED):
            lanes.start(lambda lane, steps=steps: (used.append(lane), lane.begin(steps)))
        lanes.finish()
    assert len(set(used)) == 3
    assert explorer not in used[:2]
    assert explorer.steps == 12
    assert {("job", "reap", "running", "queued"), ("job", "cancel", "queued", "cancelled")} <= explorer.edges
    assert [result.rule for result in explorer.results() if isinstance(result, Finding)] == rules


def test_spare_databases_need_plain_sql_and_connections_to_spare(jobs, write_suite):
    assert [spare_databases(load_suite(jobs()), free) for free in (200, 32, 20, 10)] == [3, 3, 1, 0]
    assert spare_databases(load_suite(write_suite(suite_files())), 200) == 0
