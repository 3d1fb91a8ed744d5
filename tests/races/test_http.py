"""The `http` driver, on examples/node-service."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from statefence.steps.play import run_step
from statefence.steps.step import Fault, Fresh, Overlap, Ref, Send
from statefence.suite.errors import SuiteError
from tests.races.tickets import ISSUE, TAKE, VOID_IT, lines, suite_files

EXAMPLE = Path(__file__).parents[2] / "examples/node-service"
PLACE = Send("order.place", args=(("key", Fresh("uuid", 1)), ("item", "tea")))
PICK, CANCEL = Send("order.pick"), Send("order.cancel", Ref("order", 1))
READ = 'await client.query("select status from orders where id = $1 for update", [id]);'


@pytest.fixture
def service(tmp_path, node_modules):
    """A copy of the example, with a smaller budget, in which each old text is replaced by the new one after it."""

    def copy(*edits):
        root = shutil.copytree(EXAMPLE, tmp_path / "service", ignore=shutil.ignore_patterns("node_modules", ".*"))
        (root / "node_modules").symlink_to(node_modules)
        for old, new in [("steps = 600\nschedules = 150", "steps = 60\nschedules = 30"), *edits]:
            [file] = [file for file in (root / "server.js", root / "statefence.toml") if old in file.read_text()]
            file.write_text(file.read_text().replace(old, new))
        return root

    return copy


def test_the_example_passes(cli, service):
    ran = cli("check", "--suite", service(), "--seed", 1)
    assert ran.code == 0, ran.out
    assert ran.report["stats"]["schedules"] > 30


def test_its_race_is_found_and_replays_20_times(bench, service):
    opened = bench(service((" where id = $1 for update", " where id = $1")))
    [finding] = opened.explore(lifecycle="order", first=True)
    assert finding.rule.startswith("race/")
    assert all(finding.rule in opened.replay(finding) for _ in range(20))


def test_a_pool_of_one_is_quiet(bench, service):
    opened = bench(service(("DATABASE_URL }", "DATABASE_URL, max: 1 }")))
    for pair in ((PICK, CANCEL), (CANCEL, PICK), (CANCEL, CANCEL), (PICK, PICK, CANCEL), (PLACE, PLACE)):
        assert opened.play(PLACE, Overlap(pair, (0, 1, 2))).findings == []


ONE_AT_A_TIME = """
import os, threading
from http import server
import psycopg

LOCK = threading.Lock()

class Desk(server.BaseHTTPRequestHandler):
    def do_POST(self):
        _, id, to = self.path.split("/")
        with LOCK, psycopg.connect() as conn:
            is_open = conn.execute("select from ticket where id = %s and state = 'open' for update", [id]).rowcount
            if is_open:
                conn.execute("update ticket set state = %s where id = %s", [to, id])
        self.send_response(204 if is_open else 409)
        self.end_headers()

    def do_GET(self):
        self.send_error(404)

