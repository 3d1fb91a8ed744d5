"""Follows each guide as a reader would.

A block whose first line is a comment with a path is that file, a diff is an edit, and a console block has commands and
lines that they must print.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["tutorial.md", "how-to/django.md", "how-to/sqlalchemy.md"])
def test_a_guide_does_what_it_says(page, server, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "STATEFENCE_POSTGRES": server.url, "GITHUB_ACTIONS": ""}
    statuses = []
    for language, text in BLOCK.findall((DOCS / page).read_text()):
        if language == "console":
            statuses += [run(session, tmp_path, environment) for session in re.split(r"(?m)^\$ ", text)[1:]]
        elif language == "diff":
            edit(text, tmp_path)
        else:
            file = tmp_path / re.match(r"(?:#|--) (\S+)\n", text)[1]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    assert 1 in statuses
    assert statuses[-1] == 0


def run(session, folder, environment):
    command, *shown = session.splitlines()
    ran = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    shows_findings = any(re.match(r"\w+/[\w-]+  ", line) for line in shown)
    assert ran.returncode == int(shows_findings), ran.stdout + ran.stderr
    printed = iter(line.split() for line in ran.stdout.splitlines())
    for line in filter(None, shown):
        assert line.split() in printed, f"{line!r} is missing, or out of order, in:\n{ran.stdout}"
    return ran.returncode


def edit(diff, folder):
    header, *lines = diff.splitlines(keepends=True)
    file = folder / header.removeprefix("--- ").strip()
    old, new = ("".join(line[1:] for line in lines if line[0] in f" {sign}") for sign in "-+")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
