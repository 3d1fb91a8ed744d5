create table agent_run (
    id              bigint generated always as identity primary key,
    workspace_id    bigint not null references workspace,
    concurrency_key text not null,
    state           text not null default 'QUEUED' check (state in ('QUEUED', 'LEASED', 'ENDED')),
    lease_epoch     integer not null default 0,
    retries         integer not null default 0,
    max_retries     integer not null default 5,
    available_at    timestamptz not null default now(),
    deadline        timestamptz,
    leased_until    timestamptz,
    started_at      timestamptz,
    ended_at        timestamptz,
    stop_reason     text check (stop_reason in (
                        'COMPLETED', 'CANCELLED', 'ATTEMPTS_EXHAUSTED', 'DEADLINE', 'WORKSPACE_PURGED')),
    check (retries between 0 and max_retries),
    check ((state = 'LEASED') = (leased_until is not null)),
    check (state <> 'LEASED' or (lease_epoch >= 1 and started_at is not null)),
    check ((state = 'ENDED') = (ended_at is not null)),
    check ((state = 'ENDED') = (stop_reason is not null))
);

create unique index agent_run_one_leased_per_key on agent_run (workspace_id, concurrency_key) where state = 'LEASED';

create trigger guard_agent_run after update on agent_run for each row
    when (old.state = 'ENDED')
    execute function refuse_change_of_final_state();

-- What the holder of a lease has produced. A requeue discards it, because the next holder starts again.
create table agent_run_output (
    id          bigint generated always as identity primary key,
    run_id      bigint not null references agent_run,
    lease_epoch integer not null
);
create index on agent_run_output (run_id);
