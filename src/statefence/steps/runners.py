"""One event of an overlap, as the scheduler sees it: something that goes a statement at a time."""

import select
from abc import ABC, abstractmethod

from statefence.postgres.channel import COMMIT, ROLLBACK, Channel, Request, failure
from statefence.steps.attempt import Attempt
from statefence.steps.drivers.actor import Actor
from statefence.steps.drivers.outcome import Outcome
from statefence.steps.drivers.sql import SqlDriver
from statefence.steps.stage import Stage
from statefence.steps.wire.proxy import Connection, Proxy

INTERRUPTED = Outcome("fault")


class Runner(ABC):
    def __init__(self, number: int, attempt: Attempt) -> None:
        self.number, self.attempt = number, attempt
        self.started = False
        self.outcome: Outcome | None = None
        self.blockers: set[Runner] = set()
        self.stalled = False
        """It waits for something in its own process, such as a pooled connection."""
        self.override: Outcome | None = None
        """What became of it, whatever it goes on to report."""
        self.statements: list[str] = []
        self.may_have_committed = False
        self.error = ""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def pending(self) -> tuple[str, str] | None:
        """The kind and the text of the statement that waits for its turn."""

    @abstractmethod
    def go(self) -> None: ...

    @abstractmethod
    def flying(self) -> list[int]:
        """The backends that are working for it."""

    @abstractmethod
    def listen(self, seconds: float) -> bool:
        """Waits for news, and says whether there was any."""

    @abstractmethod
    def cut(self) -> None:
        """Drops the connection before the pending statement."""

    @abstractmethod
    def lose(self) -> None:
        """Sends the pending statement, and drops the connection in place of its reply."""

    @abstractmethod
    def abandon(self, waits: str) -> Outcome:
        """Gives up on it, once its statement has been cancelled."""


class SqlRunner(Runner):
    """We are the client, so no proxy and no thread is needed."""

    def __init__(self, number: int, attempt: Attempt, driver: SqlDriver, channel: Channel) -> None:
        super().__init__(number, attempt)
        self.channel, self._driver = channel, driver
        self._dialogue = driver.dialogue(channel, attempt.parameters)
        self._batch: list[Request] | None = None
        self._sent: list[Request] | None = None
        self._losing = False

    def start(self) -> None:
        self._batch = next(self._dialogue)

    def pending(self) -> tuple[str, str] | None:
        if self._batch is None:
            return None
        return ("commit", "commit") if self._batch[-1] is COMMIT else ("write", self._driver.texts[self._batch[-1][0]])

    def go(self) -> None:
        self._sent, self._batch = self._batch, None
        self.channel.send(self._sent or ())

    def flying(self) -> list[int]:
        return [self.channel.pid] if self._sent else []

    def listen(self, seconds: float) -> bool:
        if not self._sent or not select.select([self.channel.socket], [], [], seconds)[0]:
            return False
        if (results := self.channel.poll()) is None:
            return True
        self.may_have_committed, self._sent = self._sent[-1] is COMMIT, None
        if error := failure(results):
            self.error = error.sqlstate or ""
        if self._losing:
            self.cut()
            return True
        try:
            self._batch = self._dialogue.send(results)
            if self._batch[-1] is ROLLBACK:
                self._batch = None
                self._dialogue.send(self.channel.exchange([ROLLBACK]))
        except StopIteration as stop:
            self._batch, self.outcome = None, stop.value
        return True

    def cut(self) -> None:
        """To the server, a connection that is lost is a rollback."""
        if not self.may_have_committed:
            self.channel.exchange([ROLLBACK])
        self._batch, self.outcome = None, INTERRUPTED

    def lose(self) -> None:
        self._losing = True
        self.go()

    def abandon(self, waits: str) -> Outcome:
        self._losing = True
        while self._sent:
            self.listen(1)
        self.cut()
        return Outcome("hung", detail=f"{waits or 'It was still running its SQL'}.")


class WireRunner(Runner):
    """Users' code, whose statements the proxy holds."""

    def __init__(self, number: int, attempt: Attempt, stage: Stage, proxy: Proxy) -> None:
        super().__init__(number, attempt)
        self._stage, self._proxy = stage, proxy
        self._actor: Actor | None = None
        self.used: set[Connection] = set()
        """Connections on which it has had a turn."""
        self.losing: Connection | None = None
        self._sent: list[Connection] = []

    def start(self) -> None:
        self._actor = self._stage.start(self.attempt, self.number)

    def connections(self) -> list[Connection]:
        return [connection for connection in self._proxy.connections if connection.owner == self.number]

    def pending(self) -> tuple[str, str] | None:
        if (connection := self._held()) is None or (piece := connection.next) is None:
            return None
        return piece.kind, piece.text.decode(errors="replace") or "(commit)"

    def go(self) -> None:
        if connection := self._held():
            self.used.add(connection)
            self._sent.append(connection)
            connection.dispatch(hold_commit=True)
            connection.error = ""
            self._proxy.advance(connection)

    def flying(self) -> list[int]:
        return [connection.pid for connection in self.connections() if connection.flying]

    def listen(self, seconds: float) -> bool:
        for connection in self.connections():
            if connection.to_client:
                self._proxy.advance(connection)
        news = self._proxy.pump(seconds)
        for connection in [sent for sent in self._sent if sent.closed or not sent.flying]:
            self._sent.remove(connection)
            self.error = self.error or connection.error
            self.may_have_committed |= not (connection.in_transaction or connection.uncommitted)
            if connection is self.losing:
                self._drop(connection)
        if self._actor and (outcome := self._actor.outcome(0)):
            self.outcome, self.may_have_committed = self._stage.redacted(outcome), True
        return news

    def cut(self) -> None:
        if connection := self._held():
            self._drop(connection)

    def lose(self) -> None:
        self.losing = self._held()
        self.go()

    def abandon(self, waits: str) -> Outcome:
        outcome = self._stage.give_up(self.number, waits)
        for connection in self.connections():
            self._drop(connection)
        return outcome

    def _held(self) -> Connection | None:
        return next((connection for connection in self.connections() if connection.next), None)

    def _drop(self, connection: Connection) -> None:
        self._stage.wounded |= connection.pinned is None
        self._proxy.cut(connection)
