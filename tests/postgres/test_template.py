import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from statefence.postgres.binaries import find_binaries
from statefence.postgres.providers import open_server
from statefence.postgres.template import build_template
from statefence.suite.errors import SuiteError

SOURCE = r"""
create schema app authorization pg_monitor;
create type app.state as enum ('new', 'done');
create table app.job (id serial primary key, state app.state default 'new', note text);
create function app.open() returns bigint
    begin atomic select count(case when state = 'new' then 1 end) from app.job; end;
insert into app.job (note) values (E'é; 100% ''a\n\\.'), (null);
alter table app.job owner to pg_monitor;
grant select on app.job to pg_read_all_stats;
alter default privileges for role pg_monitor grant select on tables to pg_read_all_stats;
"""
CONNECT = "import psycopg\nconn = psycopg.connect(autocommit=True)\n"


def migrating(code):
    return {"a.sql": "create table t (a int); insert into t values (1)", "migrate.py": code}, (
        f'schema = "a.sql"\nmigrate = "{Path(sys.executable).name} migrate.py"'
    )


@pytest.mark.parametrize("options", [[], ["--clean"], ["--inserts", "--use-set-session-authorization"]], ids=str)
def test_a_real_dump_loads_for_a_plain_role(database, login, built, options):
    with database.connect() as conn:
        conn.execute(SOURCE)
    dump = subprocess.check_output([find_binaries() / "pg_dump", *options], env=database.child_environment()).decode()
    dump = dump.replace("pg_monitor", "absent").replace("SET lock_timeout", "SET transaction_timeout")
    files = {"dump.sql": "\ufeff" + dump.replace("\n", "\r\n"), "later.sql": "create table later ()"}
    with open_server(login.url, "") as server:
        query = built(files, on=server)
        assert query("select note, app.open() from app.job order by id") == [("é; 100% 'a\n\\.", 2), (None, 2)]
        assert query("select count(*) from public.later") == [(0,)]


def test_transactions_are_the_files_own(built):
    query = built(
        {
            "a.sql": "create table t (a int); lock t; create index concurrently on t (a); begin; drop table t; abort",
            "b.sql": "begin; grant all on t to absent; insert into t values (1); end;\n-- migrate:down\ndrop table t;",
            "c.sql": "set client_encoding = latin1; begin; insert into t values (length('éé'))",
        }
    )
    assert query("table t") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("-- é\nselect 'é',\n  nope;", 'a.sql:3: PostgreSQL says: column "nope" does not exist'),
        ("select 1;\n\nselec 2;", "a.sql:3: PostgreSQL says: syntax error"),
        ("select 1;\n/* open", "a.sql:2: PostgreSQL says: unterminated"),
        ("create table t (a int);\ncopy t from stdin;\nx\n\\.\n", "a.sql:2: PostgreSQL says: invalid input"),
        ("create table t (); alter table t add a int, owner to absent", 'a.sql:1: PostgreSQL says: role "absent"'),
        ("set serach_path = a", "a.sql:1: PostgreSQL says: unrecognized"),
        ("drop table absent", "a.sql:1: PostgreSQL says: table"),
    ],
)
def test_a_failure_gives_file_line_and_message(built, text, said):
    with pytest.raises(SuiteError) as raised:
        built({"a.sql": text})
    assert str(raised.value).startswith(said)


def test_a_shared_server_refuses_roles_whatever_the_settings_say(login, schema_suite):
    with open_server(login.url, "") as server, pytest.raises(SuiteError, match="Roles belong"):
        build_template(server, schema_suite({"a.sql": "create role app"}))


def test_a_migrations_settings_reach_copies(login, built, monkeypatch):
    monkeypatch.setenv("PATH", "/missing")
    code = """
conn.execute(f'alter database {conn.info.dbname} set search_path = "My app", public')
conn.execute(f"alter role current_user in database {conn.info.dbname} set timezone = 'Asia/Tokyo'")
"""
    with open_server(login.url, "") as server:
        query = built(*migrating(CONNECT + code), on=server)
        assert query("show search_path") + query("show timezone") == [('"My app", public',), ("Asia/Tokyo",)]


def test_a_migration_of_rows_alone_is_a_change(built):
    assert built(*migrating(CONNECT + "conn.execute('update t set a = 2')"))("table t") == [(2,)]


def test_a_migration_that_changes_nothing_is_refused(built):
    with pytest.raises(SuiteError, match=r"statefence.toml:2 \[migrate\]: .* unchanged"):
        built(*migrating(CONNECT + "conn.execute('begin; drop table t; rollback; analyze')"))


def test_a_failed_migration_shows_its_tail_without_the_password(login, built):
    code = (
        "import os\nprint('first', '\\n' * 50, os.environ['DATABASE_URL'], os.environ['PGPASSWORD'], 'last')\nexit(3)"
    )
    with open_server(login.url, "") as server, pytest.raises(SuiteError, match=r"(?s)status 3.*\*\*\* last") as raised:
        built(*migrating(code), on=server)
    assert not any(word in str(raised.value) for word in ("first", "p@ss", "p%40ss"))


def test_an_interrupt_kills_the_migration_and_its_children(built, tmp_path, request):
    code = f"""
import os, subprocess, time
children = [subprocess.Popen(["sleep", "60"], start_new_session=apart).pid for apart in (False, True)]
open({str(tmp_path / "pids")!r}, "w").write(str([os.getpid(), *children]))
os.kill({psutil.Process().pid}, {signal.SIGINT.value})
time.sleep(60)
"""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    with pytest.raises(KeyboardInterrupt):
        built(*migrating(code))
    pids = json.loads((tmp_path / "pids").read_text())
    left = [process for process in psutil.process_iter() if process.pid in pids]
    alive = psutil.wait_procs(left, timeout=1)[1]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
