-- Rows of the reference system that break no rule, with some for each invariant to look at.
insert into workspace (status) values ('ACTIVE'), ('PURGED');
insert into outbox (topic, subject_id) values ('WORKSPACE_PURGED', 2), ('CONNECTION_ACTIVATED', 1), ('REVIEW_COMPLETED', 1);

insert into account (status, deleted_at) values ('ACTIVE', null), ('DELETING', now());
insert into search_entry (account_id) values (2);
insert into person_data_request (state, account_id, selections, receipts, started_at)
values ('ERASING', 2, '{comments, search}', '{"comments": 1}', now());

insert into connection (workspace_id, provider, resource, state, state_reason, generation)
values (1, 'GITHUB', 'held', 'ACTIVE', 'CONNECTED', 1), (2, 'SLACK', 'free', 'UNINSTALLED', 'PURGED', 2);
insert into connection_audit (connection_id, event_type, new_state, reason)
values (1, 'CONNECTED', 'ACTIVE', 'CONNECTED'), (2, 'CONNECTED', 'ACTIVE', 'CONNECTED'),
       (2, 'PURGED', 'UNINSTALLED', 'PURGED');
insert into synced_item (connection_id, generation) values (1, 1);
insert into resource_removal values ('free');

insert into review_batch (workspace_id, scheduled, status, targets_left, budget_usd, finished_at)
values (1, true, 'BUDGET_EXHAUSTED', 1, 5, now()), (1, false, 'RUNNING', 1, null, null);
insert into review (kind, status, completed_at, report, cost_usd, batch_id)
values ('ITEM', 'COMPLETE', now(), null, null, null), ('SCAN', 'COMPLETE', now(), '{"results": 0}', 5, 1),
       ('SCAN', 'QUEUED', null, null, null, 2);
insert into review_end values (1, 'COMPLETE'), (2, 'COMPLETE');
insert into review_practice (review_id, name, status) values (1, 'naming', 'DONE');
insert into review_item (review_id, practice_id, state, result_id) values (1, 1, 'JUDGED', 1);

insert into agent_run (workspace_id, concurrency_key, state, lease_epoch, leased_until, started_at)
values (1, 'a', 'LEASED', 1, now() + interval '1 hour', now());
insert into agent_run_output (run_id, lease_epoch) values (1, 1);
insert into agent_action (idempotency_key, lane_key, at_most_once, state, payload, max_attempts, leased_until, write_started_at)
values ('a', 'a', true, 'EXECUTING', 'text', 1, now() + interval '1 hour', now());
insert into agent_action_write (action_id, lease_epoch) values (1, 1);
insert into llm_call_permit (pool, worker_id, state, granted_at) values ('large-model', 'a', 'ACTIVE', now());

insert into writer_run values ('a', 'docs', 'COMMITTED', now(), now()), ('b', 'docs', 'OPEN', now(), null);
insert into writer_lock values ('docs', 'b', now() + interval '1 hour');
insert into writer_collection values ('a'), ('b');
insert into writer_alias values ('docs', 'a');
