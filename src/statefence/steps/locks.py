"""What PostgreSQL says about who waits for whom. Locks are never modelled."""

import json
from collections.abc import Container, Iterable

from statefence.postgres.channel import Channel, Query
from statefence.postgres.database import Database
from statefence.postgres.oids import INT4

STATEMENT_SHOWN = 200

_BLOCKERS = Query("select to_json(pg_blocking_pids($1) || pg_safe_snapshot_blocking_pids($1))", [INT4])
_CANCEL = Query("select pg_cancel_backend($1)", [INT4])
_QUEUED = Query(
    "select from pg_locks where pid = $1 "
    "and (locktype in ('relation', 'tuple') and not granted or locktype = 'advisory' and mode = 'ShareLock')",
    [INT4],
)
_END_TRANSACTIONS = """
with open as materialized (
    select pid, state, wait_event_type, query from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()
      and xact_start is not null and (%(backends)s::int[] is null or pid = any(%(backends)s))
)
select state = 'active', wait_event_type = 'Lock', query, pg_terminate_backend(pid) from open order by 1 desc, pid
"""


class Locks:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def holders(self, backend: int, known: Container[int]) -> set[int]:
        """The `known` backends that `backend` waits for, also where others stand between them."""
        seen, todo = set[int](), [backend]
        while todo:
            [result] = self._channel.run((_BLOCKERS, [b"%d" % todo.pop()]))
            found = set(json.loads(result.get_value(0, 0) or b"[]")) - seen
            seen |= found
            todo += [pid for pid in found if pid and pid not in known]
        return {pid for pid in seen if pid in known}

    def may_be_reordered(self, backends: Iterable[int]) -> bool:
        """Whether one of them may only be queueing, so that the server could undo their cycle by letting it pass."""
        return any(self._channel.run((_QUEUED, [b"%d" % backend]))[0].ntuples for backend in backends)

    def cancel(self, backends: Iterable[int]) -> None:
        for backend in backends:
            self._channel.run((_CANCEL, [b"%d" % backend]))


def end_transactions(database: Database, backends: list[int] | None) -> str:
    """Ends the open transactions of `backends`, or of all, and says what the first of them was doing."""
    with database.connect() as conn:
        ended = conn.execute(_END_TRANSACTIONS, {"backends": backends}).fetchall()
    if not ended:
        return ""
    active, locked, query, _ = ended[0]
    doing = "was waiting for a lock in" if locked else "was running" if active else "was left open after"
    return f" Its transaction {doing}: {' '.join(database.redact(query).split()):.{STATEMENT_SHOWN}}"
