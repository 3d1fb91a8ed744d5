"""Hears the change log as it is written. Many test suites roll everything back, and the log's rows with it."""

import json
import socket
import ssl
import threading
from contextlib import ExitStack, suppress

from statefence.postgres.changelog import LOG, Change
from statefence.postgres.database import Database
from statefence.steps.wire.messages import ENCRYPTION_REQUESTS, BadFrame, Framer, request_code
from statefence.steps.wire.upstream import dial

_MARK = b"\0Mstatefence change "
_ANNOUNCE = f"""
create function _statefence.announce() returns trigger language plpgsql as $$ begin
    raise info 'statefence change %',
        json_build_array(new.position, new.transaction, new.backend, new.relation::bigint, new.before, new.after);
    return null;
end $$;
create trigger announce after insert on {LOG} for each row execute function _statefence.announce();
alter table {LOG} enable always trigger announce
"""
_CHUNK = 1 << 16


class Tap:
    """A relay that takes the log's notices out of what the server sends. `database` leads through it."""

    def __init__(self, database: Database, stack: ExitStack) -> None:
        self.database = self._direct = database
        self._heard: list[bytes] = []
        self._sockets: set[socket.socket] = set()
        with dial(database) as server:
            if isinstance(server, ssl.SSLSocket):  # Two threads cannot share one.
                return
        with database.connect() as conn:
            conn.execute(_ANNOUNCE.encode())
        listener = socket.create_server(("127.0.0.1", 0))
        self._sockets.add(listener)
        stack.callback(lambda: self._hang_up(*self._sockets.copy()))
        self.database = database.at(*listener.getsockname())
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    @property
    def changes(self) -> list[Change]:
        """Those of the statements that succeeded, whatever became of their transactions."""
        return sorted(Change(*json.loads(text.decode(errors="replace"), parse_float=str)) for text in self._heard)

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), client, dial(self._direct) as server:
            self._sockets |= {client, server}
            server.settimeout(None)
            for end in (end for end in (client, server) if end.family != socket.AF_UNIX):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while request_code(first := client.recv(8, socket.MSG_WAITALL)) in ENCRYPTION_REQUESTS:
                client.sendall(b"N")
            threading.Thread(target=self._answer, args=[server, client], daemon=True).start()
            try:
                server.sendall(first)
                while data := client.recv(_CHUNK):
                    server.sendall(data)
            finally:
                self._hang_up(client, server)

    def _answer(self, server: socket.socket, client: socket.socket) -> None:
        framer = Framer()
        pending: list[bytes] = []
        with suppress(OSError, BadFrame):
            while data := server.recv(_CHUNK):
                passed = []
                for message in framer.feed(data):
                    if message.startswith(b"N") and _MARK in message:
                        pending.append(message.partition(_MARK)[2].partition(b"\0")[0])
                        continue
                    passed.append(message)
                    if message.startswith((b"C", b"E", b"Z")):
                        # The log is written before a guard has its say.
                        self._heard += [] if message.startswith(b"E") else pending
                        pending = []
                client.sendall(b"".join(passed))
        self._hang_up(client, server)

    def _hang_up(self, *ends: socket.socket) -> None:
        for end in ends:
            self._sockets.discard(end)
            with suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)
