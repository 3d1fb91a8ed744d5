"""The proxy's own connection to the server, encrypted as the server's URL asks."""

import socket
import ssl
from contextlib import suppress
from pathlib import Path

from statefence.postgres.database import Database
from statefence.steps.wire.messages import ENCRYPTION_REQUESTS, TERMINATE, Framer

AGAIN = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
CHUNK = 1 << 16
_TIMEOUT = 10


def dial(database: Database) -> socket.socket:
    if isinstance(address := database.address, str):
        server = socket.socket(socket.AF_UNIX)
        try:
            server.connect(address)
        except OSError:
            server.close()
            raise
        return server
    server = socket.create_connection(address, _TIMEOUT)
    options = dict(database.options)
    mode = options.get("sslmode", "prefer")
    if database.plain or mode == "disable":
        return server
    server.sendall((8).to_bytes(4) + ENCRYPTION_REQUESTS[0].to_bytes(4))
    if server.recv(1) == b"S":
        return _context(mode, options).wrap_socket(server, server_hostname=database.host)
    if mode not in ("allow", "prefer"):
        server.close()
        raise ConnectionError("The server offers no TLS.")
    return server


def ask(server: socket.socket, query: bytes) -> bool:
    """Runs a simple query on an idle session, and says whether it worked."""
    framer, kinds = Framer(), b""
    with suppress(OSError):
        server.settimeout(_TIMEOUT)
        server.sendall(query)
        while b"Z" not in kinds and (data := server.recv(CHUNK)):
            kinds += b"".join(framed[:1] for framed in framer.feed(data))
        server.setblocking(False)
    return kinds.endswith(b"Z") and b"E" not in kinds


def hang_up(server: socket.socket, last_words: bytes = TERMINATE) -> None:
    """Waits until the server has acted on `last_words` and hung up too."""
    with server, suppress(OSError):
        server.settimeout(_TIMEOUT)
        server.sendall(last_words)
        while server.recv(CHUNK):
            pass


def _context(mode: str, options: dict[str, str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "verify-full"
    root, home = options.get("sslrootcert"), Path.home() / ".postgresql"
    if root == "system":
        context.load_default_certs()
    elif root or mode.startswith("verify"):
        context.load_verify_locations(root or home / "root.crt")
    else:
        context.verify_mode = ssl.CERT_NONE
    if (certificate := Path(options.get("sslcert") or home / "postgresql.crt")).is_file():
        key = options.get("sslkey") or home / "postgresql.key"
        context.load_cert_chain(certificate, key, options.get("sslpassword", ""))
    return context
