create table agent_action (
    id               bigint generated always as identity primary key,
    idempotency_key  text not null unique,
    lane_key         text not null,
    at_most_once     boolean not null,
    state            text not null check (state in (
                         'PROPOSED', 'ADMITTED', 'EXECUTING', 'DONE', 'UNCERTAIN', 'FAILED', 'CANCELLED')),
    payload          text,
    lease_epoch      integer not null default 0,
    attempts         integer not null default 0,
    max_attempts     integer not null check (max_attempts >= 1),
    due_at           timestamptz not null default now(),
    expires_at       timestamptz,
    leased_until     timestamptz,
    write_started_at timestamptz,
    ended_at         timestamptz,
    stop_reason      text,
    check (attempts between 0 and max_attempts),
    check ((state = 'EXECUTING') = (leased_until is not null)),
    check ((state in ('DONE', 'UNCERTAIN', 'FAILED', 'CANCELLED')) = (ended_at is not null)),
    check ((ended_at is null) = (stop_reason is null)),
    check ((ended_at is null) = (payload is not null)),
    check (state <> 'DONE' or stop_reason = 'COMPLETED'),
    check (state not in ('PROPOSED', 'ADMITTED') or write_started_at is null)
);

create unique index agent_action_one_executing_per_lane on agent_action (lane_key) where state = 'EXECUTING';

create trigger guard_agent_action after update on agent_action for each row
    when (old.state in ('DONE', 'UNCERTAIN', 'FAILED', 'CANCELLED'))
    execute function refuse_change_of_final_state();

create trigger guard_agent_action_edge after update on agent_action for each row
    when (old.state = 'PROPOSED' and new.state not in ('PROPOSED', 'ADMITTED', 'CANCELLED')
          or old.state = 'ADMITTED' and new.state not in ('ADMITTED', 'EXECUTING', 'CANCELLED')
          or old.state = 'EXECUTING' and new.state = 'PROPOSED')
    execute function refuse_unlisted_edge();

-- One row for each outside call that may have had an effect.
create table agent_action_write (
    id          bigint generated always as identity primary key,
    action_id   bigint not null references agent_action,
    lease_epoch integer not null
);
create index on agent_action_write (action_id);
