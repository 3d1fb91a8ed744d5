"""The suites that the walk is timed on, built from the examples."""

import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
JOBS = HERE.parent / "examples/jobs"
SCHEMA = 'schema = ["models/*.sql"]\n'
CALLS = """
import psycopg

def make(statements):
    def event(conn, **values):
        with conn.transaction():
            cursors = []
            for statement in statements:
                cursors.append(conn.execute(statement, values, prepare=True))
                if len(cursors) == 1 and not cursors[0].rowcount:
                    return False
        names = [column.name for column in cursors[0].description or ()]
        return [dict(zip(names, row)) for row in cursors[0]] if names else True
    return event
"""


def jobs(folder):
    """The jobs example."""
    shutil.copytree(JOBS, folder, ignore=shutil.ignore_patterns(".statefence"))
    (folder / "statefence.toml").write_text(SCHEMA)
    return folder


def three(folder):
    """Jobs, their steps, and a pool of permits: three lifecycles and two invariants."""
    shutil.copytree(HERE / "permits", jobs(folder), dirs_exist_ok=True)
    return folder


def fifty(folder):
    """50 lifecycles: 25 copies of the jobs example."""
    for number in range(25):
        for path in (path for path in JOBS.glob("[!.]*/*") if path.is_file()):
            target = folder / path.parent.name / f"{path.stem}{number}{path.suffix}"
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(re.sub(r"\b(job|step|\w+_ended_job|job_one\w+)\b", rf"\g<1>{number}", path.read_text()))
    (folder / "statefence.toml").write_text(SCHEMA)
    return folder


def called(folder):
    """The jobs example, through Python functions."""
    from statefence.suite.load import load_suite

    code = CALLS
    for name, spec in load_suite(jobs(folder)).specs.items():
        text = (folder / f"specs/{name}.toml").read_text()
        for short, event in (item for item in spec.events.items() if item[1].sql):
            code += f"{short} = make({[pyformat(statement) for statement in event.sql]!r})\n"
            driver = r'sql = (\[\n.*?\n\]|""".*?"""|"[^\n]*")'
            text = re.sub(driver, f'call = "calls:{short}"', text, count=1, flags=re.DOTALL)
        (folder / f"specs/{name}.toml").write_text(text)
    (folder / "calls.py").write_text(code)
    return folder


def served(folder):
    """The Node service, over HTTP."""
    shutil.copytree(HERE.parent / "examples/node-service", folder, ignore=shutil.ignore_patterns(".statefence"))
    install = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(install, cwd=folder, check=True, capture_output=True)
    (folder / "statefence.toml").write_text((folder / "statefence.toml").read_text().partition("[budget]")[0])
    return folder


def pyformat(statement):
    return re.sub(r":(\w+)", r"%(\1)s", statement)


def plant(folder, file, old, new):
    text = (folder / file).read_text()
    assert old in text, old
    (folder / file).write_text(text.replace(old, new, 1))
    return folder
