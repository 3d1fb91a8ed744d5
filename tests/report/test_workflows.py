import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from statefence.cli import app

WORKFLOWS = sorted((Path(__file__).parents[2] / "examples/workflows").glob("*.yml"))


@pytest.mark.skipif(not shutil.which("actionlint") and not os.environ.get("CI"), reason="needs actionlint")
def test_actionlint_accepts_the_workflows():
    assert [path.stem for path in WORKFLOWS] == ["gate", "nightly", "preflight"]
    ran = subprocess.run(["actionlint", *WORKFLOWS], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_the_workflows_use_commands_and_options_that_exist():
    lines = [shlex.split(line) for path in WORKFLOWS for line in re.findall(r"run: statefence (.*)", path.read_text())]
    assert [name for name, *_ in lines] == ["check", "walk", "merge", "tla", "preflight"]
    for name, *arguments in lines:
        get_command(app).commands[name].make_context(name, arguments)
