import time
import traceback
from dataclasses import replace

import pytest
from psycopg.conninfo import conninfo_to_dict

from statefence.postgres.providers import open_server
from statefence.postgres.remote import url_options
from statefence.suite.errors import CannotRun


def owned(login):
    with login.connect() as conn:
        rows = conn.execute("select datname from pg_database where pg_get_userbyid(datdba) = current_user")
        return {name for (name,) in rows}


def test_createdb_is_enough_and_only_our_databases_go(login, database):
    with login.connect() as conn:
        conn.execute(f"create database statefence_{login.user}")
    with database.connect() as conn:
        conn.execute(f"alter database {database.name} set default_transaction_read_only = on")
    with open_server(f"{login.url}?sslmode=disable&application_name=my%20app", "") as server:
        copy = server.create_database(server.create_database())
        left_open = copy.connect()
        assert copy.url.endswith("?application_name=my%20app&sslmode=disable")
        assert conninfo_to_dict(copy.url)["password"] == copy.environment["PGPASSWORD"] == login.password
        assert len(owned(login)) == 3
        with pytest.raises(ValueError, match="did not create"):
            server.drop(login)
    left_open.close()
    assert owned(login) == {f"statefence_{login.user}"}


def test_a_login_from_a_service_file_is_handed_on(login, tmp_path, monkeypatch):
    lines = ["[ci]", f"host={login.host}", f"port={login.port}", f"user={login.user}", f"password={login.password}"]
    (tmp_path / "services").write_text("\n".join(lines), encoding="utf-8")
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    monkeypatch.setenv("PGSERVICE", "ci")
    with open_server(f"postgresql:///{login.name}", "") as server:
        scratch = server.create_database()
        assert (scratch.port, scratch.password) == (login.port, login.password)
        assert "PGSERVICE" not in scratch.child_environment()
        scratch.connect().close()


def test_a_socket_url_works(login):
    if login.socket is None:
        pytest.skip("The server has no socket here.")
    with open_server(replace(login, host=login.socket).url, "") as server:
        assert server.create_database().address == login.address


@pytest.mark.parametrize("password", ["a@b", "a/b", "a%b", "a#b?c", "a:b@c@d"])
def test_a_password_need_not_be_encoded(password):
    options = url_options(f"postgresql://me:{password}@host:5/db?application_name=a@b")
    assert options == {"user": "me", "password": password, "host": "host", "port": "5", "dbname": "db"} | {
        "application_name": "a@b"
    }


@pytest.mark.parametrize("rest", ["s3cret@{at}/db", "x@s3cret@{at}/db", "s3cret@{at}/db?nope=1", "s3cret@[", "s3cret"])
def test_no_error_shows_the_password(database, rest):
    url = "postgresql://postgres:" + rest.format(at=f"{database.host}:{database.port}")
    with pytest.raises(CannotRun) as raised, open_server(url, ""):
        pass
    assert "s3cret" not in "".join(traceback.format_exception(raised.value))


def test_a_role_without_createdb_is_told_the_mend(login, database):
    with database.connect() as conn:
        conn.execute(f"alter role {login.user} nocreatedb")
    with pytest.raises(CannotRun, match=f'ALTER ROLE "{login.user}" CREATEDB'), open_server(login.url, "") as server:
        server.create_database()


def test_the_next_run_drops_a_killed_runs_databases_only(login, other_run):
    runs = killed, stopped, _ = [other_run(login.url) for _ in range(3)]
    left, _, used = (conninfo_to_dict(run.stdout.readline().split()[0])["dbname"] for run in runs)
    killed.kill()
    stopped.terminate()
    stopped.wait()
    with login.connect() as conn:
        while conn.execute("select from pg_stat_activity where application_name = %s", [left[:-2]]).rowcount:
            time.sleep(0.01)
    assert owned(login) == {left, used}
    with open_server(login.url, ""):
        assert owned(login) == {used}
