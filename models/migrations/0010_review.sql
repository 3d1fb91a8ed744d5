create table review (
    id               bigint generated always as identity primary key,
    kind             text not null check (kind in ('ITEM', 'SCAN')),
    status           text not null default 'QUEUED'
                     check (status in ('QUEUED', 'RUNNING', 'COMPLETE', 'PARTIAL', 'FAILED', 'CANCELLED')),
    cancel_requested boolean not null default false,
    created_at       timestamptz not null default now(),
    started_at       timestamptz,
    completed_at     timestamptz,
    stop_reason      text,
    report           jsonb,
    cost_usd         numeric,
    check (status <> 'RUNNING' or started_at is not null),
    check ((status in ('COMPLETE', 'PARTIAL', 'FAILED', 'CANCELLED')) = (completed_at is not null)),
    check ((status in ('PARTIAL', 'FAILED', 'CANCELLED')) = (stop_reason is not null))
);

-- Only the status is frozen: the report and the cost are written after the end.
create trigger guard_review after update on review for each row
    when (old.status in ('COMPLETE', 'PARTIAL', 'FAILED', 'CANCELLED') and new.status <> old.status)
    execute function refuse_change_of_final_state();

create table review_practice (
    id        bigint generated always as identity primary key,
    review_id bigint not null references review,
    name      text not null,
    status    text not null default 'QUEUED'
              check (status in ('QUEUED', 'READY', 'RUNNING', 'DONE', 'WITHHELD', 'FAILED')),
    reason    text,
    unique (review_id, name),
    check ((status in ('WITHHELD', 'FAILED')) = (reason is not null))
);

create trigger guard_review_practice after update on review_practice for each row
    when (old.status in ('DONE', 'WITHHELD', 'FAILED') and new.status <> old.status)
    execute function refuse_change_of_final_state();

create table review_item (
    id          bigint generated always as identity primary key,
    review_id   bigint not null references review,
    practice_id bigint not null references review_practice,
    state       text not null default 'LISTED' check (state in ('LISTED', 'JUDGED', 'REUSED', 'WITHHELD')),
    result_id   bigint,
    reason      text,
    check ((state in ('JUDGED', 'REUSED')) = (result_id is not null)),
    check ((state = 'WITHHELD') = (reason is not null))
);
create index on review_item (review_id);
create index on review_item (practice_id);

create trigger guard_review_item after update on review_item for each row
    when (old.state <> 'LISTED' and new.state <> old.state)
    execute function refuse_change_of_final_state();

-- What the metric of ended reviews counts.
create table review_end (
    review_id bigint primary key references review,
    ended_as  text not null
);
