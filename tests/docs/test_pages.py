"""The docs keep up with the product."""

import re
from pathlib import Path

import pytest

from statefence.cli import app
from statefence.suite.event import Event
from statefence.suite.settings import Settings
from statefence.suite.spec import Spec
from tests.planted.bugs import planted_bugs

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_every_rule_has_an_entry():
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    families = "graph|source|schema|draft|walk|race|tla|live|release|mutate|waiver"
    rules = set(re.findall(rf'rule="((?:{families})/[a-z-]+)"', source))
    rules |= {f"walk/{what}" for what in re.findall(r'finding\(attempt, "([a-z-]+)"', source)}
    rules |= {rule for bug in planted_bugs() for rule in bug.rules}
    documented = "".join(path.read_text() for path in ROOT.glob("docs/rules/*.md"))
    assert len(rules) > 30
    assert sorted(rule for rule in rules if rule not in documented) == []


@pytest.mark.parametrize("model", [Settings, Spec, Event])
def test_every_key_is_in_the_reference(model):
    page = (ROOT / "docs/suite.md").read_text()
    keys = [field.alias or name for name, field in model.model_fields.items()]
    assert [key for key in keys if not re.search(rf"`\[*{key}\b", page)] == []


def test_every_command_is_in_the_reference_and_the_readme():
    names = [command.name or command.callback.__name__.replace("_", "-") for command in app.registered_commands]
    for page in ("docs/commands.md", "README.md"):
        assert [name for name in names if f"`{name}" not in (ROOT / page).read_text()] == []


def test_every_planted_bug_stands_beside_its_rule():
    page = (ROOT / "docs/reference-suite.md").read_text()
    assert [bug.name for bug in planted_bugs() if f"{bug.name.removeprefix('writer_run_')}`" not in page] == []


def test_ci_runs_the_readmes_commands():
    set_up, test = re.findall(r"```sh\n(.*)\n```", (ROOT / "README.md").read_text())[:2]
    script = [re.sub(r"^(\w+=\w+ )+", "", line) for line in (ROOT / ".ci/run").read_text().splitlines()]
    assert [command for command in (*set_up.split(" && "), test) if command not in script] == []
