"""Metrics and alerts, as Prometheus' own programs read them."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from statefence.postgres.binaries import find_binaries
from statefence.postgres.local import Cluster

ROOT = Path(__file__).parents[2]
BREAK = "insert into job (lane) values ('a'); insert into step (job_id) select max(id) from job"
AWKWARD = """It's "odd": {{ $value }} {{{ \\n # é 🙂\tend"""

needs_prometheus = pytest.mark.skipif(
    not shutil.which("promtool") and not os.environ.get("CI"), reason="Install Debian's prometheus."
)


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def until(condition):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, json.JSONDecodeError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise AssertionError("It never happened.")


def get(address):
    return httpx.get(address, trust_env=False, verify=False)


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def exporter(root, url, *options):
    command = sys.executable, "-m", "statefence", "metrics", "--suite", root, "--listen", "0", "--interval", "0.1"
    with running(
        *command, *options, env={**os.environ, "STATEFENCE_DB": url}, stderr=subprocess.PIPE, text=True
    ) as process:
        yield re.fullmatch(r"Serving (http://127\.0\.0\.1:\d+)/metrics\n", process.stderr.readline())[1]
    assert process.returncode == 0


def test_zeros_are_exported_and_row_data_is_not(cli, live, jobs, series):
    db = live(jobs(), f"alter table job drop constraint job_state_check; {BREAK}; update job set state = 'private'")
    ran = cli("metrics", *db.args, report=False)
    found = series(ran.stdout)
    assert (ran.code, "private" in ran.out) == (0, False)
    assert 'statefence_invariant_violations{invariant="step_of_unclaimed_job"} 1' in ran.stdout
    assert [found["lifecycle_rows", "step", state] for state in ("open", "measured", "withheld")] == [1, 0, 0]
    assert [found["invariant_violations", f"job/{rule}-state"] for rule in ("unknown", "null")] == [1, 0]
    assert found["invariant_duration_seconds", "step_of_unclaimed_job"] > 0
    assert found["invariant_last_success_timestamp_seconds", "job/null-state"] > 1e9


def test_a_textfile_is_replaced_whole(cli, live, jobs, tmp_path):
    db, file = live(jobs()), tmp_path / "out/statefence.prom"
    assert cli("metrics", *db.args, "--textfile", file, report=False).code == 2
    file.parent.mkdir()
    file.write_text("old")
    with file.open() as reading:
        ran = cli("metrics", *db.args, "--textfile", file, report=False)
        assert (ran.code, ran.out, reading.read()) == (0, "", "old")
    assert ("statefence_invariant_up" in file.read_text(), list(file.parent.iterdir())) == (True, [file])


@pytest.mark.parametrize("arguments", [("metrics", "--listen", "here"), ("alerts", "--stale", "soon")])
def test_bad_options(cli, jobs, database, monkeypatch, arguments):
    monkeypatch.setenv("STATEFENCE_DB", database.url)
    ran = cli(*arguments, "--suite", jobs(), report=False)
    assert (ran.code, ran.stdout, arguments[1] in ran.out) == (2, "", True)


@needs_prometheus
def test_promtool_accepts_the_reference_suites_metrics_and_rules(cli, live, tmp_path):
    promtool("check", "metrics", text=cli("metrics", *live(ROOT).args, report=False).stdout)
    (tmp_path / "rules.yml").write_text(cli("alerts", "--suite", ROOT, report=False).stdout)
    promtool("check", "rules", "--lint-fatal", tmp_path / "rules.yml")


@needs_prometheus
def test_alerts_keep_their_text_severity_and_delay(cli, jobs, tmp_path):
    name, down = 'o"dd', "The rule {} cannot be checked. The exporter's standard error says why."
    header = f"-- description: {AWKWARD}\n-- severity: p{{{{1}}}}\n-- for: 10m\n"
    root = jobs({f"invariants/{name}.sql": header + "table job", "invariants/late.sql": "-- settles: claim\ntable job"})
    (tmp_path / "rules.yml").write_text(cli("alerts", "--suite", root, report=False).stdout)
    inputs = {
        f"violations{{invariant={json.dumps(name)}}}": "3x30",
        'violations{invariant="late"}': "1x3 0x27",
        'up{invariant="blind"}': "0x30",
        'up{invariant="stuck"}': "1x30",
        'last_success_timestamp_seconds{invariant="stuck"}': "0x30",
    }
    broken = {"invariant": name, "severity": "p{{1}}", "lifecycle": "job"}
    text = {"summary": AWKWARD, "description": f"Rows that break it: 3. See invariants/{name}.sql."}
    stale = {"summary": "The rule stuck has not been checked for 15m."}
    expected = [
        ("2m", "InvariantViolated", None, None),
        ("9m", "InvariantViolated", None, None),
        ("11m", "InvariantViolated", broken, text),
        ("6m", "CheckDown", {"invariant": "blind", "severity": "warning"}, {"summary": down.format("blind")}),
        ("14m", "CheckStale", None, None),
        ("16m", "CheckStale", {"invariant": "stuck", "severity": "warning"}, stale),
        ("16m", "MetricsAbsent", None, None),
        ("50m", "MetricsAbsent", {"severity": "warning"}, {"summary": "No metrics of statefence arrive."}),
    ]
    case = {
        "interval": "1m",
        "input_series": [{"series": f"statefence_invariant_{key}", "values": values} for key, values in inputs.items()],
        "alert_rule_test": [
            {
                "eval_time": at,
                "alertname": f"Statefence{alert}",
                "exp_alerts": [{"exp_labels": labels, "exp_annotations": notes}] if labels else [],
            }
            for at, alert, labels, notes in expected
        ],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case]}, ensure_ascii=False))
    promtool("test", "rules", tmp_path / "test.yml")


