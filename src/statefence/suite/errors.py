"""The errors that end a run with exit status 2, and the places that they point at."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

LISTED_NAMES = 12


@dataclass(frozen=True)
class Place:
    """A spot in a user's file. `file` is relative to the suite, and `key` is a dotted TOML key."""

    file: str
    line: int | None = None
    key: str = ""

    def __str__(self) -> str:
        line = f":{self.line}" if self.line else ""
        key = f" [{self.key}]" if self.key else ""
        return f"{self.file}{line}{key}"


class CannotRun(Exception):
    """Something that the user must mend. The message is shown as it is, with no traceback."""


class SuiteError(CannotRun):
    """A mistake at one place in a suite."""

    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(place, problem)
        self.place = place
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}"


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Says that `name` is no known `kind`, and offers the nearest valid name, or else lists them."""
    names = list(dict.fromkeys(valid))
    folded = {candidate.casefold(): candidate for candidate in names}
    problem = f"Unknown {kind} '{name}'."
    if nearest := get_close_matches(name.casefold(), folded, n=1, cutoff=0.5):
        return f"{problem} Did you mean '{folded[nearest[0]]}'?"
    if not names:
        return f"{problem} There is none to choose from."
    more = ", ..." if len(names) > LISTED_NAMES else ""
    return f"{problem} Choose from: {', '.join(names[:LISTED_NAMES])}{more}."
