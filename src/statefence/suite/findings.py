"""What a check reports."""

from dataclasses import dataclass

from statefence.suite.errors import Place


@dataclass(frozen=True)
class Table:
    """Rows of text that a report lays out in columns."""

    rows: tuple[tuple[str, ...], ...]
    header: tuple[str, ...] = ()
    title: str = ""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One broken rule. `rule` is `family/what`; `event`, `column`, `field` and `invariant` narrow a waiver."""

    rule: str
    lifecycle: str
    message: str
    mend: str = ""
    place: Place | None = None
    event: str | None = None
    column: str | None = None
    field: str | None = None
    invariant: str | None = None
    rows: int | None = None
    """How many rows break the rule."""
    evidence: tuple[Table, ...] = ()
    """The steps, sample rows or states that show it."""
    trace: str | None = None
    """The path of the saved trace."""
    flaky: bool = False


@dataclass(frozen=True)
class Undecided:
    """Something that a check could not decide. Without findings, it makes the run inconclusive."""

    lifecycle: str
    message: str
    place: Place | None = None


@dataclass(frozen=True)
class Note:
    """A line for the reader that bears on no verdict."""

    text: str


@dataclass(frozen=True)
class Progress:
    """How far a long check has come."""

    label: str
    done: int
    total: int


Result = Finding | Undecided | Note | Table | Progress
"""What a check yields. The engine applies waivers and gives the verdict."""
