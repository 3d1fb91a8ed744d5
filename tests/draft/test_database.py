"""`init --db`"""

import secrets
import subprocess
from dataclasses import replace

import pytest

from statefence.draft.usage import state_names

SCHEMA = """
create table person (id serial primary key, email text, status text, settings jsonb, step text);
insert into person (email, status, settings, step) values
    ('ann@example.com', 'Out with Ann until Friday', '{"state": "mysecret"}', 'pending'),
    ('bob@example.com', 'hunter', '{"mysecretkey": 1}', 'approved'),
    ('eve@example.com', 'done with my divorce', '{}', 'approved');
create table task (id serial primary key, status varchar(10) not null);
insert into task (status) select 'READY' from generate_series(1, 2000);
insert into task (status) values ('limbo'), ('a@b.c');
create table order_status (id int primary key, name text not null unique, note text not null, n int not null unique);
insert into order_status values (1, 'Placed', 'mysecret', 77),
    (2, 'Awaiting stock', 'mysecret', 78), (3, 'Done', '', 79);
create table purchase (id serial primary key, status_id int not null references order_status);
create table statuses (id int primary key, title text);
insert into statuses values (1, 'We are done with mysecret at last');
create table favourite (id int primary key, status_id int references statuses);
create table allowed (from_state text, to_state text, author text not null);
insert into allowed values ('a', 'b', 'mysecret'), ('b', 'c', 'mysecret');
create table doc (id serial primary key, state text not null default 'a' check (state in ('a', 'b', 'c')));
create function guard() returns trigger language plpgsql as $$ begin
    if not exists (select from allowed where from_state = old.state and to_state = new.state) then
        raise exception 'no';
    end if;
    return null;
end $$;
create trigger guard after update on doc for each row when (old.state <> new.state) execute function guard();
create table tenant_job (id int primary key, state text not null check (state in ('open', 'closed')));
alter table tenant_job enable row level security;
create policy own on tenant_job to {role} using (true);
create foreign data wrapper elsewhere;
create server other foreign data wrapper elsewhere;
create user mapping for {role} server other options (password 'mysecret');
grant select on all tables in schema public to {role};
create table vault (id int primary key, status text);
create schema closed;
create table closed.job (id int primary key, status text);
"""


@pytest.fixture
def reader(database):
    role, password = f"reader_{secrets.token_hex(4)}", f"pw/{secrets.token_hex(8)}"
    with database.connect() as conn:
        conn.execute(f"create role {role} login password '{password}'")
        conn.execute(f"alter role {role} set default_transaction_read_only = on")
        conn.execute(SCHEMA.replace("{role}", role))
        yield replace(database, user=role, password=password)
        conn.execute(f"drop user mapping for {role} server other; drop owned by {role}; drop role {role}")


def test_a_role_that_may_only_select_gets_a_draft_without_row_data(draft, reader, monkeypatch):
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **kwargs: commands.append(command) or run(command, **kwargs))
    drafted = draft("--db", reader.url)
    specs = drafted.specs
    assert {name: spec["states"] for name, spec in specs.items()} == {
        "person_status": [],
        "person_step": ["approved", "pending"],
        "task": ["READY", "limbo"],
        "purchase": {"Placed": 1, "Awaiting stock": 2, "Done": 3},
        "doc": ["a", "b", "c"],
        "tenant_job": ["open", "closed"],
    }
    assert specs["doc"]["events"] == {"to_b": {"from": ["a"], "to": "b"}, "to_c": {"from": ["b"], "to": "c"}}
    faulty = {f["lifecycle"] for f in drafted.check.report["findings"] if f["rule"] in drafted.alarms}
    assert faulty == {"person_status", "person_step", "task"}
    assert "settings ->> 'state'" in drafted.init.out
    assert "public.vault: the role may not read it" in drafted.init.out
    assert "tenant_job: Row security" in drafted.init.out
    for secret in ("mysecret", "example.com", "Friday", "hunter", "divorce", "a@b.c", "'77'", reader.password[3:]):
        assert secret not in drafted.text + str(commands)
    assert any("--schema-only" in command for command in commands)


def test_with_schema_files_the_database_only_lends_its_values(draft, database, tmp_path):
    schema = "create table task (id serial primary key, status text not null)"
    (tmp_path / "own.sql").write_text(schema + "; create table newer (id int primary key, status text)")
    with database.connect() as conn:
        conn.execute(f"{schema}; insert into task (status) values ('open'), ('done')")
    drafted = draft("--db", database.url, "--schema", tmp_path / "own.sql")
    assert drafted.specs["task"]["states"] == ["done", "open"]
    assert not list(drafted.root.glob("*.sql"))


def test_a_refused_login_leaves_nothing_behind(cli, database, tmp_path):
    ran = cli("init", "--db", replace(database, password="wrong-one").url, "--suite", tmp_path / "new")
    assert ran.code == 2 and "Cannot connect" in ran.out and "wrong-one" not in ran.out
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("counts", "names"),
    [
        ({"In progress": 1, "past_due": 9, "step2": 3}, ["past_due", "step2", "In progress"]),
        ({"alice": 1, "bob": 2}, []),
        ({"done": 9, "open": 9, "4111111111111111": 1, "Ann Smith": 1, "new": 1}, ["done", "open", "new"]),
        ({f"name{chr(97 + n % 26)}{n}": 5 for n in range(31)}, []),
    ],
)
def test_only_names_of_states_are_taken_from_rows(counts, names):
    assert state_names(counts) == names
