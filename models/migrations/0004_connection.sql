create table connection (
    id           bigint generated always as identity primary key,
    workspace_id bigint not null references workspace,
    provider     text not null check (provider in ('GITHUB', 'GITLAB', 'OUTLINE', 'SLACK')),
    resource     text not null, -- Its identity at the provider, which connections may share.
    state        text not null default 'PENDING' check (state in ('PENDING', 'ACTIVE', 'SUSPENDED', 'UNINSTALLED')),
    state_reason text,
    generation   integer not null default 0,
    created_at   timestamptz not null default now(),
    check ((state = 'PENDING') = (state_reason is null))
);

create trigger guard_connection after update on connection for each row
    when (new.state <> old.state and (old.state, new.state) not in (
        ('PENDING', 'ACTIVE'), ('ACTIVE', 'SUSPENDED'), ('SUSPENDED', 'ACTIVE'), ('UNINSTALLED', 'ACTIVE'),
        ('PENDING', 'UNINSTALLED'), ('ACTIVE', 'UNINSTALLED'), ('SUSPENDED', 'UNINSTALLED')))
    execute function refuse_unlisted_edge();

create table connection_audit (
    id             bigint generated always as identity primary key,
    connection_id  bigint not null references connection,
    event_type     text not null,
    correlation_id text,
    new_state      text, -- Null for an event that moved nothing.
    reason         text,
    unique nulls not distinct (connection_id, event_type, correlation_id)
);

-- Resources that their last connection has left. A removal is pending until the provider confirms it.
create table resource_removal (
    resource text primary key,
    pending  boolean not null default true
);

create table synced_item (
    id            bigint generated always as identity primary key,
    connection_id bigint not null references connection,
    generation    integer not null -- That of the work which fetched it.
);
