"""The sockets of the proxy. It passes traffic on by itself, except while a scheduler has taken it over."""

import select
import socket
import ssl
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Protocol

from statefence.postgres import vigil
from statefence.postgres.database import Database
from statefence.steps.wire.door import Door
from statefence.steps.wire.link import PINNED, Link
from statefence.steps.wire.messages import TERMINATE, BadFrame
from statefence.steps.wire.statements import WORK, shape
from statefence.steps.wire.upstream import dial

_CHUNK = 1 << 16
_HANG_UP_SECONDS = 10
_POLL_GRAIN = 0.001
_AGAIN = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Connection(Link):
    """A link with its two sockets."""

    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        super().__init__()
        self.client, self.server = client, server
        self.owner: int | None = None
        """The actor whose event is using it."""
        self.closed = False


class Gate(Protocol):
    def holds(self, connection: Connection) -> bool:
        """Whether the connection's next piece must wait for its turn."""

    def mutes(self, connection: Connection) -> bool:
        """Whether the server's replies must wait."""


class Proxy:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.connections: list[Connection] = []
        self.in_event = False
        self.background = Counter[bytes]()
        """The shapes of statements that opened a transaction while no event was running, as a poller's do."""
        self.statements = 0
        self.error = ""
        """How many it has passed on by itself, and the SQLSTATE of the last if that one failed."""
        self._gate: Gate | None = None
        self._door = Door()
        self.address = self._door.address
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._poll = select.poll()
        self._by_socket: dict[int, Connection] = {}
        self._congested: set[socket.socket] = set()
        # The door comes first, so that a request to cancel is passed on before the client's next statement.
        for descriptor in (self._door.descriptor, self._bell.fileno()):
            self._poll.register(descriptor, select.POLLIN)
        self._turn, self._free, self._open = threading.Lock(), threading.Event(), True
        self._free.set()
        self._thread = threading.Thread(target=self._serve, name="statefence-proxy", daemon=True)
        self._thread.start()

    def pinned(self, actor: int) -> Database:
        """The address for a connection that only `actor` uses."""
        through = self._database.at(*self.address)
        options = {**dict(through.options), "application_name": f"{PINNED.decode()}{actor}"}
        return replace(through, options=(*options.items(),), socket=self._door.folder)

    def wake(self) -> None:
        """Ends the wait in `pump`. Any thread may call it."""
        with suppress(OSError):
            self._ringer.send(b"!")

    @contextmanager
    def controlled(self, gate: Gate) -> Iterator[None]:
        """Inside, traffic moves only when the caller calls `pump`."""
        self._free.clear()
        self.wake()
        try:
            with self._turn:
                self._gate = gate
                try:
                    yield
                finally:
                    self._gate = None
                    for connection in list(self.connections):
                        connection.owner = None
                        self.advance(connection)
        finally:
            self._free.set()

    def pump(self, seconds: float | None) -> bool:
        """Waits for traffic and moves it. Says whether there was any."""
        events, due = None, [each.server for each in self.connections if each.flying]
        if due and seconds and seconds < _POLL_GRAIN and (events := vigil.watch(self._poll, seconds)) is None:
            with suppress(ValueError):  # The descriptor may be too high for select.
                select.select(due, [], [], seconds)
                seconds = 0
        if events is None:
            events = self._poll.poll(None if seconds is None else seconds * 1000)
        for descriptor, _ in events:
            if connection := self._by_socket.get(descriptor):
                self._read(connection, descriptor)
            elif descriptor == self._door.descriptor:
                self._accept()
            elif descriptor == self._bell.fileno():
                self._bell.recv(_CHUNK)
        return bool(events)

    def advance(self, connection: Connection) -> None:
        """Sends on whatever need not wait."""
        if connection.closed:
            return
        gate = self._gate
        while (piece := connection.next) and not (gate and gate.holds(connection)):
            if not gate and piece.kind in WORK:
                self.statements, self.error, connection.error = self.statements + 1, "", ""
                if not (self.in_event or connection.begun):
                    self.background[shape(piece.text)] += 1
            connection.dispatch(hold_commit=False)
        try:
            self._flush(connection.server, connection.to_server)
            if not (gate and gate.mutes(connection)):
                self._flush(connection.client, connection.to_client)
        except OSError:
            self.cut(connection)
        if connection.leaving and not (connection.flying or connection.waiting):
            self.cut(connection)

    def cut(self, connection: Connection) -> None:
        if connection.closed:
            return
        connection.closed = True
        self.connections.remove(connection)
        for end in (connection.client, connection.server):
            del self._by_socket[end.fileno()]
            self._poll.unregister(end)
            self._congested.discard(end)
        if self._gate and not connection.flying:
            # The server hangs up once it has rolled back, and the next statement must not meet the old locks.
            _say_last(connection.server, TERMINATE)
        connection.server.close()
        connection.client.close()

    def close(self) -> None:
        self._open = False
        self._free.set()
        self.wake()
        self._thread.join(5)
        for connection in list(self.connections):
            self.cut(connection)
        for end in (self._door, self._bell, self._ringer):
            end.close()

    def _serve(self) -> None:
        while self._free.wait() and self._open:
            with self._turn:
                while self._open and self._free.is_set():
                    self.pump(None)

    def _accept(self) -> None:
        if (arrival := self._door.take()) is None:
            self._poll.unregister(self._door.descriptor)
            return
        client, cancels = arrival
        with ExitStack() as undo:
            undo.enter_context(client)
            try:
                server = undo.enter_context(dial(self._database))
                if cancels:
                    _say_last(server, client.recv(_CHUNK))
                    return
            except OSError:
                return
            undo.pop_all()
        connection = Connection(client, server)
        self.connections.append(connection)
        for end in (connection.client, connection.server):
            if end.family != socket.AF_UNIX:
                with suppress(OSError):  # The peer may have gone already.
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            end.setblocking(False)
            self._by_socket[end.fileno()] = connection
            self._poll.register(end, select.POLLIN)

    def _read(self, connection: Connection, descriptor: int) -> None:
        from_client = descriptor == connection.client.fileno()
        connection.finely = self._gate is not None
        try:
            if not (data := (connection.client if from_client else connection.server).recv(_CHUNK)):
                self._flush(connection.client, connection.to_client)
                raise ConnectionResetError
            before = connection.error
            (connection.hear_client if from_client else connection.hear_server)(data)
            if connection.error != before:
                self.error = connection.error
        except _AGAIN:
            pass
        except (OSError, BadFrame):
            self.cut(connection)
            return
        self.advance(connection)

    def _flush(self, end: socket.socket, data: bytearray) -> None:
        if data:
            with suppress(*_AGAIN):
                del data[: end.send(data)]
        if bool(data) != (end in self._congested):
            self._congested ^= {end}
            self._poll.modify(end, select.POLLIN | (select.POLLOUT if data else 0))


def _say_last(server: socket.socket, words: bytes) -> None:
    """Waits until the server has acted on `words` and hung up."""
    with suppress(OSError):
        server.settimeout(_HANG_UP_SECONDS)
        server.sendall(words)
        while server.recv(_CHUNK):
            pass
