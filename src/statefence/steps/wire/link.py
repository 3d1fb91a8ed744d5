"""One client's connection through the proxy. It lets one piece at a time go to the server, and does no I/O."""

from collections import deque

from statefence.steps.wire import messages
from statefence.steps.wire.pieces import DEFERRED, Cutter, Piece, early_checks
from statefence.steps.wire.spares import can_tell
from statefence.steps.wire.statements import WORK

PINNED = b"statefence-actor-"
"""How the application name starts on a connection that only one actor uses."""

_READY, _ERROR, _KEY, _AUTH, _COPY_IN, _COPY_BOTH, _DONE = b"ZEKRGWC"
_ANSWERS = frozenset(b"123TnCIs")
_COPY_DATA = frozenset(b"dcf")
_TERMINATE = ord("X")
_WITH_SQL = frozenset(b"PQ")
_SASL = (10).to_bytes(4)
_LET_IN, _ASK_PASSWORD = (messages.message(b"R", code.to_bytes(4)) for code in (0, 3))


class Link:
    def __init__(self) -> None:
        self.to_server, self.to_client = bytearray(), bytearray()
        self.pinned: int | None = None
        """The actor that we opened it for, if we did."""
        self.pid = 0
        self.waiting: deque[Piece] = deque()
        self.flying: Piece | None = None
        """The piece that the server is working on."""
        self.in_transaction = False
        """Between BEGIN and its end."""
        self.uncommitted = False
        """Outside BEGIN, a statement has run that the next Sync will commit."""
        self.begun = self.wrote = False
        """Whether the open transaction has run a statement, and one that may have written."""
        self.error = ""
        """The SQLSTATE with which a piece last failed."""
        self.finely = False
        self.defers = False
        """Whether deferred triggers get a turn before each commit."""
        self._checked = False
        """They have had it, or the transaction has failed."""
        self._verdict = b""
        """The error that one of them raised, which the client expects in reply to its COMMIT."""
        self.leaving = False
        self._from_client, self._from_server = messages.Framer(starting=True), messages.Framer()
        self._cutter = Cutter()
        self.ready = False
        """The login is over."""
        self.copying = False
        """The server has asked the client for COPY data."""
        self.login, self.welcome = b"", b""
        """What the client said until it was let in, and the server from then until it was ready."""
        self.repeatable = True
        """Saying `login` again would be enough to be let in."""
        self.telling = False
        """It has sent SQL that could tell a used session from a new one."""
        self._asked = self._skipping = False
        self._answers = 0

    @property
    def unsettled(self) -> bool:
        """It has written, and the server has yet to answer the commit."""
        return self.wrote or ((piece := self.flying) is not None and piece.kind in ("commit", "write"))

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
        elif self.uncommitted and piece.is_sync:
            piece.kind = "commit"
        if self.defers and self.finely and piece.kind == "commit" and self.wrote and not self._checked:
            self.waiting.appendleft(piece := early_checks(in_block=self.in_transaction))
            self._checked = True
        return piece

    def hear_client(self, data: bytes) -> None:
        for framed in self._from_client.feed(data):
            self.telling = self.telling or (framed[0] in _WITH_SQL and can_tell(framed))
            if not self.login:
                self._greet(framed)
            elif framed[0] == _TERMINATE:
                self.leaving = True
            elif not self.ready or self.copying:
                self.to_server += framed
                self.login += b"" if self.ready else framed
            elif framed[0] in _COPY_DATA:
                self.waiting += self._cutter.feed(messages.FLUSH, finely=self.finely)
                if self.waiting:
                    self.waiting[-1].trailer.append(framed)
                else:
                    self.to_server += framed
            else:
                self.waiting += self._cutter.feed(framed, finely=self.finely)

    def ask_password(self) -> None:
        """In the server's place, which would."""
        self.hear_server(_ASK_PASSWORD)

    def dispatch(self, *, hold_commit: bool) -> Piece:
        """Sends the next piece. With `hold_commit`, a statement that would commit by itself stays open."""
        piece = self.waiting.popleft()
        if self._skipping and not piece.is_sync:
            # After an error the server discards everything up to the Sync.
            return piece
        self._pass_on(piece)
        self.flying, self._answers = piece, piece.replies
        if piece.kind in ("begin", "commit", "rollback"):
            self.in_transaction, self.uncommitted = piece.kind == "begin", False
            if not self.in_transaction:
                self.begun = self.wrote = self._checked = False
        elif piece.kind in WORK:
            self.begun, self.wrote = True, self.wrote or piece.kind != "read"
            self.uncommitted |= piece.kind == "write" and not self.in_transaction
        if not piece.syncs:
            holds = hold_commit and self.uncommitted and piece.kind != "other"
            piece.syncs = bool(self.waiting and self.waiting[0].is_sync and not holds)
            self._pass_on(self.waiting.popleft() if piece.syncs else Piece(messages.FLUSH))
        return piece

    def hear_server(self, data: bytes) -> None:
        for framed in self._from_server.feed(data):
            kind, piece = framed[0], self.flying
            if not self.ready:
                framed = self._handshake(framed)
            if piece and kind == _ERROR and kind in piece.hidden:
                self._verdict = framed
                continue
            if piece and kind == _DONE and self._verdict:
                kind, framed, self._verdict = _ERROR, self._verdict, b""
            if piece is None or kind not in piece.hidden:
                self.to_client += framed
            if kind == _READY:
                self.ready, self.in_transaction = True, framed[5:6] != b"I"
                if not self.in_transaction:
                    self.begun = self.wrote = False
                self._checked = framed[5:6] == b"E" or (
                    piece is not None and piece.text == DEFERRED and self.in_transaction
                )
                self.flying = None
                self.uncommitted = self.copying = self._skipping = False
            elif piece is None:
                continue
            elif kind == _ERROR:
                fields = (field for field in framed[5:].split(b"\0") if field.startswith(b"C"))
                self.error, self.uncommitted = next(fields, b"")[1:].decode(errors="replace"), False
                if not piece.syncs:
                    self.flying, self._skipping = None, True
            elif kind in (_COPY_IN, _COPY_BOTH):
                self.copying = True
                # The server waits for these: the Sync that it ignores during COPY, and the one that ends it.
                while self.waiting and self.waiting[0].is_sync:
                    piece.syncs = True
                    self._pass_on(self.waiting.popleft())
            elif kind in _ANSWERS and not piece.syncs:
                self._answers -= 1
                self.flying = piece if self._answers else None

    def _pass_on(self, piece: Piece) -> None:
        self.to_server += piece.data
        self.to_server += b"".join(piece.trailer)

    def _greet(self, framed: bytes) -> None:
        if messages.request_code(framed) in messages.ENCRYPTION_REQUESTS:
            self.to_client += b"N"
            return
        self.login = framed
        words = framed[8:].split(b"\0")
        name = dict(zip(words[::2], words[1::2], strict=False)).get(b"application_name", b"")
        if name.startswith(PINNED) and (number := name.removeprefix(PINNED)).isdigit():
            self.pinned = int(number)
        self.to_server += framed

    def _handshake(self, framed: bytes) -> bytes:
        if framed == _ASK_PASSWORD:
            asked, self._asked = self._asked, True
            return b"" if asked else framed
        self.welcome += framed
        self.repeatable &= framed[0] != _AUTH or framed == _LET_IN
        if framed[0] == _KEY:
            self.pid = int.from_bytes(framed[5:9])
        elif framed[0] == _AUTH and framed[5:9] == _SASL:
            # The client has no TLS to bind to, even where our side of the proxy has.
            return messages.message(b"R", framed[5:].replace(b"SCRAM-SHA-256-PLUS\0", b""))
        return framed
