"""An `invariants/NAME.sql` file: one query that returns the rows that break a rule."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from os.path import relpath
from pathlib import Path

from statefence.suite import sql
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.files import MAX_TOML_BYTES, read_text
from statefence.suite.spec import duration

KEYS = ("description", "severity", "for", "settles", "lifecycle")
_HEADER = re.compile(r"--\s*(\w+)\s*:(?!//)\s*(.*)")


@dataclass(frozen=True, kw_only=True)
class Invariant:
    name: str
    place: Place
    query: str
    """One SELECT, with no semicolon and no comment at either end."""
    description: str
    severity: str
    delay: str
    """The header's `for`: how long the rule may be broken before it alerts."""
    settles: str | None
    """The event, as `spec.event`, that must be drained before the rule is judged."""
    lifecycle: str
    """The lifecycle that its findings are filed under."""


def read_invariant(path: Path, root: Path) -> Invariant:
    """Reads the file. `settles` and `lifecycle` are as the header gives them, until the suite resolves them."""
    text = read_text(path, root, limit=MAX_TOML_BYTES)
    place = Place(relpath(path, root))
    header = _header(text, place.file)
    try:
        query = sql.one_select(text)
    except sql.BadSql as error:
        raise SuiteError(Place(place.file, error.line), str(error)) from None
    return Invariant(
        name=path.stem,
        place=place,
        query=query,
        description=header.get("description") or f"The invariant {path.stem} returns rows.",
        severity=header.get("severity") or "warning",
        delay=header.get("for") or "0s",
        settles=header.get("settles") or None,
        lifecycle=header.get("lifecycle", ""),
    )


def _header(text: str, file: str) -> dict[str, str]:
    header: dict[str, str] = {}
    for number, line in enumerate((line.strip() for line in text.split("\n")), 1):
        if line and not line.startswith("--"):
            break
        if not (match := _HEADER.fullmatch(line)):
            continue
        key, value, place = match[1].lower(), match[2], Place(file, number)
        if key not in KEYS:
            if match[1].islower() or get_close_matches(key, KEYS, cutoff=0.8):
                raise SuiteError(place, unknown("key", key, KEYS) + " Start a plain comment with a capital letter.")
            continue
        if key in header:
            raise SuiteError(place, f"'{key}' stands twice. Keep one.")
        if key == "for":
            try:
                duration(value)
            except ValueError as error:
                raise SuiteError(place, str(error)) from None
        header[key] = value
    return header
