"""Runs `statefence tla` for fixtures that several tests share."""

import json
from dataclasses import dataclass

from typer.testing import CliRunner

from statefence.cli import app


@dataclass(frozen=True)
class Report:
    code: int
    out: str
    data: dict

    def of(self, kind, model):
        [found] = [each for each in self.data[kind] if each["lifecycle"] == model]
        return found

    def table(self, title):
        [table] = [each for each in self.data["tables"] if each["title"] == title]
        return {row[0]: dict(zip(table["header"], row, strict=True)) for row in table["rows"]}


def run_tla(suite, scratch, *options):
    file = scratch / "tla.json"
    ran = CliRunner().invoke(app, [*map(str, ["tla", "--suite", suite, "--json", file, *options])])
    assert "Traceback" not in ran.output, ran.output
    return Report(ran.exit_code, ran.output, json.loads(file.read_text()))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