@needs_prometheus
def test_prometheus_fires_the_alert_and_clears_it(cli, live, jobs, tmp_path):
    db = live(jobs({"invariants/step_of_unclaimed_job.sql": [("5m", "0s")]}))
    (tmp_path / "rules.yml").write_text(cli("alerts", "--suite", db.root, report=False).stdout)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def firing():
        alerts = get(f"http://{address}/api/v1/alerts").json()["data"]["alerts"]
        return [alert["labels"].get("invariant") for alert in alerts if alert["state"] == "firing"]

    with exporter(db.root, db.url) as served:
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "200ms"},
            "rule_files": ["rules.yml"],
            "scrape_configs": [{"job_name": "a", "static_configs": [{"targets": [served.removeprefix("http://")]}]}],
        }
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        files = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
        with running("prometheus", *files, f"--web.listen-address={address}", cwd=tmp_path):
            until(lambda: get(f"http://{address}/api/v1/query?query=statefence_invariant_up").json()["data"]["result"])
            assert firing() == []
            db.run(BREAK)
            assert until(firing) == ["step_of_unclaimed_job"]
            db.run("delete from step")
            until(lambda: not firing())


def test_a_scrape_does_not_wait_for_a_query(live, jobs, series):
    db = live(jobs())
    with exporter(db.root, db.url, "--lock-timeout", "600", "--timeout", "600") as served:
        until(lambda: series(get(served).text)["invariant_up", "step_of_unclaimed_job"])
        with db.database.connect() as conn, conn.transaction():
            conn.execute("lock table job")
            until(lambda: db.ask("select from pg_locks where not granted and relation = 'job'::regclass"))
            assert series(get(served).text)["lifecycle_up", "job"] == 1


def test_on_a_hot_standby_that_restarts(cli, jobs, counts, series, monkeypatch):
    root, binaries = jobs(), find_binaries()
    settings = "wal_level=replica", "max_wal_senders=2", "fsync=off", "dynamic_shared_memory_type=mmap"
    monkeypatch.setattr("statefence.postgres.local.ARGUMENTS", [f"--{setting}" for setting in settings])
    with ExitStack() as stack:
        primary, standby = Cluster(stack, binaries), Cluster(stack, binaries)
        primary.create()
        primary.start()
        conn = stack.enter_context(primary.home.connect())
        conn.execute((root / "models/schema.sql").read_text() + BREAK)
        conn.execute("create role watch login password 's3cret'; grant select on job, step to watch")
        conn.execute("alter role watch set default_transaction_isolation = serializable")
        backup = binaries / "pg_basebackup", "-R", "--no-sync", "--checkpoint=fast", "-D", standby._data
        subprocess.run(backup, env=primary.home.child_environment(), check=True)
        for path in (Path(standby._data), *Path(standby._data).rglob("*")):
            standby._hand_over(path)
        standby.home = replace(standby.home, password=primary.home.password)
        standby.start()
        url = replace(standby.home, user="watch", password="s3cret").url

        ran = cli("preflight", "--suite", root, "--db", url)
        assert (counts(ran), ran.report["undecided"]) == ({"step_of_unclaimed_job": 1}, [])
        assert "a standby" in ran.out

        def seen(kind):
            return series(get(served).text).get((f"invariant_{kind}", "step_of_unclaimed_job"))

        with exporter(root, url) as served:
            until(lambda: seen("violations") == 1)
            standby._stop()
            until(lambda: seen("up") == 0)
            assert (seen("violations"), seen("last_success_timestamp_seconds") > 0) == (None, True)
            conn.execute(BREAK)
            standby.restart()
            until(lambda: seen("violations") == 2)
