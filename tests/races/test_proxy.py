"""The proxy alone, between real clients and a real server."""

import socket
import subprocess
import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import psycopg
import pytest

from statefence.postgres.binaries import find_binaries
from statefence.postgres.local import Cluster
from statefence.steps.wire.messages import Framer, message
from statefence.steps.wire.proxy import Proxy
from statefence.suite.errors import CannotRun


@pytest.fixture
def through(database):
    with closing(Proxy(database)) as proxy:
        yield database.at(*proxy.address)


def test_large_messages_and_copy_pass_both_ways(through):
    text = "é" * 6_000_000
    with through.connect() as conn:
        assert conn.execute("select %s::text", [text]).fetchone() == (text,)
        assert conn.execute(f"select length('{text}')").fetchone() == (len(text),)
        conn.execute("create table t (n int)")
        with conn.cursor().copy("copy t from stdin") as into:
            into.write("".join(f"{n}\n" for n in range(20_000)))
        with conn.cursor().copy("copy t to stdout") as out:
            assert sum(1 for _ in out.rows()) == 20_000
        with pytest.raises(psycopg.DataError), conn.cursor().copy("copy t from stdin") as into:
            into.write("x\n" * 50_000)
        assert conn.execute("select count(*) from t").fetchone() == (20_000,)


def test_copy_by_the_extended_protocol(through):
    with through.connect() as conn:
        conn.execute("create table t (n int)")
        conn.pgconn.send_query_params(b"copy t from stdin", [])
        conn.wait(psycopg.generators.execute(conn.pgconn))
        conn.pgconn.put_copy_data(b"7\n")
        conn.wait(psycopg.generators.copy_end(conn.pgconn, None))
        assert conn.execute("table t").fetchall() == [(7,)]


def test_copy_data_may_be_sent_before_the_server_asks_for_it(through):
    with through.connect() as conn, socket.fromfd(conn.fileno(), socket.AF_INET, socket.SOCK_STREAM) as raw:
        conn.execute("create table t (n int)")
        raw.settimeout(10)
        raw.sendall(message(b"Q", b"copy t from stdin\0") + message(b"d", b"7\n") + message(b"c"))
        framer, kinds = Framer(), b""
        while not kinds.endswith(b"Z"):
            kinds += b"".join(framed[:1] for framed in framer.feed(raw.recv(1000)))
        assert kinds == b"GCZ"


def test_an_error_in_a_pipeline_skips_to_its_sync(through):
    with through.connect() as conn:
        conn.execute("create table t (n int primary key)")
        with pytest.raises(psycopg.errors.UniqueViolation):
            conn.cursor().executemany("insert into t values (%s)", [[1], [1], [2]])
        conn.cursor().executemany("insert into t values (%s)", [[3], [4]])
        assert conn.execute("table t").fetchall() == [(3,), (4,)]


@pytest.mark.parametrize("method", ["cancel", "cancel_safe"])
def test_a_cancel_request_reaches_the_server(through, database, method):
    """`cancel` keeps the interpreter locked until it is answered."""
    with through.connect() as conn, database.connect() as other:

        def cancel():
            while not other.execute("select from pg_stat_activity where wait_event = 'PgSleep'").rowcount:
                pass
            getattr(conn, method)()

        (canceller := threading.Thread(target=cancel)).start()
        with pytest.raises(psycopg.errors.QueryCanceled):
            conn.execute("select pg_sleep(30)")
        canceller.join()


def test_notifications_reach_an_idle_listener(through):
    with through.connect() as listener, through.connect() as sender:
        listener.execute("listen news")
        sender.execute("notify news, 'hello'")
        assert [each.payload for each in listener.notifies(timeout=10, stop_after=1)] == ["hello"]


def test_a_client_that_asks_for_tls_is_told_no(through):
    with psycopg.connect(through.url, sslmode="prefer") as conn:
        assert not conn.pgconn.ssl_in_use
    with pytest.raises(psycopg.OperationalError, match="does not support SSL"):
        psycopg.connect(through.url, sslmode="require")


def test_a_client_that_talks_nonsense_loses_only_its_own_connection(through):
    with through.connect() as conn, socket.create_connection(through.address, 10) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert stranger.recv(1) == b""
        assert conn.execute("select 1").fetchone() == (1,)


def test_a_server_that_requires_tls_and_scram():
    with ExitStack() as stack:
        cluster = Cluster(stack, find_binaries())
        cluster.create()
        data = cluster._folder / "data"
        files = ["-keyout", data / "server.key", "-out", data / "server.crt"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        subprocess.run(["openssl", "req", "-x509", "-subj", "/CN=db", *key, *files], check=True, capture_output=True)
        cluster._hand_over(data / "server.key")
        (data / "pg_hba.conf").write_text("local all all password\nhostssl all all 127.0.0.1/32 scram-sha-256\n")
        (data / "postgresql.auto.conf").write_text("ssl = on\n")
        try:
            cluster.start()
        except CannotRun:
            if "embedded" in str(find_binaries()):
                pytest.skip("The embedded server is built without TLS.")
            raise

        def login(**options):
            remote = replace(cluster.home, socket=None, plain=False, options=(*options.items(),))
            return remote.at(*stack.enter_context(closing(Proxy(remote))).address)

        verified = login(sslmode="verify-ca", sslrootcert=str(data / "server.crt"), channel_binding="require")
        for address in (login(), login(sslmode="allow"), login(sslmode="require"), verified):
            with psycopg.connect(address.url, require_auth="scram-sha-256") as conn:
                ask = "select ssl, %s::text from pg_stat_ssl where pid = pg_backend_pid()"
                assert conn.execute(ask, ["x" * 1_000_000]).fetchone() == (True, "x" * 1_000_000)
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            replace(verified, password="wrong").connect()
        with pytest.raises(psycopg.OperationalError):
            login(sslmode="verify-full", sslrootcert=str(data / "server.crt")).connect()
