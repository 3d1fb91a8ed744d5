import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_a_lifecycle_is_printed_as_the_manual_shows_it(cli):
    ran = cli("graph", "job", "--suite", ROOT / "examples/jobs", report=False)
    assert ran.code == 0
    assert f"```mermaid\n{ran.stdout}```" in (ROOT / "docs/reports.md").read_text()


def test_without_a_name_each_lifecycle_is_a_composite_state(cli):
    out = cli("graph", "--suite", ROOT / "examples/jobs", report=False).stdout
    assert re.findall(r'state "(\w+)" as \w+ \{', out) == ["job", "step"]
    assert "l2s1 --> l2s3: withhold" in out


def test_an_unknown_name_gets_the_nearest(cli):
    ran = cli("graph", "jobs", "--suite", ROOT / "examples/jobs", report=False)
    assert (ran.code, ran.stdout) == (2, "")
    assert "Did you mean 'job'?" in ran.out


@pytest.mark.parametrize(
    "name", ['a" --> b', "<b>x</b>", "a\nclick b", "%%{init}%%", "_x_", "note", "s1", "direction LR"]
)
def test_names_stay_text(cli, write_suite, name):
    quoted = json.dumps(name)
    spec = f'states = ["ok", {quoted}]\ninitial = "ok"\n[events.{quoted}]\nfrom = "ok"\nto = {quoted}'
    out = cli("graph", "--suite", write_suite({"statefence.toml": "", "specs/a.toml": spec}), report=False).stdout
    text = r"(?:[\w /]|#\d+;|-(?!->))+"
    found = re.fullmatch(rf'stateDiagram-v2\n +state "({text})" as s2\n +\[\*\] --> ok\n +ok --> s2: \1\n', out)
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), found[1]) == name
    assert "direction LR" not in out
