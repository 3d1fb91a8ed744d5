create table account (
    id           bigint generated always as identity primary key,
    status       text not null check (status in ('UNCLAIMED', 'ACTIVE', 'BLOCKED', 'DELETING', 'DELETED')),
    version      integer not null default 0,
    display_name text,
    deleted_at   timestamptz,
    check ((status in ('DELETING', 'DELETED')) = (deleted_at is not null)),
    check (status <> 'DELETED' or display_name is null)
);

create trigger guard_account after update on account for each row
    when (new.status <> old.status and (old.status, new.status) not in (
        ('UNCLAIMED', 'ACTIVE'), ('ACTIVE', 'BLOCKED'), ('BLOCKED', 'ACTIVE'),
        ('UNCLAIMED', 'DELETING'), ('ACTIVE', 'DELETING'), ('BLOCKED', 'DELETING'), ('DELETING', 'DELETED')))
    execute function refuse_unlisted_edge();
