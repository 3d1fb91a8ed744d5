"""The state machine that Hypothesis drives. It is built from the specs, and machines in stateful/ extend it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from statefence.steps.step import Step, Unrunnable
from statefence.suite.errors import CannotRun
from statefence.walk.chooser import Chooser
from statefence.walk.corpus import Way
from statefence.walk.explorer import Explorer
from statefence.walk.goals import Goal, goals, unapplied

DRAW = st.binary(min_size=8, max_size=8)
"""Of one shape whatever the database holds. It seeds the choices of a stride, since a draw costs as much as a step."""
FROM_CORPUS, PURSUES, RECOVERS = 0.5, 0.4, 0.25
"""The share of walks that start where an earlier one got to, aim at a goal, and end with the progress rule."""


@dataclass(frozen=True)
class Steering:
    """What earlier walks have taught. It stays as it is for one whole run of Hypothesis."""

    explorer: Explorer
    starts: Sequence[Way]
    unapplied: Collection[str]
    goals: Sequence[Goal]
    stride: int


_steering: ContextVar[Steering] = ContextVar("steering")


@contextmanager
def steered(explorer: Explorer, stride: int) -> Iterator[None]:
    """Machines made inside walk for `explorer`, with `stride` steps for each rule."""
    starts = list(dict.fromkeys(explorer.corpus.ways.values()))
    token = _steering.set(Steering(explorer, starts, unapplied(explorer), goals(explorer), stride))
    try:
        yield
    finally:
        _steering.reset(token)


class Generated(RuleBasedStateMachine):
    lifecycles: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        super().__init__()
        if (current := _steering.get(None)) is None:
            raise CannotRun(f"{type(self).__name__} needs a suite. Put it in stateful/, and run statefence check.")
        self._steering, self._explorer = current, current.explorer
        self._chooser: Chooser | None = None
        self._recovers = False
        self._explorer.begin()

    @initialize(draw=DRAW)
    def set_out(self, draw: bytes) -> None:
        random, explorer, steering = Random(draw), self._explorer, self._steering
        self._chooser = Chooser(explorer, random, steering.unapplied)
        self._recovers = random.random() < RECOVERS
        goal = random.choice(steering.goals) if steering.goals and random.random() < PURSUES else None
        starts = [way for way in steering.starts if not goal or (way.row and way.row.kind, way.state) == goal[:2]]
        if starts and (goal or random.random() < FROM_CORPUS):
            # Later entries were harder to reach.
            way = starts[max(random.randrange(len(starts)), random.randrange(len(starts)))]
            if all(map(self._take, way.steps)) and goal and way.row:
                self._chooser.pursue(goal, way.row)

    @rule(draw=DRAW)
    def advance(self, draw: bytes) -> None:
        random, chooser = Random(draw), self._chooser
        for _ in range(self._steering.stride):
            if chooser is None or (step := chooser.choose(random)) is None or not self._take(step):
                return
            chooser.learn(self._explorer.history[-1], random)

    def teardown(self) -> None:
        if self._chooser and self._take("settle") and self._recovers:
            self._take("recover")

    def _take(self, step: Step) -> bool:
        """Says whether the walk can go on."""
        explorer = self._explorer
        if explorer.broken or explorer.hung:
            return False
        try:
            return not explorer.do(step).findings
        except Unrunnable:
            return False
