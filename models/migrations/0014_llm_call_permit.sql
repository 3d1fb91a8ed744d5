create table llm_pool (
    name       text primary key,
    max_active integer not null check (max_active >= 1)
);
insert into llm_pool (name, max_active) values ('large-model', 1), ('small-model', 2);

create table llm_call_permit (
    id         bigint generated always as identity primary key,
    pool       text not null references llm_pool,
    worker_id  text not null,
    state      text not null default 'WAITING' check (state in ('WAITING', 'ACTIVE', 'CLOSED')),
    renewed_at timestamptz not null default now(),
    granted_at timestamptz,
    closed_at  timestamptz,
    check ((state = 'WAITING') = (granted_at is null)),
    check ((state = 'CLOSED') = (closed_at is not null))
);
create index on llm_call_permit (pool) where state = 'ACTIVE';

create trigger guard_llm_call_permit after update on llm_call_permit for each row
    when (old.state = 'CLOSED' and new.state <> old.state)
    execute function refuse_change_of_final_state();
