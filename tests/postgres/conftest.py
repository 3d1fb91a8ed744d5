import secrets
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest
from psycopg import sql

from statefence.postgres.template import build_template
from statefence.suite.load import load_suite

SPEC = 'states = ["a", "b"]\ninitial = ["a"]\nterminal = ["b"]\n[events.end]\nfrom = ["a"]\nto = "b"\n'
RUN = """
import signal, sys, time
from statefence.postgres.providers import open_server
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
with open_server(sys.stdin.readline().strip(), sys.argv[1]) as server:
    database = server.create_database()
    print(database.url, database.socket, flush=True)
    time.sleep(60)
"""


@pytest.fixture
def schema_suite(write_suite):
    """Loads a suite of these schema files, which run in the order given."""

    def load(files, settings=None, postgres="local"):
        settings = f"schema = {list(files)}" if settings is None else settings
        return load_suite(write_suite({"statefence.toml": settings, "specs/a.toml": SPEC, **files}), postgres=postgres)

    return load


@pytest.fixture
def built(server, schema_suite):
    """Builds a template, and gives a function that queries a copy of it."""
    with ExitStack() as stack:

        def build(files, settings=None, on=server):
            template = build_template(on, schema_suite(files, settings))
            copy = on.create_database(template)
            on.drop(template)
            if not on.shared:
                stack.callback(on.drop, copy)
            conn = stack.enter_context(copy.connect())
            return lambda query: conn.execute(query).fetchall()

        yield build


@pytest.fixture
def login(database):
    """The way into `database` for a role that has only CREATEDB, and an awkward password."""
    name, password = f"tenant_{secrets.token_hex(4)}", "p@ss:w/rd %é#"
    with database.connect() as conn:
        conn.execute(sql.SQL("create role {} login createdb password {}").format(sql.Identifier(name), password))
    return replace(database, user=name, password=password)


@pytest.fixture
def other_run():
    """Starts a process that opens a server, prints a database's URL and socket, and waits."""
    processes = []

    def start(postgres, image=""):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([sys.executable, "-c", RUN, image], text=True, **pipes)
        processes.append(process)
        print(postgres, file=process.stdin, flush=True)
        return process

    yield start
    for process in processes:
        process.terminate()
        process.communicate()
