import json
import shutil
import signal
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
from typer.testing import CliRunner

from statefence.cli import app
from statefence.postgres.providers import open_server

ROOT = Path(__file__).parents[1]
# A shell starts background jobs with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def not_on_github(monkeypatch):
    """Findings that tests provoke must not annotate our own repository."""
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture(scope="session")
def server():
    with open_server("local", "") as started:
        yield started


@pytest.fixture
def database(server):
    created = server.create_database()
    yield created
    server.drop(created)


@pytest.fixture
def write_suite(tmp_path):
    """Writes files, by their paths in a new folder, byte for byte."""
    numbers = count(1)

    def write(files):
        root = tmp_path / f"suite{next(numbers)}"
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    return write


@pytest.fixture
def jobs(tmp_path):
    """Copies examples/jobs. Per file, an edit is a list of (old, new) pairs, or text to append."""
    numbers = count(1)

    def copy(edits=None):
        root = tmp_path / f"jobs{next(numbers)}"
        shutil.copytree(ROOT / "examples/jobs", root, ignore=shutil.ignore_patterns(".statefence"))
        for name, edit in (edits or {}).items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = path.read_text() if path.exists() else ""
            for old, new in [] if isinstance(edit, str) else edit:
                assert old in text, f"{name} has no {old!r}"
                text = text.replace(old, new, 1)
            path.write_text(text + edit if isinstance(edit, str) else text)
        return root

    return copy


@dataclass(frozen=True)
class Ran:
    code: int
    out: str
    """Standard output and standard error."""
    stdout: str
    report: dict | None

    @property
    def rules(self):
        return {finding["rule"] for finding in self.report["findings"]}

    def trace(self, index=0):
        return json.loads(Path(self.report["findings"][index]["trace"]).read_text())


@pytest.fixture
def cli(server, tmp_path):
    """Runs the command line in this process, on the session's server. `report=False` leaves out --json."""

    def run(*args, report=True):
        file = tmp_path / "report.json"
        file.unlink(missing_ok=True)
        arguments = [*map(str, args), *(["--json", str(file)] if report else [])]
        result = CliRunner().invoke(app, arguments, env={"STATEFENCE_POSTGRES": server.url}, catch_exceptions=False)
        assert "Traceback" not in result.output, result.output
        return Ran(
            result.exit_code, result.output, result.stdout, json.loads(file.read_text()) if file.exists() else None
        )

    return run


@pytest.fixture
def replay(cli):
    """Runs steps on a suite. A step is a dict as in a trace, an interlude, or `"spec.event row, handle"`."""

    def as_step(step):
        if not isinstance(step, str):
            return step
        if "." not in step:
            return {"let": step}
        event, _, names = step.partition(" ")
        return {"event": event, **dict(zip(("row", "handle"), filter(None, names.split(", ")), strict=False))}

    def run(root, *steps):
        (root / "trace.json").write_text(json.dumps({"format": 1, "steps": [as_step(step) for step in steps]}))
        return cli("replay", root / "trace.json")

    return run
