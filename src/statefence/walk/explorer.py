"""What all exploration shares: it runs steps, keeps count of what they reached, and follows up what they broke."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from time import monotonic, perf_counter

from statefence.steps.attempt import Attempt, Record
from statefence.steps.executor import Executor
from statefence.steps.play import run_step, start_playing
from statefence.steps.step import Send, Step, Unrunnable
from statefence.steps.world import Row
from statefence.suite.coverage import Coverage
from statefence.suite.findings import Finding, Result
from statefence.walk.cast import Cast
from statefence.walk.corpus import Corpus, Feature, literals, situation
from statefence.walk.failures import investigate

Causes = dict[tuple[str | None, ...], Finding]


class Explorer:
    """`known` has the faults that have been investigated already, and gains those that this one finds."""

    def __init__(self, executor: Executor, focus: Collection[str], known: Causes, corpus: Corpus | None = None) -> None:
        self.executor, self.world = executor, executor.world
        self.cast = Cast(executor.system, focus)
        self.corpus = Corpus(dict(corpus.ways) if corpus else {})
        self.history: list[Record] = []
        """The walk that is under way."""
        self.states: set[tuple[str, str]] = set()
        self.edges: set[tuple[str, str, str, str]] = set()
        self.applied: set[tuple[str, str]] = set()
        self.steps = self.schedules = 0
        self.hung = False
        self.discoveries: list[Row] = []
        """Rows that the last event to change anything left as none had been before."""
        self._answers: set[tuple[str, str, str, str]] = set()
        self.unfinished: set[tuple[str, str]] = set()
        self._known, self._reported = known, set[object]()
        self._findings: list[Finding] = []
        self.effective: list[Step] = []
        """Its steps, without those that came to nothing."""
        self.made: dict[Row, Feature] = {}
        """The arguments that each row was created with."""
        self._clock, self._counted = perf_counter(), (0, 0)
        executor.reset(thorough=True)
        executor.hears_answers = True
        for lifecycle, rows in self.world.in_play.items():
            self.states |= {(lifecycle.name, row.state) for row in rows}
            for row in rows if lifecycle.name in focus else ():
                self.corpus.offer(situation(row), (), row)
        start = executor.start()
        self._findings += start.waived
        for finding in start.findings:
            self.report(finding)

    def begin(self, steps: Iterable[Step] = ()) -> bool:
        """Starts a walk with `steps`. Says whether they all ran and broke nothing."""
        self.executor.reset()
        self.history, self.effective, self.made = [], [], {}
        try:
            return all(not self.do(step).findings for step in steps)
        except Unrunnable:
            return False

    @property
    def broken(self) -> bool:
        """Whether this walk has broken a rule, and so is over."""
        return bool(self.history and self.history[-1].findings)

    @property
    def must_report(self) -> bool:
        """Whether it has a finding that `results` has not given yet, or is out of time."""
        return bool(self._findings) or monotonic() > self.executor.deadline

    def take(self, step: Step) -> bool:
        """Says whether the walk can go on."""
        if self.hung or self.broken:
            return False
        try:
            return not self.do(step).findings
        except Unrunnable:
            return False

    def do(self, step: Step, *, learn: bool = True) -> Record:
        """With `learn`, the corpus gains the way here, if it is new or shorter."""
        self.note(record := run_step(self.executor, step))
        if record.findings:
            self._investigate(self.history)
        elif learn:
            self._learn(record)
        return record

    def note(self, record: Record) -> None:
        self.history.append(record)
        for entry in record.entries:
            if isinstance(entry, Attempt):
                self._count(entry)
            elif entry:
                self.schedules += 1
                for attempt in entry.attempts:
                    self._count(attempt)
        for finding in record.waived:
            # A waiver may cover the same fault in one event and not in another.
            if (key := (finding.rule, finding.event, finding.state, *finding.cause)) not in self._reported:
                self._reported.add(key)
                self._findings.append(finding)
        if record.answers or record.unfinished:
            self._answers.update(record.answers)
            self.unfinished |= {(row.lifecycle.name, row.state) for row in record.unfinished}

    def report(self, finding: Finding) -> None:
        if finding.cause not in self._reported:
            self._reported.add(finding.cause)
            self._findings.append(finding)

    def beside(self, executor: Executor) -> "Explorer":
        """One that explores the same things on another database, and learns into the same corpus."""
        other = Explorer(executor, self.cast.focus, self._known)
        other._findings, other._reported = [], self._reported
        other.corpus, executor.hears_answers = self.corpus, self.executor.hears_answers
        return other

    def take_over(self, other: "Explorer") -> None:
        """Makes its own what `other` has done since the last call."""
        self.steps, other.steps = self.steps + other.steps, 0
        self.hung |= other.hung
        self.states |= other.states
        self.edges |= other.edges
        self.applied |= other.applied
        self.unfinished |= other.unfinished
        self._findings, other._findings = self._findings + other._findings, []

    def results(self, phase: str = "", stop: str = "") -> Iterator[Result]:
        """What is new since the last call."""
        seconds = perf_counter() - self._clock
        findings, self._findings = self._findings, []
        # The cost goes first, so that it counts even where the run stops at a finding.
        yield Coverage(
            steps=self.steps - self._counted[0], schedules=self.schedules - self._counted[1], seconds=seconds
        )
        yield from findings
        yield Coverage(
            states=frozenset(self.states),
            edges=frozenset(self.edges),
            applied=frozenset(self.applied),
            answers=frozenset(self._answers),
            unfinished=frozenset(self.unfinished),
            stops=frozenset((name, phase, "an event hung" if self.hung else stop) for name in self.cast.focus if stop),
        )
        self._clock, self._counted = perf_counter(), (self.steps, self.schedules)

    def _count(self, attempt: Attempt) -> None:
        self.steps += 1
        action = attempt.action
        for move in attempt.effect.moves.values():
            name, event = move.row.lifecycle.name, action.short if move in attempt.own else ""
            self.states.add((name, move.after))
            for old, new in move.edges:
                self.edges.add((name, event, old, new))
        if attempt.applied:
            self.applied.add((action.spec.name, action.short))
            # A self-edge leaves no change of state in the log.
            if (state := attempt.situation.state) in action.targets and state and not attempt.own:
                self.edges.add((action.spec.name, action.short, state, state))
            for move in attempt.own:
                if move.before and move.after in action.targets:
                    self.edges.add((action.spec.name, action.short, move.before, move.after))

    def _learn(self, record: Record) -> None:
        step, entry = record.step, record.entries[0] if record.entries else None
        if isinstance(step, Send) and isinstance(entry, Attempt):
            if entry.changed or entry.applied:
                for move in entry.own:
                    if move.before is None:
                        self.made[move.row] = literals(step)
                self.effective.append(step)
                self.discoveries = self.corpus.note(entry, self.effective, self.world, self.cast.focus, self.made)
        else:
            self.effective.append(step)

    def _investigate(self, history: list[Record]) -> None:
        cause = history[-1].findings[0].cause
        self.hung |= cause[0] == "hang"
        if cause not in self._known:
            began = perf_counter()
            self._known[cause] = investigate(self.executor, partial(start_playing, self.executor), history)
            self._clock += perf_counter() - began
        self.report(self._known[cause])
