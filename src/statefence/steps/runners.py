"""One event of an overlap, as the scheduler sees it: something that goes a statement at a time."""

import select
from abc import ABC, abstractmethod
from time import monotonic
from typing import NamedTuple

from statefence.postgres.channel import CHECK_NOW, COMMIT, ROLLBACK, Channel, Query, Request, failure
from statefence.steps.attempt import Attempt
from statefence.steps.drivers.actor import Actor
from statefence.steps.drivers.outcome import Outcome
from statefence.steps.drivers.sql import SqlDriver
from statefence.steps.locks import Locks
from statefence.steps.stage import LINGER, Stage
from statefence.steps.wire.pieces import DEFERRED
from statefence.steps.wire.proxy import Connection, Proxy

INTERRUPTED = Outcome("fault")

MAX_AFTERTHOUGHTS = 20
"""Statements that an event may send after its answer. What goes on longer is some background work."""

_UNLOCK: Request = (Query("select pg_advisory_unlock_all()"), None)


class Pending(NamedTuple):
    """A statement that waits for its turn."""

    kind: str
    text: str
    values: object = None
    """Equal where it is sent again with the same parameters."""


class Runner(ABC):
    def __init__(self, number: int, attempt: Attempt) -> None:
        self.number, self.attempt = number, attempt
        self.started = False
        self.outcome: Outcome | None = None
        self.blockers: set[Runner] = set()
        self.override: Outcome | None = None
        """What became of it, whatever it goes on to report."""
        self.statements: list[str] = []
        self.may_have_committed = False
        self.error = ""
        self.last_sent = ""
        self.tried_a_lock = False
        """Its last statement asked for a lock without waiting."""
        self.thwarted: str | None = None
        """The statement that failed because another actor was in the way, until it is tried again."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def pending(self) -> Pending | None: ...

    @abstractmethod
    def go(self) -> None: ...

    @abstractmethod
    def flying(self) -> list[int]:
        """The backends that are working for it."""

    @abstractmethod
    def in_transaction(self) -> bool: ...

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
        """Gives up on it."""


class SqlRunner(Runner):
    """We are the client, so no proxy and no thread is needed."""

    def __init__(
        self, number: int, attempt: Attempt, driver: SqlDriver, channel: Channel, locks: Locks, *, defers: bool
    ) -> None:
        super().__init__(number, attempt)
        self.channel, self._driver, self._locks = channel, driver, locks
        self._defers = defers
        self._batch: list[Request] | None = None
        self._sent: list[Request] | None = None
        self._losing = False

    def start(self) -> None:
        self._dialogue = self._driver.dialogue(self.channel, self.attempt.parameters, defers=self._defers)
        self._batch = next(self._dialogue)

    def pending(self) -> Pending | None:
        if self._batch is None:
            return None
        if self._batch[-1] is COMMIT:
            return Pending("commit", "commit")
        if self._batch[-1] is CHECK_NOW:
            return Pending("write", DEFERRED.decode())
        return Pending("write", self._driver.texts[self._batch[-1][0]])

    def go(self) -> None:
        self._sent, self._batch = self._batch, None
        self.channel.send(self._sent or ())

    def flying(self) -> list[int]:
        return [self.channel.pid] if self._sent else []

    def in_transaction(self) -> bool:
        return bool(self.statements) and not self.outcome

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
        """To the server, a connection that is lost is a rollback, and the end of its session's locks."""
        self.channel.exchange([ROLLBACK, _UNLOCK])
        self._batch, self.outcome = None, INTERRUPTED

    def lose(self) -> None:
        self._losing = True
        self.go()

    def abandon(self, waits: str) -> Outcome:
        self._losing = True
        if self._sent:
            self._locks.cancel(self.flying())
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
        self.shares = False
        """It has had a turn on a connection that we did not open for it."""
        self.wounded = False
        """Such a connection has been cut."""
        self.parallel = False
        """It has had statements under way on two connections at once."""
        self.awaited = False
        """Another actor waits to take over its connection, so what comes after its answer is not its own."""
        self.losing: Connection | None = None
        self.answer: Outcome | None = None
        """What it has reported. Statements that it had sent by then still take their turns."""
        self._answered, self._sqlstate = 0.0, ""
        self._sent: list[tuple[Connection, bool]] = []
        """Each with whether the transaction had written."""
        self._unseen = True
        self._served: dict[Connection, int] = {}
        self._afterthoughts = 0

    def start(self) -> None:
        self._actor = self._stage.start(self.attempt, self.number)

    def connections(self) -> list[Connection]:
        return [connection for connection in self._proxy.connections if connection.owner == self.number]

    def held(self) -> Connection | None:
        """Its connections take turns, so that a poller that was mistaken for it cannot starve it."""
        ready = [each for each in self._proxy.connections if each.owner == self.number and each.next]
        return min(ready, key=lambda each: self._served.get(each, -1)) if ready else None

    def has_news(self) -> bool:
        """Whether it has stirred since it was last followed."""
        return any(connection.to_client or connection.waiting for connection in self.connections())

    def pending(self) -> Pending | None:
        if (connection := self.held()) is None or (piece := connection.next) is None:
            return None
        return Pending(piece.kind, piece.text.decode(errors="replace") or "(commit)", piece.data)

    def go(self) -> None:
        if connection := self.held():
            self.parallel |= any(
                other.flying or other.waiting for other in self.connections() if other is not connection
            )
            self.shares |= connection.pinned is None
            self._served[connection] = len(self.statements)
            self._afterthoughts += self.answer is not None
            wrote, connection.error, self._unseen = connection.wrote, "", True
            connection.dispatch(hold_commit=True)
            self._sent.append((connection, wrote or connection.wrote))
            self._proxy.advance(connection)

    def flying(self) -> list[int]:
        return [each.pid for each in self._proxy.connections if each.owner == self.number and each.flying]

    def in_transaction(self) -> bool:
        return any(connection.begun for connection in self.connections())

    def listen(self, seconds: float) -> bool:
        for connection in self.connections():
            if connection.to_client:
                self._proxy.advance(connection)
        self._proxy.pump(seconds)
        landed = [sent for sent in self._sent if sent[0].closed or not sent[0].flying]
        for connection, wrote in landed:
            self._sent.remove((connection, wrote))
            self.error, self._sqlstate = self.error or connection.error, connection.error
            if wrote and not connection.wrote:
                self.may_have_committed, self._unseen = True, False
            if connection is self.losing:
                self._drop(connection)
        if self.answer is None and self._actor and (answer := self._actor.outcome(0)):
            # node-pg acts on an error at once, without waiting until the server is ready again.
            sqlstate = next((connection.error for connection, _ in self._sent if connection.error), self._sqlstate)
            self.answer, self._answered = self._stage.told(self.attempt, answer, sqlstate), monotonic()
            self._proxy.pump(0)  # It may have closed a connection that held locks.
        if self.answer and (self.awaited or not self._lingers()):
            self.outcome = self.answer
            self.may_have_committed |= self._unseen or self.shares
        return bool(landed or self.outcome)

    def cut(self) -> None:
        if connection := self.held():
            self._drop(connection)

    def lose(self) -> None:
        self.losing = self.held()
        self.go()

    def abandon(self, waits: str) -> Outcome:
        connections = self.connections()
        outcome = self._stage.give_up(self.attempt, self.number, waits, [each.pid for each in connections])
        for connection in connections:
            self._drop(connection)
        self.may_have_committed = True
        return outcome

    def _lingers(self) -> bool:
        if self._afterthoughts > MAX_AFTERTHOUGHTS:
            return False
        waits = monotonic() - self._answered < LINGER
        return any(each.flying or each.waiting or (waits and each.wrote) for each in self.connections())

    def _drop(self, connection: Connection) -> None:
        self.wounded |= connection.pinned is None
        self._proxy.cut(connection)
