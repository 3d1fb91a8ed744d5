"""Takes turns between walks on several databases, so that we judge one step while the server runs another."""

from collections import deque
from collections.abc import Callable, Sequence

from greenlet import getcurrent, greenlet

from statefence.suite.load import Suite
from statefence.walk.explorer import Explorer

MOST_LANES, MOST_IN_ALL = 3, 12
"""For one worker, where a fourth gains nothing, and for all of them, since a server takes only so many connections."""


def spare_databases(suite: Suite, workers: int) -> int:
    """How many further ones each worker can use. Code knows only one."""
    return 0 if suite.runs_code else max(1, min(MOST_LANES, MOST_IN_ALL // workers)) - 1


class Lanes:
    """A turn ends each time that a walk has sent something, so timing changes no result."""

    def __init__(self, explorers: Sequence[Explorer]) -> None:
        self._explorers, self._free = explorers, list(explorers)
        self._busy: deque[tuple[greenlet, Explorer]] = deque()

    def start(self, walk: Callable[[Explorer], None]) -> None:
        """Returns once a lane is free for the next walk. Others may still be under way."""
        if len(self._explorers) == 1:
            walk(self._explorers[0])
            return
        explorer, turns = self._free.pop(), getcurrent()

        def run() -> None:
            with explorer.executor.sharing_time(turns.switch):
                walk(explorer)

        self._busy.append((greenlet(run), explorer))
        self._take_turns(until_free=1)

    def finish(self) -> None:
        """Ends the walks that are under way, and credits the first explorer with what all have reached."""
        self._take_turns(until_free=len(self._explorers))
        for other in self._explorers[1:]:
            self._explorers[0].take_over(other)

    def _take_turns(self, until_free: int) -> None:
        busy, free = self._busy, self._free
        while len(free) < until_free:
            busy[0][0].switch()
            if busy[0][0].dead:
                free.append(busy.popleft()[1])
            else:
                busy.rotate(-1)
