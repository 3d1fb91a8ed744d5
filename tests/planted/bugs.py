"""The planted bugs: each is a patch to the reference system, under a header that says which rule must find it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

ROOT = Path(__file__).parents[2]
SUITE = ("specs", "models", "stateful", "invariants")


@dataclass(frozen=True)
class Bug:
    patch: Path
    description: str
    lifecycle: str
    phase: str
    rules: frozenset[str]
    """Any one of them finds the bug."""

    @property
    def name(self):
        return self.patch.stem

    def plant(self, folder):
        """Makes `folder` a copy of the reference suite that has this bug."""
        for part in SUITE:
            shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", folder)
        # Inside another repository, git would skip the patch's paths and still report success.
        outside = {**os.environ, "GIT_CEILING_DIRECTORIES": str(folder.parent)}
        subprocess.run(["git", "apply", "--include=models/*", self.patch], cwd=folder, env=outside, check=True)


@dataclass(frozen=True)
class Outcome:
    rules: frozenset[str]
    output: str
    by_chance: bool
    """False where it was found in a phase that the seed does not affect."""
    traces: tuple[str, ...]


def planted_bugs():
    return [_read(patch) for patch in sorted(Path(__file__).parent.glob("*.patch"))]


def run(command, folder, postgres, *options):
    """Runs statefence in a process of its own, since this one may have imported the unpatched models."""
    report = folder / "report.json"
    ran = subprocess.run(
        [Path(sys.executable).with_name("statefence"), command, "--json", report, *options],
        cwd=folder,
        env={**os.environ, "STATEFENCE_POSTGRES": postgres},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    findings = json.loads(report.read_text())["findings"] if ran.returncode == 1 and report.exists() else []
    by_chance = all(finding["phase"] in ("walk", "race") for finding in findings)
    traces = tuple(finding["trace"] for finding in findings if finding.get("trace"))
    return Outcome(frozenset(finding["rule"] for finding in findings), ran.stdout, by_chance, traces)


def hunt(bug, folder, postgres, seed):
    """Runs the part of the default gate that should find `bug`."""
    phases = "table,walk" if bug.phase == "walk" else bug.phase
    return run(
        "check", folder, postgres, "--lifecycle", bug.lifecycle, "--only", phases, "--fail-fast", f"--seed={seed}"
    )


def _read(patch):
    header = HeaderParser().parsestr(patch.read_text(encoding="utf-8"))
    if missing := [key for key in ("Bug", "Lifecycle", "Phase", "Rule") if not header[key]]:
        raise ValueError(f"{patch.name} has no '{missing[0]}:' line in its header.")
    return Bug(patch, header["Bug"], header["Lifecycle"], header["Phase"], frozenset(header["Rule"].split()))
