"""Takes turns between walks on several databases, so that we judge one step while the server runs another."""

import select
from collections.abc import Callable, Sequence

from greenlet import getcurrent, greenlet

from statefence.postgres import vigil
from statefence.suite.load import Suite
from statefence.walk.explorer import Explorer

MOST_LANES, MOST_IN_ALL = 4, 12
"""For one worker, where more gain nothing, and for all of them, since a server takes only so many connections."""


def spare_databases(suite: Suite, workers: int) -> int:
    """How many further ones each worker can use. Code knows only one."""
    return 0 if suite.runs_code else max(1, min(MOST_LANES, MOST_IN_ALL // workers)) - 1


class Lanes:
    """A walk's turn ends when it waits for the server. Timing decides the order, so the gate has one lane."""

    def __init__(self, explorers: Sequence[Explorer]) -> None:
        self._explorers, self._free = explorers, list(explorers)
        self._waiting: dict[int, tuple[greenlet, Explorer]] = {}
        self._sockets = select.poll()

    def start(self, walk: Callable[[Explorer], None]) -> None:
        """Returns once a lane is free for the next walk. Others may still be under way."""
        if len(self._explorers) == 1:
            walk(self._explorers[0])
            return
        explorer, turns = self._free.pop(), getcurrent()

        def run() -> None:
            with explorer.executor.sharing_time(turns.switch):
                walk(explorer)

        self._turn(greenlet(run), explorer)
        self._take_turns(until_free=1)

    def finish(self) -> None:
        """Ends the walks that are under way, and credits the first explorer with what all have reached."""
        self._take_turns(until_free=len(self._explorers))
        for other in self._explorers[1:]:
            self._explorers[0].take_over(other)

    def _take_turns(self, until_free: int) -> None:
        while len(self._free) < until_free:
            for socket, _ in vigil.wait(self._sockets):
                self._sockets.unregister(socket)
                self._turn(*self._waiting.pop(socket))

    def _turn(self, lane: greenlet, explorer: Explorer) -> None:
        if (socket := lane.switch()) is None:
            self._free.append(explorer)
        else:
            self._waiting[socket] = lane, explorer
            self._sockets.register(socket, select.POLLIN)
