"""Writes that the database must refuse. Correct code never makes them, so no walk would miss the constraint."""

import os
from typing import ClassVar

import psycopg
from hypothesis import settings
from hypothesis.stateful import RuleBasedStateMachine, rule

once = settings(max_examples=1, stateful_step_count=1)
WORKSPACE = "insert into workspace overriding system value values (1);"


class _Backstops(RuleBasedStateMachine):
    rows: ClassVar[str]
    """Sound rows. They bring their own ids, because a rollback does not undo a sequence."""
    forbidden: ClassVar[tuple[str, ...]]
    """Each breaks exactly one constraint."""

    @rule()
    def try_each(self) -> None:
        with psycopg.connect(os.environ["DATABASE_URL"]) as conn, conn.transaction(force_rollback=True):
            conn.execute(self.rows)
            for write in self.forbidden:
                try:
                    with conn.transaction():
                        conn.execute(write)
                except (psycopg.errors.CheckViolation, psycopg.errors.UniqueViolation):
                    continue
                raise AssertionError(f"The database accepts: {write}")


@once
class RefusalBackstops(_Backstops):
    lifecycles = ("account",)
    rows = "insert into refusal overriding system value values (1, 'account.claim', '1', 'a reason')"
    forbidden = ("update refusal set reason = ''",)


@once
class ErasureBackstops(_Backstops):
    lifecycles = ("person_data_request",)
    rows = """
        insert into account overriding system value values (1, 'ACTIVE');
        insert into person_data_request (id, state, account_id, selections, started_at) overriding system value
        values (1, 'ERASING', 1, '{search}', now()), (2, 'PREVIEW', 1, '{search}', null)"""
    forbidden = (
        "update person_data_request set selections = '{search, unknown}'",
        "update person_data_request set state = 'ERASING', started_at = now()",
    )


@once
class ConnectionBackstops(_Backstops):
    lifecycles = ("connection",)
    rows = f"""{WORKSPACE}
        insert into connection overriding system value values (1, 1, 'SLACK', 'shared');
        insert into connection_audit overriding system value values (1, 1, 'PING', null), (2, 1, 'PING', 'a')"""
    forbidden = (
        "update connection set provider = 'UNKNOWN'",
        "update connection_audit set correlation_id = null",
    )


@once
class ReviewBackstops(_Backstops):
    lifecycles = ("review_practice",)
    rows = """
        insert into review overriding system value values (1, 'ITEM');
        insert into review_practice overriding system value values (1, 1, 'a'), (2, 1, 'b')"""
    forbidden = (
        "update review set kind = 'UNKNOWN'",
        "update review_practice set name = 'a'",
    )


@once
class BatchBackstops(_Backstops):
    lifecycles = ("review_batch",)
    rows = f"""{WORKSPACE}
        insert into review_batch (id, workspace_id, scheduled, status, targets_left, budget_usd) overriding system value
        values (1, 1, true, 'RUNNING', 1, 5), (2, 1, false, 'RUNNING', 1, null)"""
    forbidden = (
        "update review_batch set targets_left = -1",
        "update review_batch set budget_usd = null",
        "update review_batch set budget_usd = 5",
        "update review_batch set status = 'PAUSED', pause_reason = 'UNKNOWN'",
        "update review_batch set scheduled = true, budget_usd = 5",
    )


@once
class RunBackstops(_Backstops):
    lifecycles = ("agent_run",)
    rows = f"""{WORKSPACE}
        insert into agent_run overriding system value values (1, 1, 'a'), (2, 1, 'a')"""
    forbidden = (
        "update agent_run set retries = -1",
        "update agent_run set retries = max_retries + 1",
        "update agent_run set state = 'ENDED', ended_at = now(), stop_reason = 'UNKNOWN'",
        "update agent_run set state = 'LEASED', lease_epoch = 0, started_at = now(), leased_until = now() where id = 1",
        "update agent_run set state = 'LEASED', lease_epoch = 1, started_at = now(), leased_until = now()",
    )


@once
class ActionBackstops(_Backstops):
    lifecycles = ("agent_action",)
    rows = """
        insert into agent_action (id, idempotency_key, lane_key, at_most_once, state, payload, max_attempts,
                                  leased_until) overriding system value
        values (1, 'one', 'a', true, 'EXECUTING', '', 1, now()), (2, 'two', 'a', true, 'ADMITTED', '', 1, null)"""
    forbidden = (
        "update agent_action set attempts = -1",
        "update agent_action set attempts = max_attempts + 1",
        "update agent_action set max_attempts = 0",
        "update agent_action set idempotency_key = 'one'",
        "update agent_action set state = 'EXECUTING', leased_until = now()",
        """update agent_action set state = 'DONE', stop_reason = 'DEADLINE', ended_at = now(), payload = null,
                                   leased_until = null where id = 1""",
    )


@once
class PoolBackstops(_Backstops):
    lifecycles = ("llm_call_permit",)
    rows = "insert into llm_pool values ('a pool', 1)"
    forbidden = ("update llm_pool set max_active = 0",)
