"""Turns what checks yield into events: applies waivers, groups findings by cause, saves traces, gives the verdict."""

import re
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import count
from os.path import relpath
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from statefence.engine.events import Event, Finished, PhaseEnded, PhaseStarted, Waived
from statefence.suite.coverage import Coverage
from statefence.suite.errors import CannotRun, SuiteError
from statefence.suite.findings import Finding, Note, Result, Table, Undecided
from statefence.suite.load import Suite
from statefence.suite.spec import Spec
from statefence.suite.waivers import stale

FAILURES = ".statefence/failures"
INTERRUPTED = "The run was interrupted."


class Phase(NamedTuple):
    name: str
    results: Iterable[Result]
    deterministic: bool = False
    """Then a waiver of its family of rules that matches nothing is a finding."""


Plan = Generator[Phase | Note, None, None]
"""The phases of a run. It is closed when the run ends, so it may hold servers open in `with` blocks."""


@dataclass
class Run:
    """One run of `command`. A plan may look at `coverage` and `findings` as they grow."""

    command: str
    suite: Suite
    seed: int | None = None
    lifecycles: Collection[str] = ()
    """Empty for all."""
    fail_fast: bool = False
    shard: str | None = None
    traces: str = FAILURES
    """The folder of the suite in which traces are saved."""
    coverage: Coverage = field(default_factory=Coverage)
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._phases: list[PhaseEnded] = []
        self._waived: dict[object, Waived] = {}
        self._told: list[Note | Table] = []
        self._causes: set[object] = set()
        self._trace_names: set[str] = set()
        self._repeats = False

    @property
    def specs(self) -> dict[str, Spec]:
        return {name: spec for name, spec in self.suite.specs.items() if self.answers_for(name)}

    def answers_for(self, lifecycle: str | None) -> bool:
        return not self.lifecycles or self.suite.filed_under(lifecycle) in self.lifecycles

    def events(self, plan: Plan, closing_tables: Callable[[], Iterable[Table]] = tuple) -> Iterator[Event]:
        error: CannotRun | None = None
        try:
            with closing(plan):
                for part in plan:
                    yield from self._phase(part) if isinstance(part, Phase) else self._take(part, [])
                    if self.fail_fast and self.findings:
                        break
        except CannotRun as raised:
            error = raised
        except KeyboardInterrupt:
            error = CannotRun(INTERRUPTED)
        if error is None or str(error) == INTERRUPTED:
            for table in closing_tables():
                yield from self._take(table, [])
        yield Finished(
            command=self.command,
            root=self.suite.root,
            seed=self.seed,
            shard=self.shard,
            specs=self.specs,
            phases=tuple(self._phases),
            waived=tuple(self._waived.values()),
            notes=tuple(told for told in self._told if isinstance(told, Note)),
            tables=tuple(told for told in self._told if isinstance(told, Table)),
            coverage=self.coverage,
            # What was found before an interrupt stands.
            error=None if error is None or (self.findings and str(error) == INTERRUPTED) else str(error),
            error_place=error.place if isinstance(error, SuiteError) else None,
        )

    def _phase(self, phase: Phase) -> Iterator[Event]:
        yield PhaseStarted(phase.name)
        began, known, before = perf_counter(), len(self.findings), self.coverage
        undecided: list[Undecided] = []
        complete, self._repeats = False, False
        try:
            for result in phase.results:
                yield from self._take(result, undecided)
                if self.fail_fast and self.findings:
                    break
            else:
                for finding in self._stale_waivers(phase.name) if phase.deterministic else ():
                    yield from self._take(finding, undecided)
                complete = True
        finally:
            steps, schedules = self.coverage.steps - before.steps, self.coverage.schedules - before.schedules
            found, seconds = tuple(self.findings[known:]), perf_counter() - began
            self._phases.append(
                PhaseEnded(phase.name, seconds, found, tuple(undecided), steps, schedules, self._repeats, complete)
            )
        yield self._phases[-1]

    def _take(self, result: Result, undecided: list[Undecided]) -> Iterator[Event]:
        if isinstance(result, Coverage):
            self.coverage += result
        elif isinstance(result, Finding):
            yield from self._file(result)
        else:
            if isinstance(result, Undecided):
                undecided.append(result)
            elif isinstance(result, Note | Table):
                self._told.append(result)
            yield result

    def _file(self, finding: Finding) -> Iterator[Event]:
        if waiver := self.suite.waiver_of(finding):
            if (key := (waiver, finding.cause)) not in self._waived:
                self._waived[key] = Waived(finding, waiver)
                yield self._waived[key]
        elif ((cause := _shared_cause(finding)), finding.trace) not in self._causes:
            self._causes |= {(cause, finding.trace), (cause, None)}
            self.findings.append(self._with_trace(finding))
            yield self.findings[-1]
        else:
            self._repeats = True

    def _stale_waivers(self, family: str) -> Iterator[Finding]:
        waivers = [pair for pair in self.suite.waivers if self.answers_for(pair[0].lifecycle)]
        return stale(waivers, [waived.finding for waived in self._waived.values()], [family])

    def _with_trace(self, finding: Finding) -> Finding:
        if finding.trace_text is None:
            return replace(finding, trace=finding.trace and relpath(finding.trace))
        stem = re.sub(r"[^\w.-]+", "-", f"{finding.lifecycle}-{finding.rule.partition('/')[2]}")
        name = next(n for i in count(1) if (n := stem if i == 1 else f"{stem}-{i}") not in self._trace_names)
        self._trace_names.add(name)
        path = self.suite.root / self.traces / f"{name}.json"
        try:
            workspace(self.suite.root)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(finding.trace_text, encoding="utf-8")
        except OSError as error:
            return replace(finding, mend=f"{finding.mend} (The trace could not be saved: {error.strerror}.)")
        return replace(finding, trace=relpath(path))


def _shared_cause(finding: Finding) -> object:
    """In a race, which event is blamed for a child depends only on which of them commits last."""
    return (finding.rule, finding.place) if finding.rule == "race/open-child" else finding.cause


def workspace(root: Path) -> Path:
    """The folder in a suite for what runs leave behind. It keeps itself out of git."""
    folder = root / ".statefence"
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder
