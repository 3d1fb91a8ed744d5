"""What a look at a live database gives."""

from collections.abc import Mapping
from dataclasses import dataclass

from statefence.live.rules import Rule
from statefence.live.view import Guess
from statefence.suite.findings import Table

SAMPLE_ROWS = 5
SAMPLE_CHARACTERS = 200


@dataclass(frozen=True)
class Count:
    rule: Rule
    rows: int
    seconds: float
    samples: Table | None = None
    guesses: tuple[Guess, ...] = ()
    identities: frozenset[str] = frozenset()
    """For a rule that holds only eventually, what tells its rows from others in a later look."""


@dataclass(frozen=True)
class Census:
    lifecycle: str
    rows: Mapping[str, int]
    """By state."""
    oldest: float | None
    """The age of the oldest open row in seconds, where the spec names a time."""


@dataclass(frozen=True)
class Blind:
    """A look that failed. `subject` is a rule, or the name of a lifecycle whose census it was."""

    subject: Rule | str
    problem: str
    seconds: float = 0


Outcome = Count | Census | Blind
