create table permit (
    id         bigint generated always as identity primary key,
    state      text not null default 'waiting' check (state in ('waiting', 'active', 'closed')),
    granted_at timestamptz,
    check ((state = 'waiting') = (granted_at is null))
);
