"""One machine's share of the nightly run: keeps its workers busy until the time is up, and replaces those that die."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from multiprocessing.connection import wait

from statefence.engine.memory import Walks
from statefence.engine.session import Overtime, ServerLost, Survey, Unit
from statefence.engine.setup import Setup
from statefence.engine.workers import Briefing, Done, Worker, WorkerCrashed, WorkerLost
from statefence.postgres.cleanup import uninterrupted
from statefence.postgres.database import Database
from statefence.suite.coverage import Coverage
from statefence.suite.errors import CannotRun
from statefence.suite.findings import Finding, Note, Progress, Result, Undecided
from statefence.walk import draws
from statefence.walk.lanes import spare_databases

WORKER_SECONDS = 120
"""A worker and its database are then replaced, so that neither users' code nor the catalog can grow all night."""
LONGEST_UNIT, SHORTEST_UNIT = 30.0, 0.5
GRACE = 15.0
"""How long past the deadline a worker may take to finish its walk, or the shrinking of a failure."""
LOSSES_IN_A_ROW = 5


@dataclass
class Roster:
    """What there is to do, and what has been learned. It travels to and from other machines."""

    work: list[tuple[str, str]]
    """Phases and lifecycles, which are gone through in rounds."""
    seed: int
    unit_seconds: float
    position: int = 0
    memory: dict[str, Walks] = field(default_factory=dict)
    surveys: dict[str, Survey] = field(default_factory=dict)
    known: dict[object, Finding] = field(default_factory=dict)

    def next_unit(self, deadline: float) -> Unit:
        number, at = divmod(self.position, len(self.work))
        phase, lifecycle = self.work[at]
        self.position += 1
        memory = self.memory.get(lifecycle, ()) if number == 0 else ()
        overtime = Overtime(number, self.unit_seconds, deadline, memory, tuple(self.known.values()))
        return Unit(phase, lifecycle, draws.derive(self.seed, number), overtime=overtime)

    def learn(self, lifecycle: str, survey: Survey) -> None:
        known = self.surveys.get(lifecycle)
        self.surveys[lifecycle] = Survey(known.corpus.joined(survey.corpus) if known else survey.corpus, ())


@dataclass(eq=False)
class _Post:
    worker: Worker
    briefing: Briefing
    since: float
    unit: Unit | None = None


class Shift:
    def __init__(self, setup: Setup, roster: Roster, workers: int) -> None:
        self._setup, self._roster, self._size = setup, roster, workers
        self._posts: list[_Post] = []
        self._losses = 0
        self._connections = setup.server.free_connections() // workers

    def results(self, seconds: float) -> Generator[Result, None, None]:
        deadline = time.monotonic() + seconds
        try:
            while time.monotonic() < deadline + GRACE:
                if time.monotonic() < deadline:
                    self._deal(deadline)
                if not (busy := [post for post in self._posts if post.unit]):
                    break
                ready = wait([post.worker.pipe for post in busy], timeout=1)
                for post in (post for post in busy if post.worker.pipe in ready):
                    yield from self._hear(post)
                yield Progress("", min(round(seconds + time.monotonic() - deadline), round(seconds)), round(seconds))
            for unit in filter(None, (post.unit for post in self._posts)):
                yield Note(f"The {unit.phase} of {unit.lifecycle} was cut off, and its last steps are not counted.")
        finally:
            with uninterrupted():
                for post in self._posts:
                    post.worker.close()

    def _deal(self, deadline: float) -> None:
        setup, phases = self._setup, {phase for phase, _ in self._roster.work}
        further = spare_databases(setup.suite, self._connections) if "walk" in phases else 0
        while len(self._posts) < self._size:
            spares = tuple(setup.copy() for _ in range(further))
            briefing = Briefing(setup.suite.root, setup.copy(), "race" in phases, spares=spares)
            with uninterrupted():
                self._posts.append(_Post(Worker(briefing), briefing, time.monotonic()))
        for post in self._posts:
            if post.unit is None:
                post.unit = self._roster.next_unit(deadline)
                post.worker.give(post.unit, self._roster.surveys.get(post.unit.lifecycle))

    def _hear(self, post: _Post) -> Iterator[Result]:
        message, unit = post.worker.hear(), post.unit
        assert unit is not None
        if isinstance(message, WorkerLost | ServerLost):
            self._losses += 1
            if self._losses > LOSSES_IN_A_ROW * self._size:
                raise message
            if isinstance(message, WorkerCrashed):
                yield Undecided(unit.lifecycle, f"{message} What it was about to find is not known.")
            yield Note(f"{str(message).splitlines()[0].rstrip('.')}. Its walk is lost, and the run goes on.")
            self._relieve(post)
        elif isinstance(message, CannotRun):
            raise message
        elif isinstance(message, Done):
            self._losses, post.unit = 0, None
            if message.survey:
                self._roster.learn(unit.lifecycle, message.survey)
            if time.monotonic() - post.since > WORKER_SECONDS:
                self._relieve(post)
        elif isinstance(message, Finding):
            if not self._setup.suite.waiver_of(message):
                self._roster.known.setdefault(message.cause, message)
            yield message
        elif isinstance(message, Coverage):
            yield replace(
                message.among(self._size),
                stops=frozenset((name, phase, "its time was up") for name, phase, _ in message.stops),
            )

    def _relieve(self, post: _Post) -> None:
        self._posts.remove(post)
        post.worker.close()
        for database in (post.briefing.database, *post.briefing.spares):
            self._drop(database)

    def _drop(self, database: Database) -> None:
        # After one of its processes is killed, a server refuses connections while it recovers.
        for patience in range(100, -1, -1):
            try:
                return self._setup.server.drop(database)
            except CannotRun:
                if not patience:
                    raise
                time.sleep(0.1)
        return None
