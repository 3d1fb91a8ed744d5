"""Code that connects for each call is given used sessions, as long as nothing could tell them from new ones."""

import time
from contextlib import closing
from dataclasses import replace

import psycopg
import pytest

from statefence.steps.wire.proxy import Proxy
from statefence.steps.wire.spares import can_tell
from tests.races.tickets import ISSUE, TAKE


@pytest.fixture
def proxy(database):
    with closing(Proxy(database)) as proxy:
        proxy.spares.allowed = True
        yield proxy


@pytest.fixture
def through(database, proxy):
    return database.at(*proxy.address)


def visit(proxy, through, *statements):
    """The backend of a session that ran `statements` and has been closed."""
    with closing(through.connect()) as conn:
        backend = conn.info.backend_pid
        for statement in statements:
            conn.execute(statement)
    while any(not each.closed for each in list(proxy.connections)):
        time.sleep(0.001)
    return backend


def test_a_used_session_keeps_nothing_of_its_last_client(proxy, through, database):
    left = ("create temp table t ()", "prepare p as select", "set timezone = 'Asia/Tokyo'", "listen news")
    backend = visit(proxy, through, *left, "select pg_advisory_lock(1)")
    with through.connect() as conn, database.connect() as new:
        assert conn.info.backend_pid == backend
        assert conn.info.timezone == new.info.timezone
        assert new.execute("select pg_try_advisory_lock(1)").fetchone() == (True,)
        probe = (
            "select to_regclass('t'), current_setting('timezone'), array(select pg_listening_channels()), "
            "array(select name from pg_prepared_statements)"
        )
        assert conn.execute(probe).fetchone() == new.execute(probe).fetchone()


@pytest.mark.parametrize("statement", ["begin", "set app.tenant = 1", "select set_config('app.tenant', '1', true)"])
def test_a_session_with_an_open_transaction_or_a_custom_setting_is_not_used_again(proxy, through, statement):
    backend = visit(proxy, through, statement)
    with through.connect() as conn:
        assert conn.info.backend_pid != backend
        assert conn.execute("select current_setting('app.tenant', true)").fetchone() == (None,)


def test_a_used_session_goes_only_to_the_same_login(proxy, through):
    backend = visit(proxy, through)
    if through.password:
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            replace(through, password="wrong").connect()
    assert visit(proxy, replace(through, options=(("application_name", "other"),))) != backend
    assert visit(proxy, through) == backend


def test_code_that_asks_which_sessions_exist_sees_none_that_was_closed(proxy, through):
    closed = visit(proxy, replace(through, options=(("application_name", "other"),)))
    with through.connect() as conn:
        backend = conn.info.backend_pid
        alive = [pid for (pid,) in conn.execute("select pid from pg_stat_activity")]
    assert backend in alive
    assert closed not in alive


def test_a_session_that_the_server_has_ended_is_passed_over(proxy, through, database):
    backend = visit(proxy, through)
    with database.connect() as conn:
        conn.execute("select pg_terminate_backend(%s, 5000)", [backend])
    assert visit(proxy, through, "select") != backend


@pytest.mark.parametrize(
    ("sql", "tells"),
    [
        ("SET LOCAL app.user_id = 7", True),
        ('set "app.user" to 7', True),
        ("select set_config($1, $2, true)", True),
        ("update job set worker = PG_BACKEND_PID()", True),
        ("alter role app set work_mem = 64", True),
        ("select set_config('TimeZone', $1, false)", False),
        ("update job set state = other.state from other", False),
        ("set local lock_timeout = '1.5s'", False),
    ],
)
def test_which_sql_could_tell(sql, tells):
    assert can_tell(sql.encode()) is tells


CODE = """
import psycopg

def take(dsn, id):
    with psycopg.connect(dsn) as conn:
        conn.execute("update counter set n = %s", [conn.info.backend_pid])
        return conn.execute("update ticket set state = 'taken' where id = %s and state = 'open'", [id]).rowcount == 1
"""


@pytest.mark.parametrize(
    ("schema", "sessions"),
    [
        ("", 1),
        ("alter table ticket add owner int default pg_backend_pid();", 2),
        ("create function mark() returns text language sql as $$ select set_config('app.seen', 'y', true) $$;", 2),
    ],
)
def test_a_schema_that_could_tell_gets_new_sessions(bench, schema, sessions):
    opened, backends = bench(code=CODE, schema=schema), set()
    for _ in range(2):
        assert not opened.play(ISSUE, TAKE).findings
        backends.add(opened.executor.conn.execute("select max(n) from counter").fetchone())
    assert len(backends) == sessions
