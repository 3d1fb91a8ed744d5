"""The state machine that Hypothesis drives. It is built from the specs, and steered by what earlier walks reached."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Self

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from statefence.steps.step import Step
from statefence.walk.chooser import Chooser
from statefence.walk.corpus import Way
from statefence.walk.explorer import Explorer
from statefence.walk.goals import Goal, goals, unapplied
from statefence.walk.lanes import Lanes

DRAW = st.binary(min_size=8, max_size=8)
"""Of one shape whatever the database holds. It seeds the choices of a stride, since a draw costs as much as a step."""
FROM_CORPUS, PURSUES, RECOVERS = 0.5, 0.4, 0.25
"""The share of walks that start where an earlier one got to, aim at a goal, and end with the progress rule."""

Take = Callable[[Step], bool]
"""Runs a step, and says whether the walk can go on."""


@dataclass(frozen=True)
class Steering:
    """What earlier walks have taught. It stays as it is for one whole run of Hypothesis."""

    explorer: Explorer
    starts: Sequence[Way]
    unapplied: Collection[str]
    goals: Sequence[Goal]
    stride: int

    @classmethod
    def of(cls, explorer: Explorer, stride: int) -> Self:
        starts = list(dict.fromkeys(explorer.corpus.ways.values()))
        return cls(explorer, starts, unapplied(explorer), goals(explorer), stride)

    def set_out(self, random: Random, take: Take) -> Chooser:
        chooser = Chooser(self.explorer, random, self.unapplied)
        goal = random.choice(self.goals) if self.goals and random.random() < PURSUES else None
        starts = [w for w in self.starts if (w.row and w.row.kind, w.state) == goal[:2]] if goal else self.starts
        if starts and (goal or random.random() < FROM_CORPUS):
            # Later entries were harder to reach.
            way = starts[max(random.randrange(len(starts)), random.randrange(len(starts)))]
            if all(map(take, way.steps)) and goal and way.row:
                chooser.pursue(goal, way.row)
        return chooser

    def advance(self, chooser: Chooser, random: Random, take: Take) -> None:
        for _ in range(self.stride):
            if (step := chooser.choose(random)) is None or not take(step):
                return
            chooser.learn(self.explorer.history[-1], random)


class Tour(RuleBasedStateMachine):
    """The machine of the `walk` phase. Each rule is a whole walk, since a new machine costs as much as ten steps."""

    def __init__(self, steerings: Mapping[Explorer, Steering], lanes: Lanes, salts: Iterator[int]) -> None:
        super().__init__()
        self._steerings, self._lanes, self._salts = steerings, lanes, salts

    @rule(draw=DRAW)
    def walk(self, draw: bytes) -> None:
        # Hypothesis starts each run with zeros, and likes to repeat a draw.
        self._lanes.start(partial(self._walk, Random(int.from_bytes(draw) ^ next(self._salts))))

    def _walk(self, random: Random, explorer: Explorer) -> None:
        steering, take = self._steerings[explorer], explorer.take
        explorer.begin()
        steering.advance(steering.set_out(random, take), random, take)
        if take("settle") and random.random() < RECOVERS:
            take("recover")
