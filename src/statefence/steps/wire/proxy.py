"""The sockets of the proxy. It passes traffic on by itself, except while a scheduler has taken it over."""

import select
import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Protocol

from statefence.postgres import vigil
from statefence.postgres.database import Database
from statefence.steps.wire.door import Door
from statefence.steps.wire.link import PINNED, Link
from statefence.steps.wire.messages import BadFrame
from statefence.steps.wire.spares import Spare, Spares
from statefence.steps.wire.statements import WORK, shape
from statefence.steps.wire.upstream import AGAIN, CHUNK, dial, hang_up

_POLL_GRAIN = 0.001


class Connection(Link):
    """A link with its two sockets."""

    def __init__(self, client: socket.socket) -> None:
        super().__init__()
        self.client = client
        self.server: socket.socket | None = None
        """None until the client has said enough to choose a session by."""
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
        self.spares = Spares()
        self.defers = False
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
        events, due = None, [each.server for each in self.connections if each.flying and each.server]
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
                self._bell.recv(CHUNK)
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
            if server := connection.server or self._find_session(connection):
                self._flush(server, connection.to_server)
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
        server = connection.server
        for end in filter(None, (connection.client, server)):
            del self._by_socket[end.fileno()]
            self._poll.unregister(end)
            self._congested.discard(end)
        connection.client.close()
        reusable = connection.leaving and connection.ready and connection.idle and connection.repeatable
        if server and not (reusable and self.spares.keep(Spare(connection.login, connection.welcome, server))):
            # The server hangs up once it has rolled back, and the next statement must not meet the old locks.
            hang_up(server) if self._gate and not connection.flying else server.close()

    def close(self) -> None:
        self._open = False
        self._free.set()
        self.wake()
        self._thread.join(5)
        for connection in list(self.connections):
            self.cut(connection)
        for end in (self.spares, self._door, self._bell, self._ringer):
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
        if cancels:
            with client, suppress(OSError):
                hang_up(dial(self._database), client.recv(CHUNK))
        else:
            self.connections.append(connection := Connection(client))
            self._attach(client, connection)
            self._read(connection, client.fileno())

    def _find_session(self, connection: Connection) -> socket.socket | None:
        if not connection.login:
            return None
        if spare := self.spares.take(connection.login):
            connection.to_server.clear()
            connection.hear_server(spare.welcome)
        elif self.spares.needs_password(connection.login):
            connection.ask_password()
            return None
        connection.server = spare.server if spare else dial(self._database)
        self._attach(connection.server, connection)
        return connection.server

    def _attach(self, end: socket.socket, connection: Connection) -> None:
        if end.family != socket.AF_UNIX:
            with suppress(OSError):  # The peer may have gone already.
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        end.setblocking(False)
        self._by_socket[end.fileno()] = connection
        self._poll.register(end, select.POLLIN)

    def _read(self, connection: Connection, descriptor: int) -> None:
        from_client = descriptor == connection.client.fileno()
        end = connection.client if from_client else connection.server
        assert end is not None
        connection.finely, connection.defers = self._gate is not None, self.defers
        try:
            if not (data := end.recv(CHUNK)):
                self._flush(connection.client, connection.to_client)
                raise ConnectionResetError
            before = connection.error
            (connection.hear_client if from_client else connection.hear_server)(data)
            if connection.error != before:
                self.error = connection.error
            if connection.telling:
                self.spares.close()
        except AGAIN:
            pass
        except (OSError, BadFrame):
            self.cut(connection)
            return
        self.advance(connection)

    def _flush(self, end: socket.socket, data: bytearray) -> None:
        if data:
            with suppress(*AGAIN):
                del data[: end.send(data)]
        if bool(data) != (end in self._congested):
            self._congested ^= {end}
            self._poll.modify(end, select.POLLIN | (select.POLLOUT if data else 0))
