import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
INSTALLED = (".packages", "node_modules")


def installed(name, version):
    """The folder in which the README's command for `version` has run. It is kept between test runs."""
    lines = (EXAMPLES / name / "README.md").read_text().splitlines()
    [command] = [line for line in lines if line.startswith(("pip install", "npm install")) and version in line]
    cache = platformdirs.user_cache_path("statefence") / "examples"
    folder = cache / hashlib.sha256(f"{command} {sys.version}".encode()).hexdigest()[:16]
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            unfinished = Path(scratch, "install")
            unfinished.mkdir()
            python = [sys.executable, "-m"] if command.startswith("pip") else []
            subprocess.run([*python, *shlex.split(command)], cwd=unfinished, check=True)
            unfinished.rename(folder)
    return folder


@pytest.fixture
def check_example(server, tmp_path):
    """Checks a copy of an example on one version of its system, in a process of its own, and returns the report."""

    def check(name, version, *options, steps=200, schedules=60):
        root = tmp_path / f"{name}-{version}"
        shutil.copytree(EXAMPLES / name, root, ignore=shutil.ignore_patterns(".statefence", *INSTALLED))
        for folder in installed(name, version).iterdir():
            (root / folder.name).symlink_to(folder)
        with (root / "statefence.toml").open("a") as settings:
            settings.write(f"\n[budget]\nsteps = {steps}\nschedules = {schedules}\n")
        ran = subprocess.run(
            [sys.executable, "-m", "statefence", "check", "--seed", "1", "--json", "report.json", *options],
            cwd=root,
            env=os.environ | {"STATEFENCE_POSTGRES": server.url, "PYTHONPATH": ".packages"},
            capture_output=True,
            text=True,
        )
        print(ran.stdout)
        assert not ran.stderr
        report = json.loads((root / "report.json").read_text())
        assert ran.returncode == (1 if report["findings"] else 0)
        return report

    return check
