"""What the engine tells its reporters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from statefence.suite.coverage import Coverage
from statefence.suite.errors import Place
from statefence.suite.findings import Finding, Note, Progress, Table, Undecided
from statefence.suite.spec import Spec
from statefence.suite.waivers import Waiver

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class PhaseStarted:
    name: str


@dataclass(frozen=True)
class Waived:
    finding: Finding
    waiver: Waiver


@dataclass(frozen=True)
class PhaseEnded:
    name: str
    seconds: float
    findings: tuple[Finding, ...]
    undecided: tuple[Undecided, ...]
    steps: int = 0
    schedules: int = 0
    repeats: bool = False
    """It came upon a finding of an earlier phase again."""
    complete: bool = True
    """False where an error, an interrupt or `fail_fast` cut it short."""


@dataclass(frozen=True, kw_only=True)
class Finished:
    """The last event of every run, with all that a report needs."""

    command: str = ""
    root: Path | None = None
    seed: int | None = None
    shard: str | None = None
    """As `2/8`."""
    specs: Mapping[str, Spec] = field(default_factory=dict)
    """The lifecycles that were checked."""
    phases: tuple[PhaseEnded, ...] = ()
    waived: tuple[Waived, ...] = ()
    notes: tuple[Note, ...] = ()
    tables: tuple[Table, ...] = ()
    coverage: Coverage = field(default_factory=Coverage)
    error: str | None = None
    """Why the run could not go on."""
    error_place: Place | None = None

    @property
    def findings(self) -> list[Finding]:
        return [finding for phase in self.phases for finding in phase.findings]

    @property
    def undecided(self) -> list[Undecided]:
        return [undecided for phase in self.phases for undecided in phase.undecided]

    @property
    def verdict(self) -> Verdict:
        if self.error is not None:
            return "inconclusive"
        return "fail" if self.findings else "inconclusive" if self.undecided else "pass"

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "fail": 1, "inconclusive": 2}[self.verdict]


Event = PhaseStarted | Progress | Finding | Waived | Undecided | Note | Table | PhaseEnded | Finished
