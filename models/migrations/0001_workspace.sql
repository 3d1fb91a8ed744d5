create table refusal (
    id         bigint generated always as identity primary key,
    event      text not null,
    row_key    text not null,
    reason     text not null check (reason <> ''),
    refused_at timestamptz not null default now()
);

create table outbox (
    id           bigint generated always as identity primary key,
    topic        text not null,
    subject_id   bigint not null,
    published_at timestamptz not null default now()
);

create table outbox_receipt (
    event_id bigint not null references outbox,
    consumer text not null,
    primary key (event_id, consumer)
);

-- Guards say in WHEN what they refuse. They fire AFTER, because with any BEFORE UPDATE row trigger an update that
-- names a unique column takes FOR UPDATE, which blocks the writes of the row's children.
create function refuse_change_of_final_state() returns trigger language plpgsql as $$
begin
    raise exception '% % is in a final state', tg_table_name, old.id using errcode = '55000';
end $$;

create function refuse_unlisted_edge() returns trigger language plpgsql as $$
begin
    raise exception '% % cannot take this transition', tg_table_name, old.id using errcode = '23514';
end $$;

create table workspace (
    id     bigint generated always as identity primary key,
    status text not null default 'ACTIVE' check (status in ('ACTIVE', 'SUSPENDED', 'PURGED'))
);

create trigger guard_workspace after update on workspace for each row
    when (old.status = 'PURGED' and new.status <> old.status)
    execute function refuse_change_of_final_state();
