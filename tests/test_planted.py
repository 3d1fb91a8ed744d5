"""The gate finds each bug that is planted in a copy of the reference suite."""

from collections import Counter

import pytest

from tests.planted.bugs import ROOT, hunt, planted_bugs

BUGS = planted_bugs()


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_the_gate_finds(bug, server, tmp_path):
    bug.plant(tmp_path)
    outcome = hunt(bug, tmp_path, server.url, seed=1)
    assert outcome.rules & bug.rules, f"{bug.description}\n\n{outcome.output}"


def test_every_lifecycle_has_two_bugs():
    counts = Counter(bug.lifecycle for bug in BUGS)
    assert [spec.stem for spec in sorted(ROOT.glob("specs/*.toml")) if counts[spec.stem] < 2] == []
