"""A small process that accepts the proxy's connections and hands them over.

libpq's PQcancel waits until its request is hung up on, and Python's drivers keep the interpreter locked meanwhile,
so no thread of the proxy's own process could answer. It is run by its path, and imports nothing of statefence.
"""

import select
import socket
import sys
from contextlib import suppress

CANCEL, SESSION = b"C", b"S"
_CANCEL_REQUEST = (80877102).to_bytes(4)


def serve(proxy: socket.socket, listeners: list[socket.socket]) -> None:
    """Ends when the proxy does."""
    silent: list[socket.socket] = []
    while proxy not in (ready := select.select([proxy, *listeners, *silent], [], [])[0]):
        for end in ready:
            with suppress(OSError):
                if end in listeners:
                    silent.append(end.accept()[0])
                    continue
                silent.remove(end)
                with end:
                    cancels = end.recv(8, socket.MSG_PEEK)[4:] == _CANCEL_REQUEST
                    socket.send_fds(proxy, [CANCEL if cancels else SESSION], [end.fileno()])
                    if cancels:
                        end.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    sockets = [socket.socket(fileno=int(number)) for number in sys.argv[1:]]
    serve(sockets[0], sockets[1:])
