"""Sessions that clients have closed, wiped and kept for the next that logs in alike. A new one costs several steps."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from statefence.postgres.catalog import Connection
from statefence.steps.wire import messages
from statefence.steps.wire.upstream import AGAIN, ask, hang_up

MOST = 8
_TELLING = re.compile(
    rb"pg_(?:backend_pid|stat_(?:get_)?(?:activity|backend|database)|my_temp_schema)|inet_client_port|setseed|dblink"
    rb"""|set_config"?\s*\((?!\s*'\w+')|\b(?:re)?set\s+(?:local\s+|session\s+)?"?\w+"?\s*\.|\bload\s+'"""
    rb"|\balter\s+(?:role|user|database|system)\b|\blanguage\s+pl(?!pgsql)|\breturns\s+event_trigger"
)
_DEFINITIONS = """
select pg_get_functiondef(oid) from pg_proc where oid >= 16384 and prokind in ('f', 'p')
union all select pg_get_ruledef(oid) from pg_rewrite where oid >= 16384
union all select pg_get_triggerdef(oid) from pg_trigger where tgqual is not null
union all select pg_get_constraintdef(oid) from pg_constraint where oid >= 16384 and contype = 'c'
union all select pg_get_expr(adbin, adrelid) from pg_attrdef
union all select typdefault from pg_type where typdefault is not null
union all select concat(pg_get_expr(polqual, polrelid), ' ', pg_get_expr(polwithcheck, polrelid)) from pg_policy
"""
_WIPE = messages.message(b"Q", b"discard all\0")


class Spare(NamedTuple):
    login: bytes
    """All that its client said until it was let in."""
    welcome: bytes
    """All that the server said once it had been."""
    server: socket.socket


def can_tell(sql: bytes) -> bool:
    """Whether `sql` may see or leave what DISCARD ALL does not wipe: which sessions exist, or a custom setting."""
    return bool(_TELLING.search(sql.lower()))


def schema_can_tell(conn: Connection, more: Iterable[str]) -> bool:
    texts = [*more, *(text for (text,) in conn.execute(_DEFINITIONS))]
    return any(can_tell(text.encode()) for text in texts if text)


class Spares:
    def __init__(self) -> None:
        self._kept: list[Spare] = []
        self.allowed = False
        self.closed = False

    def needs_password(self, login: bytes) -> bool:
        return any(spare.login.startswith(login) and spare.login != login for spare in self._kept)

    def take(self, login: bytes) -> Spare | None:
        for spare in [spare for spare in reversed(self._kept) if spare.login == login]:
            self._kept.remove(spare)
            # The server speaks unasked only to end a session.
            with suppress(OSError):
                try:
                    spare.server.recv(1)
                except AGAIN:
                    return spare
            spare.server.close()
        return None

    def keep(self, spare: Spare) -> bool:
        """Says whether it took the session, whose locks are then gone."""
        if self.closed or not self.allowed or not ask(spare.server, _WIPE):
            return False
        self._kept.append(spare)
        if len(self._kept) > MOST:
            hang_up(self._kept.pop(0).server)
        return True

    def close(self) -> None:
        """From here on, every client gets a new session."""
        self.closed = True
        while self._kept:
            hang_up(self._kept.pop().server)