server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Desk).serve_forever()
"""
UNLOCKED = ONE_AT_A_TIME.replace(" for update", "")
REGISTERS = 'psycopg.connect(autocommit=True).execute("update counter set n = n + 1")\nLOCK = '


REQUEUES = "psycopg.connect(autocommit=True).execute(\"update ticket set id = -id where state = 'taken'\")\nLOCK = "


def served(code):
    take, void = (f'http = "POST /{{id}}/{to}", refusals = [409]' for to in ("taken", "void"))
    return suite_files(code, take=take, void=void, settings='app.command = "python desk.py"')


def test_a_server_that_takes_one_request_at_a_time_is_raced_on_several_processes(bench):
    assert bench(served(ONE_AT_A_TIME)).explore() == []
    [finding] = bench(served(UNLOCKED.replace("LOCK = ", REQUEUES))).explore(first=True)
    assert finding.rule.startswith("race/")
    assert finding.rule in bench(served(UNLOCKED.replace("LOCK = ", REQUEUES))).replay(finding)


@pytest.mark.parametrize(
    "edit",
    [("server.HTTPServer", "server.ThreadingHTTPServer"), ("LOCK = ", REGISTERS)],
    ids=["it has a lock of its own", "it writes as it starts"],
)
def test_a_server_stays_one_process_where_more_could_mislead(bench, edit):
    opened = bench(served(UNLOCKED.replace(*edit)))
    assert opened.play(ISSUE, Overlap((TAKE, VOID_IT), (0, 1, 1, 1))).findings == []
    assert opened.executor.stage.fleet.of(1) is opened.executor.stage.fleet.of(0)


DIES = ('client.on("error", () => {})', "client")
NEVER_RECONNECTS = (
    "new Pool({ connectionString: process.env.DATABASE_URL });",
    'new (require("pg").Client)(); pool.connect(); pool.connect = () => pool; pool.release = () => {};'
    ' pool.on("error", () => {}); pool.on = () => {};',
)


@pytest.mark.parametrize("edit", [DIES, NEVER_RECONNECTS], ids=["dies", "never reconnects"])
def test_an_application_that_does_not_survive_a_cut_is_started_again(bench, service, edit):
    opened = bench(service(edit))
    cut = Overlap((CANCEL,), fault=Fault("cut", 0, 1))
    opened.play(PLACE)
    checkpoint, pids = opened.executor.save(), opened.executor.stage.fleet.pids
    for _ in range(2):
        opened.executor.restore(checkpoint)
        record = run_step(opened.executor, cut)
        assert ("0 [the connection is cut]" in lines(record), record.findings) == (True, [])
    assert run_step(opened.executor, CANCEL).attempts[0].applied
    assert not psutil.pid_exists(pids[0])


def test_a_commit_that_follows_the_reply_still_counts(bench, service):
    late = 'setTimeout(() => client.query("commit").then(() => client.release()), 30);'
    opened = bench(service(('await client.query("commit");\n    client.release();', late)))
    for step in (CANCEL, Overlap((CANCEL,))):
        assert opened.play(PLACE, step).findings == []


def test_a_server_error_comes_with_its_sqlstate_and_its_log(bench, service):
    """The server drops the tables between its error and its next message, so the service answers first."""
    tables = "for n in 1..200 loop execute format('create temp table t%s (a text)', n); end loop"
    opened = bench(service((READ, f'await client.query("do $$ begin {tables}; perform 1 / 0; end $$");')))
    for step in (CANCEL, Overlap((CANCEL,))):
        [finding] = opened.play(PLACE, step).findings
        assert finding.error == "22012"
        assert "HTTP 500" in finding.message
        assert "division by zero" in finding.message


def test_a_request_that_is_never_answered_is_placed_and_the_run_goes_on(bench, service):
    opened = bench(service((READ, f"{READ} await new Promise(() => {{}});"), ("[app]", "timeout = 1\n[app]")))
    [finding] = opened.play(PLACE, CANCEL).findings
    assert finding.rule == "walk/hang"
    assert "was left open after: select status from orders" in finding.message
    assert opened.play(PLACE, PICK).attempts[0].applied


@pytest.mark.parametrize(
    ("end", "said"), [("exit 3", "exited with status 3"), ("sleep 60", "did not answer / within 1 s")]
)
def test_the_log_of_an_application_that_does_not_start_is_shown(bench, server, end, said):
    settings = f'app = {{ command = "echo cannot use $DATABASE_URL or $PGPASSWORD; {end}", timeout = 1 }}'
    with pytest.raises(SuiteError) as raised:
        bench(suite_files(take='http = "POST /"', settings=settings))
    assert said in str(raised.value)
    assert "cannot use postgresql://postgres:***@127.0.0.1" in str(raised.value)
    assert "or ***" in str(raised.value)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_the_application_ends_with_the_run(server, service, number):
    started = 'require("fs").writeFileSync("pid", `${process.pid}\\n`); await new Promise(() => {});'
    root = service(('const key = headers["idempotency-key"];', f"const key = 0; {started}"))
    command = [sys.executable, "-m", "statefence", "check", "--only", "race"]
    environment = {**os.environ, "STATEFENCE_POSTGRES": server.url, "TMPDIR": str(root)}
    with subprocess.Popen(command, cwd=root, env=environment, stdout=subprocess.DEVNULL) as run:
        while not ((root / "pid").exists() and (root / "pid").read_text()):
            assert run.poll() is None
            time.sleep(0.02)
        application = psutil.Process(int((root / "pid").read_text()))
        run.send_signal(number)
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        while application.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)
