"""One process of the application, or one for each event of an overlap where it serves one request at a time."""

from collections.abc import Callable
from contextlib import suppress

from statefence.postgres.database import Database
from statefence.steps.drivers.app import Application
from statefence.suite.errors import SuiteError
from statefence.suite.load import Suite

MOST = 3


class Fleet:
    def __init__(self, suite: Suite, database: Database) -> None:
        self._all = [Application(suite, database) for _ in range(MOST)]
        self._serving = self._all[:1]
        self._probed = self.must_grow = False

    @property
    def pids(self) -> list[int]:
        return [pid for application in self._serving for pid in application.pids]

    def of(self, actor: int) -> Application:
        return self._serving[max(actor, 0) % len(self._serving)]

    def probe(self) -> bool:
        """Call while one request is paused and another does not start. Says whether it has just found out why.

        A server that still answers is held up by a lock or a pool of its own, which may be meant.
        """
        if self._probed:
            return False
        self._probed, self.must_grow = True, not self._all[0].answers()
        return self.must_grow

    def grow(self, wrote: Callable[[], bool]) -> bool:
        """Says whether it has started more. It keeps none that `wrote` as it came up, since resets would undo that."""
        self.must_grow = False
        with suppress(SuiteError):
            for application in self._all[1:]:
                application.restart()
            self._serving = self._all
        if wrote():
            self._serving = self._all[:1]
        for application in self._all[len(self._serving) :]:
            application.close()
        return self._serving is self._all

    def ensure_running(self) -> None:
        for application in self._serving:
            application.ensure_running()

    def restart(self) -> None:
        for application in self._serving:
            application.restart()

    def close(self) -> None:
        for application in self._all:
            application.close()
