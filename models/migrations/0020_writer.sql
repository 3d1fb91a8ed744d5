create table writer_run (
    id          text primary key,
    destination text not null,
    state       text not null default 'OPEN' check (state in ('OPEN', 'COMMITTED', 'ABORTED', 'LOST')),
    started_at  timestamptz not null,
    ended_at    timestamptz,
    stop_reason text,
    constraint writer_run_ended_at check ((state <> 'OPEN') = (ended_at is not null)),
    constraint writer_run_stop_reason check ((state in ('ABORTED', 'LOST')) = (stop_reason is not null))
);

create trigger guard_writer_run after update on writer_run for each row
    when (old.state <> 'OPEN')
    execute function refuse_change_of_final_state();

create table writer_lock (
    destination  text primary key,
    run_id       text not null references writer_run,
    leased_until timestamptz not null
);

-- Blue/green. A collection is named by the run that builds it, and an alias says which one is live.
create table writer_collection (
    run_id text primary key references writer_run
);

create table writer_alias (
    destination text primary key,
    run_id      text not null references writer_collection
);

create table blue_green_document (
    run_id text references writer_collection on delete cascade,
    source text,
    id     text,
    body   text not null,
    primary key (run_id, source, id)
);

create table blue_green_success (
    run_id text references writer_collection on delete cascade,
    source text,
    primary key (run_id, source)
);

create view blue_green_live as
    select destination, source, id, body from writer_alias join blue_green_document using (run_id);

-- In place. first_seen and last_seen are ids of runs.
create table in_place_document (
    destination text,
    source      text,
    id          text,
    body        text not null,
    first_seen  text not null,
    last_seen   text,
    primary key (destination, source, id)
);

create table direct_dataset (
    source text primary key,
    items  jsonb not null
);
