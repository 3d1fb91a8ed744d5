"""One client's connection through the proxy. It lets one piece at a time go to the server, and does no I/O."""

from collections import deque

from statefence.steps.wire import messages
from statefence.steps.wire.pieces import Cutter, Piece

_READY, _ERROR, _KEY, _AUTH, _COPY_IN, _COPY_BOTH = b"ZEKRGW"
_ANSWERS = frozenset(b"123TnCIs")
_COPY_DATA = frozenset(b"dcf")
_TERMINATE = ord("X")
_SASL = (10).to_bytes(4)


class Link:
    def __init__(self) -> None:
        self.to_server, self.to_client = bytearray(), bytearray()
        self.startup: dict[bytes, bytes] = {}
        self.pid = 0
        self.waiting: deque[Piece] = deque()
        self.flying: Piece | None = None
        """The piece that the server is working on."""
        self.in_transaction = False
        """Between BEGIN and its end."""
        self.uncommitted = False
        """Outside BEGIN, a statement has run that the next Sync will commit."""
        self.error = ""
        """The SQLSTATE with which a piece last failed."""
        self.finely = False
        self.leaving = False
        self._from_client, self._from_server = messages.Framer(starting=True), messages.Framer()
        self._cutter = Cutter()
        self._greeted = self._ready = self._copying = self._skipping = False
        self._answers = 0

    @property
    def idle(self) -> bool:
        return not (self.flying or self.waiting or self.in_transaction or self.uncommitted)

    @property
    def next(self) -> Piece | None:
        """The piece that can go now."""
        if self.flying or not self.waiting:
            return None
        piece = self.waiting[0]
        if self._skipping:
            piece.kind = "free"
        elif self.uncommitted and piece.syncs and not piece.text:
            piece.kind = "commit"
        return piece

    def hear_client(self, data: bytes) -> None:
        for framed in self._from_client.feed(data):
            if not self._greeted:
                self._greet(framed)
            elif framed[0] == _TERMINATE:
                self.leaving = True
            elif not self._ready or self._copying or framed[0] in _COPY_DATA:
                self.to_server += framed
            else:
                self.waiting += self._cutter.feed(framed, finely=self.finely)

    def dispatch(self, *, hold_commit: bool) -> Piece:
        """Sends the next piece. With `hold_commit`, a statement that would commit by itself stays open."""
        piece = self.waiting.popleft()
        if self._skipping and not (piece.syncs and not piece.text):
            # After an error the server discards everything up to the Sync.
            return piece
        self.to_server += piece.data
        self.flying, self._answers = piece, piece.replies
        if piece.kind in ("begin", "commit", "rollback"):
            self.in_transaction, self.uncommitted = piece.kind == "begin", False
        elif piece.kind == "write" and not self.in_transaction:
            self.uncommitted = True
        if not piece.syncs:
            follows = self.waiting[0] if self.waiting else None
            holds = hold_commit and self.uncommitted and piece.kind != "other"
            piece.syncs = bool(follows and follows.syncs and not follows.text and not holds)
            self.to_server += self.waiting.popleft().data if piece.syncs else messages.FLUSH
        return piece

    def hear_server(self, data: bytes) -> None:
        for framed in self._from_server.feed(data):
            kind, piece = framed[0], self.flying
            if not self._ready:
                framed = self._handshake(framed)
            if piece is None or kind not in piece.hidden:
                self.to_client += framed
            if kind == _READY:
                self._ready, self.in_transaction = True, framed[5:6] != b"I"
                self.flying = None
                self.uncommitted = self._copying = self._skipping = False
            elif piece is None:
                continue
            elif kind == _ERROR:
                fields = (field for field in framed[5:].split(b"\0") if field.startswith(b"C"))
                self.error, self.uncommitted = next(fields, b"")[1:].decode(errors="replace"), False
                if not piece.syncs:
                    self.flying, self._skipping = None, True
            elif kind in (_COPY_IN, _COPY_BOTH):
                self._copying = True
            elif kind in _ANSWERS and not piece.syncs:
                self._answers -= 1
                self.flying = piece if self._answers else None

    def _greet(self, framed: bytes) -> None:
        if messages.request_code(framed) in messages.ENCRYPTION_REQUESTS:
            self.to_client += b"N"
            return
        self._greeted = True
        words = framed[8:].split(b"\0")
        self.startup = dict(zip(words[::2], words[1::2], strict=False))
        self.to_server += framed

    def _handshake(self, framed: bytes) -> bytes:
        if framed[0] == _KEY:
            self.pid = int.from_bytes(framed[5:9])
        elif framed[0] == _AUTH and framed[5:9] == _SASL:
            # The client has no TLS to bind to, even where our side of the proxy has.
            return messages.message(b"R", framed[5:].replace(b"SCRAM-SHA-256-PLUS\0", b""))
        return framed
