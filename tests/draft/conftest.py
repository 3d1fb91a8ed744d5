import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Drafted:
    root: Path
    init: object
    check: object

    @property
    def specs(self):
        return {path.stem: tomllib.loads(path.read_text()) for path in self.root.glob("specs/*.toml")}

    @property
    def alarms(self):
        return {rule for rule in self.check.rules if not rule.startswith("draft/")}

    @property
    def text(self):
        return self.init.out + "".join(path.read_text() for path in self.root.rglob("*") if path.is_file())


@pytest.fixture
def draft(cli, tmp_path):
    """Runs `init` with the given options and then `check`, which must say what is left to do."""

    def run(*options):
        root = tmp_path / "draft"
        init = cli("init", "--suite", root, *options)
        assert init.code == 0, init.out
        check = cli("check", "--suite", root)
        assert check.code == 1 and not check.report["undecided"], check.out
        assert any(rule.startswith("draft/") for rule in check.rules)
        return Drafted(root, init, check)

    return run


@pytest.fixture
def from_schema(draft, tmp_path):
    def run(schema):
        (tmp_path / "schema.sql").write_text(schema)
        return draft("--schema", tmp_path / "schema.sql")

    return run
