"""Groups what a client sends into pieces that hold at most one statement each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from statefence.steps.wire import messages
from statefence.steps.wire.statements import Kind, classify, split

_PARSE, _BIND, _EXECUTE, _DESCRIBE, _CLOSE, _SYNC, _FLUSH, _QUERY, _CALL = b"PBEDCSHQF"
_ADDED_REPLIES = frozenset(b"12n")
DEFERRED = b"(deferred triggers)"


@dataclass(slots=True)
class Piece:
    data: bytes
    kind: Kind = "free"
    text: bytes = b""
    replies: int = 0
    """How many messages of the extended protocol it holds that each get an answer."""
    syncs: bool = False
    """It ends with ReadyForQuery."""
    hidden: frozenset[int] = frozenset()
    """Types of reply that the client did not ask for."""
    trailer: list[bytes] = field(default_factory=list)
    """COPY data that the client sent without waiting to be asked."""

    @property
    def is_sync(self) -> bool:
        return self.data == messages.SYNC


def early_checks(*, in_block: bool) -> Piece:
    """Runs now what the commit would run first. Outside BEGIN the server warns of that, and does it."""
    data = messages.aside(b"set constraints all immediate")
    if in_block:
        return Piece(data + messages.SYNC, "write", DEFERRED, syncs=True, hidden=frozenset(b"123CEZ"))
    return Piece(data, "write", DEFERRED, 5, hidden=frozenset(b"123CN"))


class Cutter:
    """A Sync is a piece of its own, because outside BEGIN and COMMIT it is the commit."""

    def __init__(self) -> None:
        self._statements: dict[bytes, bytes] = {}
        self._portals: dict[bytes, bytes] = {}
        self._data = b""
        self._replies = 0
        self._text: bytes | None = None

    def feed(self, framed: bytes, *, finely: bool) -> Iterator[Piece]:
        """With `finely`, a simple query is also cut into its statements and its commit."""
        kind = framed[0]
        if kind in (_SYNC, _FLUSH, _QUERY, _CALL) or self._text is not None:
            yield from self._finish()
        if kind == _SYNC:
            yield Piece(framed, syncs=True)
        elif kind == _CALL:
            yield Piece(framed, "other", b"(function call)", syncs=True)
        elif kind == _QUERY:
            [text] = messages.strings(framed, 1)
            if finely and (parts := split(text)):
                yield from (Piece(messages.extended(p), classify(p), p, 4, hidden=_ADDED_REPLIES) for p in parts)
                yield Piece(messages.SYNC, syncs=True)
            else:
                yield Piece(framed, classify(text), text, syncs=True)
        elif kind != _FLUSH:
            self._add(kind, framed)

    def _add(self, kind: int, framed: bytes) -> None:
        if kind == _PARSE:
            name, self._statements[name] = messages.strings(framed, 2)
        elif kind == _BIND:
            portal, name = messages.strings(framed, 2)
            self._portals[portal] = self._statements.get(name, b"execute " + name)
        elif kind == _EXECUTE:
            self._text = self._portals.get(messages.strings(framed, 1)[0], b"fetch")
        elif kind == _CLOSE:
            (self._statements if framed[5:6] == b"S" else self._portals).pop(framed[6:-1], None)
        elif kind != _DESCRIBE:
            raise messages.BadFrame(f"No client message has the type {kind}.")
        self._data += framed
        self._replies += 1

    def _finish(self) -> Iterator[Piece]:
        if self._data:
            yield Piece(self._data, classify(self._text) if self._text else "free", self._text or b"", self._replies)
        self._data, self._replies, self._text = b"", 0, None
