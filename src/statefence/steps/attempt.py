"""What is known about one event that was sent, and about the steps that it was part of."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from statefence.steps.action import Action
from statefence.steps.drivers.outcome import Outcome
from statefence.steps.drivers.parameters import Parameters
from statefence.steps.effect import Effect, Move
from statefence.steps.lifecycle import Key
from statefence.steps.step import Fault, Ref, Send, Step
from statefence.steps.world import Handle, Row
from statefence.suite.findings import Finding

When = bool | Collection[Key]
"""Whether an event's `when` holds; for one that picks, the keys of the rows on which it does."""


class Situation(NamedTuple):
    """What an event found when its turn came."""

    state: str | None
    """Of the row that it names."""
    when: When
    stale: bool
    """Its handle had been superseded."""
    repeat: bool
    """It is idempotent, and the same request has already had its effect."""


@dataclass(eq=False, slots=True)
class Attempt:
    send: Send
    action: Action
    row: Row | None
    handle: Handle | None
    parameters: Parameters
    situation: Situation = Situation(None, True, False, False)  # noqa: RUF009
    outcome: Outcome = Outcome("fault")  # noqa: RUF009
    effect: Effect = field(default_factory=Effect)
    wrote: Collection[int] = ()
    """The tables, journals aside, that it changed."""
    own: list[Move] = field(default_factory=list)
    """What it did to the rows that it named, picked or created."""
    returned: list[tuple[Row, Any]] = field(default_factory=list)
    """The rows that it granted a handle on, each with what it returned for it."""
    granted: list[Handle] = field(default_factory=list)
    superseded: list[Handle] = field(default_factory=list)
    applied: bool = False
    reuses_fresh: bool = False
    """It is a replay: its fresh values have been sent before."""
    doubled: Collection[int] = ()
    """The tables into which a fault has made it insert a row twice."""
    lost: Mapping[Row, str] = field(default_factory=dict)
    """Rows that it had moved part of the way and then gave up, each with where an overlapping event took it."""
    resolved: bool = True
    """False while it waits for an overlapping event to make a row that it names."""

    @property
    def changed(self) -> bool:
        return bool(self.wrote or self.granted or self.superseded)

    def allowed(self, situation: Situation) -> bool:
        """Whether `from`, `when` and the handle let an event that names its row apply."""
        return situation.state in self.action.sources and situation.when is True and not situation.stale


@dataclass(frozen=True)
class Race:
    """How an overlap went."""

    attempts: list[Attempt]
    fault: Fault | None
    choices: list[tuple[int, tuple[int, ...]]] = field(default_factory=list)
    """At each turn, the actor that went and those that could have."""
    lines: list[tuple[int, str]] = field(default_factory=list)
    """What each actor did, in order."""
    statements: list[list[str]] = field(default_factory=list)
    """Per actor, the kind of each statement that was scheduled."""
    blocked: set[int] = field(default_factory=set)
    """The turns at which the actor had to wait."""
    stalled: set[int] = field(default_factory=set)
    """The actors that had to wait inside their own process."""

    @property
    def interleaved(self) -> bool:
        return len(list(groupby(chosen for chosen, _ in self.choices))) > len(self.attempts)


class Answer(NamedTuple):
    """What a crash, a replay or a retry did."""

    lifecycle: str
    state: str
    """The row's, when the event was sent."""
    question: str
    answer: str


Entry = Attempt | Race | None
"""An event, an overlap, or time passing."""


@dataclass(eq=False, slots=True)
class Record:
    """One step, with all that it took."""

    step: Step
    entries: list[Entry] = field(default_factory=list)
    born: list[Ref] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Those that no waiver covers, the most telling first."""
    waived: list[Finding] = field(default_factory=list)
    answers: Sequence[Answer] = ()
    unfinished: list[Row] = field(default_factory=list)
    """Rows that were still moving when recovery had spent its budget."""
    premature: bool = False
    """Its events could not overlap, but would now, since the application has been given more processes."""

    @property
    def attempts(self) -> list[Attempt]:
        found = []
        for entry in self.entries:
            if isinstance(entry, Attempt):
                found.append(entry)
            elif entry:
                found += entry.attempts
        return found
