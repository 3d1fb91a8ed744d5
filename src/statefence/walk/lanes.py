"""Takes turns between walks on several databases, so that we judge one step while the server runs another."""

import select
from collections.abc import Callable, Sequence

from greenlet import getcurrent, greenlet

from statefence.postgres import vigil
from statefence.suite.load import Suite
from statefence.walk.explorer import Explorer

MOST_SPARES = 3
"""More gain nothing."""
PER_WORKER, PER_SPARE = 7, 3
"""The connections that each takes."""


def spare_databases(suite: Suite, connections: int) -> int:
    """How many further ones a worker can use, within half of its free `connections`. Code knows only one."""
    return 0 if suite.runs_code else max(0, min(MOST_SPARES, (connections // 2 - PER_WORKER) // PER_SPARE))


class Lanes:
    """A walk's turn ends when it waits for the server. Timing decides the order, so the gate has one lane."""

    def __init__(self, explorers: Sequence[Explorer]) -> None:
        self._explorers, self._free = explorers, list(explorers)
        self._waiting: dict[int, tuple[greenlet, Explorer]] = {}
        self._sockets = select.poll()
        self._error: Exception | None = None

    def start(self, walk: Callable[[Explorer], None]) -> None:
        """Returns once a lane is free for the next walk. None starts while there is something to report."""
        if not (self._error or any(explorer.must_report for explorer in self._explorers)):
            try:
                self._start(walk)
            except Exception as error:  # Hypothesis would take it for a failing example, and call that flaky.
                self._error = error

    def finish(self) -> None:
        """Ends the walks that are under way, and credits the first explorer with what all have reached."""
        if self._error:
            raise self._error
        self._take_turns(until_free=len(self._explorers))
        for other in self._explorers[1:]:
            self._explorers[0].take_over(other)

    def _start(self, walk: Callable[[Explorer], None]) -> None:
        if len(self._explorers) == 1:
            walk(self._explorers[0])
            return
        explorer, turns = self._free.pop(), getcurrent()

        def run() -> None:
            with explorer.executor.sharing_time(turns.switch):
                walk(explorer)

        self._turn(greenlet(run), explorer)
        self._take_turns(until_free=1)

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
