"""What a check reports."""

from dataclasses import dataclass

from statefence.suite.coverage import Coverage
from statefence.suite.errors import Place


@dataclass(frozen=True)
class Table:
    """Rows of text that a report lays out in columns."""

    rows: tuple[tuple[str, ...], ...]
    header: tuple[str, ...] = ()
    title: str = ""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One broken rule. `rule` is `family/what`; the keys from `event` to `error` narrow a waiver."""

    rule: str
    lifecycle: str
    message: str
    mend: str = ""
    place: Place | None = None
    event: str | None = None
    column: str | None = None
    field: str | None = None
    invariant: str | None = None
    state: str | None = None
    """The state in which the event found its row."""
    error: str | None = None
    """The SQLSTATE, exception class or HTTP status with which it failed."""
    rows: int | None = None
    """How many rows break the rule."""
    evidence: tuple[Table, ...] = ()
    """The steps, sample rows or states that show it."""
    trace: str | None = None
    """The path of the saved trace."""
    trace_text: str | None = None
    """The trace itself, which the engine saves."""
    flaky: bool = False
    statement: str = ""
    """SQL that mends it. Reports have it only within `mend`."""

    @property
    def cause(self) -> tuple[str | None, ...]:
        """Findings of a walk or a race that share this are one fault, however the steps came about."""
        family, _, what = self.rule.partition("/")
        if family not in ("walk", "race"):
            return self.rule, self.lifecycle, self.event, self.column, self.field, self.invariant, self.message
        event = None if self.invariant else self.event
        return what, self.lifecycle, event, self.column, self.field, self.invariant, self.error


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


Result = Finding | Undecided | Note | Table | Progress | Coverage
"""What a check yields. The engine applies waivers and gives the verdict."""
