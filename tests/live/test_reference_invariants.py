"""Each invariant of the reference suite is quiet on sound rows, and fires after one more statement."""

from pathlib import Path

import pytest

from statefence.live.counts import Count
from statefence.live.rules import Written, suite_rules
from statefence.live.survey import Survey
from statefence.postgres.readonly import LiveDatabase
from statefence.postgres.template import build_template
from statefence.suite.load import load_suite
from statefence.suite.sql import relations

ROOT = Path(__file__).parents[2]
SOUND = Path(__file__).with_name("reference_rows.sql")
BREAKS = {
    "abandoned_resource": "delete from resource_removal",
    "action_sent_twice": "insert into agent_action_write (action_id, lease_epoch) values (1, 2)",
    "action_write_forgotten": "update agent_action set write_started_at = null",
    "activation_not_announced": "delete from outbox where topic = 'CONNECTION_ACTIVATED'",
    "batch_exhausted_unproven": "update review set cost_usd = 1 where id = 2",
    "batch_scans_overlap": "insert into review (kind, batch_id) values ('SCAN', 2)",
    "connection_differs_from_audit": "update connection set generation = 7 where id = 1",
    "connection_of_purged_workspace": "update connection set workspace_id = 2 where id = 1",
    "erasure_of_live_account": "update person_data_request set account_id = 1",
    "item_of_uninstalled_connection": "update synced_item set connection_id = 2",
    "pool_over_limit": "insert into llm_call_permit (pool, worker_id, state, granted_at) "
    "values ('large-model', 'b', 'ACTIVE', now())",
    "practice_done_unmeasured": "insert into review_item (review_id, practice_id, state, reason) "
    "values (1, 1, 'WITHHELD', 'CANCELLED')",
    "purge_not_announced": "delete from outbox where topic = 'WORKSPACE_PURGED'",
    "receipt_for_data_that_remains": "insert into comment (account_id) values (2)",
    "removal_of_held_resource": "insert into resource_removal values ('held')",
    "review_end_unrecorded": "delete from review_end where review_id = 1",
    "review_notified_wrongly": "insert into outbox (topic, subject_id) values ('REVIEW_COMPLETED', 1)",
    "run_output_of_lost_lease": "update agent_run set lease_epoch = 2",
    "scan_closed_wrongly": "update review set report = null where id = 2",
    "writer_alias_not_last_commit": "insert into writer_run values ('c', 'docs', 'COMMITTED', now(), now())",
    "writer_lock_without_open_run": "delete from writer_lock",
    "writer_orphaned_collection": "delete from writer_alias",
}


@pytest.fixture(scope="module")
def suite():
    return load_suite(ROOT)


@pytest.fixture(scope="module")
def sound(server, suite):
    database = build_template(server, suite)
    with database.connect() as conn:
        conn.execute(SOUND.read_text())
    yield database
    server.drop(database)


def test_the_sound_rows_pass_the_whole_preflight(cli, sound):
    ran = cli("preflight", "--suite", ROOT, "--db", sound.url, "--release", "1.0.0")
    assert ran.code == 0, ran.out


def test_at_least_ten_invariants_span_tables(suite):
    assert sum(len(relations(invariant.query)) > 1 for invariant in suite.invariants) >= 10


@pytest.mark.parametrize("name", sorted({*BREAKS, *(path.stem for path in (ROOT / "invariants").rglob("*.sql"))}))
def test_it_fires(server, suite, sound, name):
    assert name in BREAKS, "Add a statement that breaks this invariant to BREAKS."
    [rule] = [rule for rule in suite_rules(suite) if isinstance(rule, Written) and rule.name == name]
    copy = server.create_database(sound)
    with copy.connect() as conn, LiveDatabase(copy.url) as live:
        survey = Survey(live, suite, samples=True)
        [before] = survey.outcomes([rule])
        conn.execute(BREAKS[name])
        [after] = survey.outcomes([rule])
    server.drop(copy)
    assert isinstance(after, Count), after
    assert (before.rows, after.rows) == (0, 1)
