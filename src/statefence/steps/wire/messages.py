"""The framing of PostgreSQL's wire protocol, and the few messages that the proxy writes itself."""

from struct import Struct

_LENGTH = Struct("!i")
MAX_MESSAGE = 1 << 30
MAX_STARTUP = 10_004
"""The server's own limits."""

ENCRYPTION_REQUESTS = (80877103, 80877104)


class BadFrame(ValueError):
    """The peer does not speak the protocol."""


class Framer:
    """Cuts a stream into whole messages, however it arrives."""

    def __init__(self, *, starting: bool = False) -> None:
        self.starting = starting
        """A client's first messages have no type byte."""
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        buffer, messages, at = self._buffer, [], 0
        buffer += data
        while len(buffer) - at >= (head := 4 if self.starting else 5):
            [length] = _LENGTH.unpack_from(buffer, at + head - 4)
            if not (8 <= length <= MAX_STARTUP if self.starting else 4 <= length <= MAX_MESSAGE):
                raise BadFrame(f"A message cannot be {length} bytes long.")
            if len(buffer) < (end := at + head - 4 + length):
                break
            messages.append(bytes(buffer[at:end]))
            self.starting = self.starting and request_code(messages[-1]) in ENCRYPTION_REQUESTS
            at = end
        del buffer[:at]
        return messages


def request_code(first_message: bytes) -> int:
    return int.from_bytes(first_message[4:8])


def message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + _LENGTH.pack(len(body) + 4) + body


def strings(framed: bytes, count: int) -> list[bytes]:
    """The first `count` zero-ended strings of a message."""
    found = framed[5:].split(b"\0", count)
    if len(found) <= count:
        raise BadFrame("A message ends inside a string.")
    return found[:count]


def extended(statement: bytes) -> bytes:
    """What runs `statement` as a simple query would, but leaves its transaction open until a Sync."""
    return message(b"P", b"\0" + statement + b"\0\0\0") + _RUN_UNNAMED


def aside(statement: bytes) -> bytes:
    """Five messages that run `statement` and leave the client's unnamed statement and portal as they are."""
    name = b"statefence\0"
    close = message(b"C", b"S" + name)
    run = message(b"P", name + statement + b"\0\0\0") + message(b"B", name * 2 + b"\0" * 6)
    return close + run + message(b"E", name + b"\0" * 4) + close


SYNC, FLUSH, TERMINATE = message(b"S"), message(b"H"), message(b"X")
_RUN_UNNAMED = message(b"B", b"\0" * 8) + message(b"D", b"P\0") + message(b"E", b"\0" * 5)
