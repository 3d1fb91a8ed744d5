"""The contract of a transaction-aware writer. A subclass says how to reach the writer, and what it promises."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from statefence.contracts.ledger import Broken, Item, content_of
from statefence.contracts.onlooker import Onlooker
from statefence.contracts.plans import FULL, TOUR, Ending, Plan, endings, plans
from statefence.contracts.trial import Bench, Trial

FIRST_START = datetime(2020, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class RunContext:
    """What `open_run` is given, unless the subclass's `context` turns it into something else."""

    run_id: str
    started_at: datetime
    selected_sources: Callable[[], Collection[str]]
    provenance: None = None


@settings(max_examples=25, stateful_step_count=5, deadline=None, suppress_health_check=list(HealthCheck))
class WriterContract(RuleBasedStateMachine):
    """Each step is a whole run. Each example starts from an empty destination, which `__init__` provides."""

    abort_keeps: Literal["everything", "unwritten"]
    """What an abort leaves as it was: the whole destination, or the datasets that the run has not written."""
    drops_unselected = False
    """A commit removes the datasets that were not selected."""
    single_flight = False
    """`open_run` raises while another run is open."""
    replaces_on_write = False
    """A run's first write of a dataset replaces it, so a later failure cannot bring the old items back."""
    keeps_when_empty = False
    """A dataset that succeeds with no items keeps its old ones."""

    def writer(self) -> Any:
        """A new writer. All that one example asks for share one destination."""
        raise NotImplementedError(f"{type(self).__name__} must define writer(), which returns a new writer.")

    def live(self) -> Iterable[Item]:
        """What a reader sees, as (source, key, value). It is called in a thread of its own, also during a commit."""
        raise NotImplementedError(f"{type(self).__name__} must define live(), which reads the destination.")

    def item(self, source: str, key: str, value: str) -> Any:
        return source, key, value

    def dataset(self, source: str) -> Any:
        return source

    def outcome(self, name: str) -> Any:
        """What `flush` is given for "success" and for "failed"."""
        return name

    def context(self, context: RunContext) -> Any:
        return context

    def lapse_lock(self) -> None:
        """Define it for a lock that can be stolen: it makes the open run's lease lapse."""

    def leftovers(self) -> Iterable[object]:
        """What no ended run may leave behind, such as temporary files."""
        return ()

    @initialize(untoured=st.sampled_from(range(8)))
    def fill(self, untoured: int) -> None:
        """Gives every dataset items to lose. Hypothesis tries the simplest example first: that one takes the tour."""
        if getattr(self, "abort_keeps", None) not in ("everything", "unwritten"):
            raise TypeError(f'{type(self).__name__} must set abort_keeps to "everything" or "unwritten".')
        self._bench = Bench(Onlooker(lambda: content_of(self.live())), asyncio.Runner())
        self._writers = self.writer(), self.writer()
        self._runs = 0
        if self._bench.onlooker.sightings()[-1]:
            raise TypeError(f"The destination must start empty. Empty it in {type(self).__name__}.__init__.")
        self.run(FULL, "commit")
        if not untoured:
            for plan, ending in TOUR:
                self.run(plan, ending)
            if self._can_be_stolen():
                self.steal(TOUR[2][0], FULL, "commit")

    @rule(plan=plans, ending=endings)
    def run(self, plan: Plan, ending: Ending) -> None:
        with self._telling():
            trial = self._open(self._writers[0])
            trial.load(plan)
            self._check_held()
            trial.end(ending)
            trial.end_again()
            self._check_freed()

    @precondition(lambda self: self._can_be_stolen())
    @rule(robbed=plans, thief=plans, ending=endings)
    def steal(self, robbed: Plan, thief: Plan, ending: Ending) -> None:
        with self._telling():
            old = self._open(self._writers[0])
            old.load(robbed)
            self.lapse_lock()
            self._bench.story.append("the lock lapses")
            new = self._open(self._writers[1])
            old.check_uncommitted()
            new.load(thief)
            old.wake()
            self._check_held()
            new.end(ending)
            old.wake()
            self._check_freed()

    def teardown(self) -> None:
        if bench := getattr(self, "_bench", None):
            bench.onlooker.close()
            bench.runner.close()

    def _can_be_stolen(self) -> bool:
        return type(self).lapse_lock is not WriterContract.lapse_lock

    def _trial(self) -> tuple[Trial, Any]:
        self._runs += 1
        trial = Trial(f"run{self._runs}", self, self._bench)
        started_at = FIRST_START + timedelta(hours=self._runs)
        return trial, self.context(RunContext(trial.name, started_at, trial.selected_sources))

    def _open(self, writer: object) -> Trial:
        trial, context = self._trial()
        trial.open(writer, context)
        return trial

    def _check_held(self) -> None:
        if self.single_flight:
            trial, context = self._trial()
            if trial.try_open(self.writer(), context):
                raise Broken("A second run was opened while the first held the lock.")

    def _check_freed(self) -> None:
        if left := list(self.leftovers()):
            raise Broken(f"The run has ended, but left behind {left}.")
        if self.single_flight:
            trial, context = self._trial()
            if not trial.try_open(self._writers[1], context):
                raise Broken("The run has ended, but its lock was not freed.")
            trial.end("abort")

    @contextmanager
    def _telling(self) -> Iterator[None]:
        """Adds to a failure the calls that led to it."""
        self._bench.story.clear()
        try:
            yield
        except Broken as broken:
            story = self._bench.story
            headline = " The last call was ".join([str(broken), *story[-1:]])
            raise Broken("\n  ".join([f"{headline}\nThe calls of this step:", *story])) from broken.__cause__
