"""A permit for one call to a language model. A pool limits how many are active at once."""

from datetime import timedelta
from enum import StrEnum

from models.lifecycle import Conn, refuse

STALE_AFTER = timedelta(minutes=2)


class LlmCallPermitState(StrEnum):
    WAITING = "WAITING"
    ACTIVE = "ACTIVE"
    CLOSED = "CLOSED"

    def can_move_to(self, target: "LlmCallPermitState") -> bool:
        return target in TRANSITIONS[self]


TRANSITIONS: dict[LlmCallPermitState, set[LlmCallPermitState]] = {
    LlmCallPermitState.WAITING: {LlmCallPermitState.ACTIVE},
    LlmCallPermitState.ACTIVE: {LlmCallPermitState.CLOSED},
    LlmCallPermitState.CLOSED: set(),
}


def request(conn: Conn, pool: str, worker_id: str) -> int:
    insert = "insert into llm_call_permit (pool, worker_id) values (%s, %s) returning id"
    [(id,)] = conn.execute(insert, [pool, worker_id])
    return int(id)


def grant(conn: Conn, id: int) -> bool:
    """Two grants change different rows, so only the lock on their pool keeps both from taking its last place."""
    with conn.transaction():
        [(pool, max_active)] = conn.execute(
            """select name, max_active from llm_pool where name = (select pool from llm_call_permit where id = %s)
               for no key update""",
            [id],
        )
        granted = conn.execute(
            """update llm_call_permit set state = 'ACTIVE', granted_at = now(), renewed_at = clock_timestamp()
               where id = %s and state = 'WAITING'
                 and (select count(*) from llm_call_permit where pool = %s and state = 'ACTIVE') < %s""",
            [id, pool, max_active],
        )
        reason = "it is not waiting, or its pool is full"
        return granted.rowcount == 1 or refuse(conn, "llm_call_permit.grant", id, reason)


def renew(conn: Conn, id: int, worker_id: str) -> bool:
    """The heartbeat. A stale permit cannot come back, even before it is pruned."""
    renewed = conn.execute(
        """update llm_call_permit set renewed_at = clock_timestamp()
           where id = %s and worker_id = %s and state = 'ACTIVE' and renewed_at > clock_timestamp() - %s""",
        [id, worker_id, STALE_AFTER],
    )
    reason = "it is stale, not active, or another worker's"
    return renewed.rowcount == 1 or refuse(conn, "llm_call_permit.renew", id, reason)


def release(conn: Conn, id: int, worker_id: str) -> bool:
    released = conn.execute(
        """update llm_call_permit set state = 'CLOSED', closed_at = now()
           where id = %s and worker_id = %s and state = 'ACTIVE'""",
        [id, worker_id],
    )
    reason = "it is not active, or another worker's"
    return released.rowcount == 1 or refuse(conn, "llm_call_permit.release", id, reason)


def prune(conn: Conn) -> list[int]:
    """Frees the places of workers whose heartbeat has stopped."""
    pruned = conn.execute(
        """update llm_call_permit set state = 'CLOSED', closed_at = now()
           where id in (
               select id from llm_call_permit where state = 'ACTIVE' and renewed_at <= clock_timestamp() - %s
               for no key update skip locked)
           returning id""",
        [STALE_AFTER],
    )
    return [id for (id,) in pruned]
