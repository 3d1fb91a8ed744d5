"""Reads a suite's `schema` files, and refuses those that are not safe to run."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import normpath, relpath
from pathlib import Path

from statefence.postgres.commands import Command, split_commands
from statefence.postgres.reach import ROLES, Reaches
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.files import read_text
from statefence.suite.load import Suite
from statefence.suite.settings import PROVIDERS

MAX_SCRIPT_BYTES = 128 << 20

_IDLE_PSQL = re.compile(r"\\(restrict|unrestrict|echo|qecho|warn|set|unset|pset|timing|encoding)\b[^\\`]*$")
_CONNECT = re.compile(r"\\(c|connect)\b")
_DOWN_FILE = re.compile(r"(^|[._])down\.sql$")


@dataclass(frozen=True)
class Script:
    file: str
    statements: tuple[Command, ...]
    is_dump: bool
    role_line: int | None
    """Where its first statement on roles stands."""

    def refuse_roles(self) -> None:
        if self.role_line:
            raise SuiteError(Place(self.file, self.role_line), ROLES.problem)


def read_scripts(suite: Suite) -> tuple[Script, ...]:
    """The schema files in the order that they run. It needs no server."""
    reaches = Reaches()
    scripts = tuple(_read(path, suite.root, reaches) for path in dict.fromkeys(_paths(suite)))
    if suite.settings.postgres not in PROVIDERS:
        for script in scripts:
            script.refuse_roles()
    return scripts


def _paths(suite: Suite) -> Iterator[Path]:
    for pattern in suite.settings.schema_:
        if (suite.root / pattern).is_file():
            names = [pattern]
        else:
            wanted = f"{glob.escape(pattern)}/*.sql" if (suite.root / pattern).is_dir() else pattern
            names = [name for name in _matches(wanted, suite.root) if "down" in pattern or not _DOWN_FILE.search(name)]
        if not names:
            raise SuiteError(suite.place("schema"), unknown("schema file", pattern, _near(pattern, suite.root)))
        yield from (Path(normpath(suite.root / name)) for name in sorted(names, key=_natural))


def _matches(pattern: str, root: Path) -> list[str]:
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (Path.glob refuses absolute patterns)
    return [name for name in names if (root / name).is_file()]


def _near(pattern: str, root: Path) -> list[str]:
    """What `pattern` could have meant: SQL files, or their folders' globs, near it or near the top of the suite."""
    places = (str(Path(pattern).parent / "*"), "*.sql", "*/*.sql", "*/*/*.sql")
    files = sorted(name for place in places for name in _matches(place, root) if name.endswith("sql"))
    return [str(Path(name).with_name(f"*{Path(name).suffix}")) for name in files] if "*" in pattern else files


def _natural(name: str) -> list[str | int]:
    """Orders 2 before 10, and version 1 before 1.1 or 1_1."""
    parts = re.split(r"([0-9]+)", re.sub(r"(?<=[0-9])[._](?=[0-9]+[._])", "~", name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _read(path: Path, root: Path, reaches: Reaches) -> Script:
    file, text = relpath(path, root), read_text(path, root, limit=MAX_SCRIPT_BYTES)
    statements: list[Command] = []
    role_line = None
    for command in split_commands(text):
        place = Place(file, command.line)
        if command.text.startswith("\\"):
            _check_psql(command.text, place)
            continue
        found = reaches.of(command.text)
        if problems := [reach.problem for reach in found - {ROLES}]:
            raise SuiteError(place, min(problems))
        role_line = role_line or (command.line if found else None)
        statements.append(command)
    return Script(file, tuple(statements), "-- PostgreSQL database dump" in text[:1000], role_line)


def _check_psql(line: str, place: Place) -> None:
    if _CONNECT.match(line):
        raise SuiteError(place, r"A schema file may not \connect to a database. Remove it, or dump without --create.")
    if not _IDLE_PSQL.match(line):
        problem = f"Only psql can run {line.split()[0]}. List each file under schema, or run psql from migrate."
        raise SuiteError(place, problem)
