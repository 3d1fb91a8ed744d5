"""Says whose each statement is. One actor runs at a time, so what comes on a shared connection is that one's."""

from collections import Counter
from collections.abc import Iterable

from statefence.steps.runners import Runner, SqlRunner, WireRunner
from statefence.steps.wire.proxy import Connection, Proxy
from statefence.steps.wire.statements import WORK, shape

_POLLS = 5
_ASIDE = -1
"""The owner of what looks like a poller's statement. It waits until the overlap is over."""


class Owners:
    """The proxy's gate during one overlap."""

    def __init__(self, runners: Iterable[Runner], proxy: Proxy | None) -> None:
        self._proxy = proxy
        self.wired: dict[int | None, WireRunner] = {}
        """The runners of users' code that have not ended."""
        self.by_backend: dict[int, Runner] = {}
        self.running: Runner | None = None
        self.stalled: list[WireRunner] = []
        """Those that wait inside their own process, as for a pooled connection; the longest first."""
        self.unsure = False
        """A statement may have been put down to the wrong actor."""
        self._aside: list[Connection] = []
        self._sent = Counter[bytes]()
        for runner in runners:
            if isinstance(runner, WireRunner):
                self.wired[runner.number] = runner
            elif isinstance(runner, SqlRunner):
                self.by_backend[runner.channel.pid] = runner

    def holds(self, connection: Connection) -> bool:
        piece = connection.next
        assert piece is not None and self._proxy is not None
        if connection.pinned is not None:
            connection.owner = connection.pinned
        elif not connection.begun:
            if piece.kind in WORK and self._proxy.background and shape(piece.text) in self._proxy.background:
                self._aside += [connection] * (connection.owner != _ASIDE)
                connection.owner = _ASIDE
                return True
            if connection.owner not in self.wired:
                candidates = (self.running, *self.stalled)
                connection.owner = next((each.number for each in candidates if isinstance(each, WireRunner)), None)
        if (runner := self.wired.get(connection.owner)) is None:
            if connection.pinned is None and piece.kind in WORK:
                self.by_backend.pop(connection.pid, None)
            return False
        self.by_backend[connection.pid] = runner
        return piece.kind in WORK or piece.kind == "commit"

    def mutes(self, connection: Connection) -> bool:
        runner = self.wired.get(connection.owner)
        loses = runner is not None and connection is runner.losing and not connection.copying
        muted = loses or (runner is not None and runner is not self.running)
        if not muted and connection.idle:
            connection.owner = None
        return muted

    def is_contested(self, runner: WireRunner) -> bool:
        """Whether the statement that `runner` seems to have sent could be from an actor that has stopped waiting."""
        held = runner.held() if self.stalled else None
        return held is not None and held.pinned is None and not held.begun

    def aside(self) -> Connection | None:
        """The connection that was set aside as a poller's on the least evidence."""
        waiting = [each for each in reversed(self._aside) if each.owner == _ASIDE and each.waiting and not each.closed]
        return min(waiting, key=self._evidence, default=None)

    def disown_poller(self, runner: WireRunner) -> None:
        """Undoes a mix-up in which a poller was taken for the actor, and the actor's own statement set aside."""
        connection, aside = runner.held(), self.aside()
        if not (connection and aside) or connection.pinned is not None or connection.begun:
            return
        self._sent[polled := shape(connection.waiting[0].text)] += 1
        if self._sent[polled] <= _POLLS + self._evidence(aside):
            return
        assert self._proxy is not None
        self._proxy.background[polled] += self._sent[polled]
        self._proxy.advance(connection)
        self.adopt(runner, aside)
        self.unsure = True

    def _evidence(self, connection: Connection) -> int:
        """How often its statement has come outside any event."""
        return self._proxy.background[shape(connection.waiting[0].text)] if self._proxy else 0

    def adopt(self, runner: WireRunner, connection: Connection) -> None:
        """An actor that is silent while a statement is set aside is probably waiting for it."""
        assert self._proxy is not None
        del self._proxy.background[shape(connection.waiting[0].text)]
        connection.owner, self.by_backend[connection.pid] = runner.number, runner

    def release(self, runner: WireRunner) -> None:
        """Hands the connections of an actor that has ended to the one that has waited longest."""
        assert self._proxy is not None
        del self.wired[runner.number]
        if runner in self.stalled:
            self.stalled.remove(runner)
        self.unsure |= runner.shares and len(self.stalled) > 1
        for connection in runner.connections():
            inherited = self.stalled and connection.pinned is None
            connection.owner = self.stalled[0].number if inherited else None
            self._proxy.advance(connection)
