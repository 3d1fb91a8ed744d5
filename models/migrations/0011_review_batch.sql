create table review_batch (
    id           bigint generated always as identity primary key,
    workspace_id bigint not null references workspace,
    scheduled    boolean not null,
    status       text not null check (status in (
                     'AWAITING_CONFIRMATION', 'RUNNING', 'PAUSED', 'COMPLETED', 'CANCELLED', 'BUDGET_EXHAUSTED')),
    targets_left integer not null check (targets_left >= 0),
    budget_usd   numeric,
    pause_reason text check (pause_reason in (
                     'BUDGET_EXHAUSTED', 'REVIEW_MODEL_UNBOUND', 'WORKSPACE_UNAVAILABLE', 'PAUSED_BY_ADMIN')),
    created_at   timestamptz not null default now(),
    finished_at  timestamptz,
    check (scheduled = (budget_usd is not null)),
    check ((status = 'PAUSED') = (pause_reason is not null)),
    check ((status in ('COMPLETED', 'CANCELLED', 'BUDGET_EXHAUSTED')) = (finished_at is not null))
);

create unique index review_batch_one_open_scheduled on review_batch (workspace_id)
    where scheduled and status in ('RUNNING', 'PAUSED');

create trigger guard_review_batch after update on review_batch for each row
    when (old.status in ('COMPLETED', 'CANCELLED', 'BUDGET_EXHAUSTED') and new.status <> old.status)
    execute function refuse_change_of_final_state();

alter table review add batch_id bigint references review_batch;
create index on review (batch_id);

-- A workspace without a row here has both a model and money.
create table review_settings (
    workspace_id bigint primary key references workspace,
    model_bound  boolean not null,
    funded       boolean not null
);
