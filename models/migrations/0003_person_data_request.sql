-- Two stores of personal data.
create table comment (
    id         bigint generated always as identity primary key,
    account_id bigint not null references account
);

create table search_entry (
    id         bigint generated always as identity primary key,
    account_id bigint not null references account
);

create table person_data_request (
    id            bigint generated always as identity primary key,
    state         text not null default 'PREVIEW'
                  check (state in ('PREVIEW', 'ERASING', 'FAILED', 'COMPLETE', 'EXPIRED')),
    account_id    bigint references account,   -- The scope: whose data it erases.
    selections    text[],                      -- The stores to erase it from.
    receipts      jsonb not null default '{}', -- Per erased store, how many rows went.
    failure_code  text,
    expires_at    timestamptz not null default now() + interval '48 hours',
    started_at    timestamptz,
    completed_at  timestamptz,
    check (selections <@ '{comments, search}'),
    check ((state in ('COMPLETE', 'EXPIRED')) = (account_id is null)),
    check ((state in ('COMPLETE', 'EXPIRED')) = (selections is null)),
    check ((state in ('PREVIEW', 'EXPIRED')) = (started_at is null)),
    check ((state = 'COMPLETE') = (completed_at is not null)),
    check (state = 'ERASING' or (state = 'FAILED') = (failure_code is not null))
);

create unique index one_erasure_per_account on person_data_request (account_id) where state in ('ERASING', 'FAILED');

create trigger guard_person_data_request after update on person_data_request for each row
    when (old.state in ('COMPLETE', 'EXPIRED') and new.state <> old.state)
    execute function refuse_change_of_final_state();
