"""The orders in which the statements of some events can run, those with the fewest preemptions first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

from statefence.steps.attempt import Race
from statefence.steps.wire.statements import COMMITTING


@dataclass(frozen=True)
class Branch:
    """A schedule that follows an earlier run up to its last turn, where it lets another actor go."""

    preemptions: int
    schedule: tuple[int, ...]
    lock_holder: tuple[object, ...] = ()
    """The same for branches that interrupt one transaction of one run in favour of the same actor."""


@dataclass
class Schedules:
    """Each run shows what else could have happened at each turn, so no order is tried twice and none is missed."""

    _queue: list[tuple[int, int, Branch]] = field(default_factory=lambda: [(0, 0, Branch(0, ()))])
    _numbers: Iterator[int] = field(default_factory=lambda: count(1))
    _blocked: set[tuple[object, ...]] = field(default_factory=set)

    def take(self, most: int) -> Branch | None:
        """The next schedule with at most `most` preemptions."""
        while self._queue and self._queue[0][0] <= most:
            # An actor that had to wait at once would wait for the same lock later in that transaction too.
            if (branch := heappop(self._queue)[2]).lock_holder not in self._blocked:
                return branch
        return None

    @property
    def exhausted(self) -> bool:
        return not self._queue

    def ran(self, branch: Branch, race: Race) -> None:
        taken = tuple(chosen for chosen, _ in race.choices)
        if branch.lock_holder and len(branch.schedule) - 1 in race.blocked:
            self._blocked.add(branch.lock_holder)
        for turn in range(len(branch.schedule), len(taken)):
            chosen, able = race.choices[turn]
            preempts = turn > 0 and taken[turn - 1] == chosen
            ended = [kind for kind in race.statements[chosen][: taken[:turn].count(chosen)] if kind in COMMITTING]
            for other in able:
                if other != chosen:
                    holder = (branch.schedule, taken[:turn].count(other), chosen, len(ended), other) if preempts else ()
                    new = Branch(branch.preemptions + preempts, (*taken[:turn], other), holder)
                    heappush(self._queue, (new.preemptions, next(self._numbers), new))
