"""The lease on an action, and the stamp that keeps an at-most-once write from being sent twice.

A worker claims, commits `begin_write`, makes the outside call with no transaction open, and then ends the action.
If it dies after the stamp, nobody can tell whether the call went out.
"""

from dataclasses import dataclass
from datetime import timedelta

from psycopg.rows import class_row

from models.agent_action import AgentActionState
from models.lifecycle import Conn, refuse

LEASE = timedelta(minutes=5)
TIME_TO_WRITE = timedelta(seconds=60)

STOP_REASONS = {
    AgentActionState.DONE: "COMPLETED",
    AgentActionState.UNCERTAIN: "NO_ANSWER",
    AgentActionState.FAILED: "REJECTED",
    AgentActionState.CANCELLED: "OBSOLETE",
}


@dataclass(frozen=True)
class Lease:
    id: int
    lease_epoch: int


def claim(conn: Conn) -> Lease | None:
    """Takes the head of a free lane, or takes over a lapsed lease where it is safe to try again."""
    claimed = conn.cursor(row_factory=class_row(Lease)).execute(
        """update agent_action
           set state = 'EXECUTING', lease_epoch = lease_epoch + 1, attempts = attempts + 1,
               leased_until = clock_timestamp() + %s
           where id = (
               select id from agent_action action
               where (state = 'ADMITTED' and due_at <= clock_timestamp()
                      and (expires_at is null or expires_at > clock_timestamp())
                      and not exists (
                          select from agent_action other
                          where other.lane_key = action.lane_key
                            and (other.state = 'EXECUTING' or other.state = 'ADMITTED' and other.id < action.id)))
                  or (state = 'EXECUTING' and leased_until <= clock_timestamp() and attempts < max_attempts
                      and not (at_most_once and write_started_at is not null))
               order by id limit 1 for no key update skip locked)
           returning id, lease_epoch""",
        [LEASE],
    )
    return claimed.fetchone()


def begin_write(conn: Conn, id: int, lease_epoch: int) -> bool:
    """Permits one outside call, if enough of the lease is left to finish it."""
    stamped = conn.execute(
        """with stamped as (
               update agent_action set write_started_at = clock_timestamp()
               where id = %s and state = 'EXECUTING' and lease_epoch = %s and leased_until > clock_timestamp() + %s
                 and (write_started_at is null or not at_most_once)
               returning id, lease_epoch)
           insert into agent_action_write (action_id, lease_epoch) table stamped""",
        [id, lease_epoch, TIME_TO_WRITE],
    )
    reason = "the lease is lost or too short, or its one write has begun"
    return stamped.rowcount == 1 or refuse(conn, "agent_action.begin_write", id, reason)


def end(conn: Conn, id: int, lease_epoch: int, outcome: AgentActionState) -> bool:
    """The holder knows what happened, so its word counts even after the lease has lapsed."""
    ended = _end(conn, id, lease_epoch, outcome, STOP_REASONS[outcome])
    return ended or refuse(conn, "agent_action.end", id, "the lease is lost")


def retry(conn: Conn, id: int, lease_epoch: int) -> bool:
    """For a holder that can prove that nothing was written. On the last attempt the action fails."""
    with conn.transaction():
        held = conn.execute(
            """select attempts < max_attempts from agent_action
               where id = %s and state = 'EXECUTING' and lease_epoch = %s for no key update""",
            [id, lease_epoch],
        ).fetchone()
        if held is None:
            return refuse(conn, "agent_action.retry", id, "the lease is lost")
        [attempts_left] = held
        conn.execute("delete from agent_action_write where action_id = %s", [id])
        if not attempts_left:
            return _end(conn, id, lease_epoch, AgentActionState.FAILED, "ATTEMPTS_EXHAUSTED")
        conn.execute(
            "update agent_action set state = 'ADMITTED', leased_until = null, write_started_at = null where id = %s",
            [id],
        )
        return True


def defer(conn: Conn, id: int, lease_epoch: int) -> bool:
    """Puts off an action that could not be tried, such as under a rate limit, and refunds the attempt."""
    deferred = conn.execute(
        """update agent_action
           set state = 'ADMITTED', leased_until = null, attempts = attempts - 1,
               due_at = clock_timestamp() + interval '1 minute'
           where id = %s and state = 'EXECUTING' and lease_epoch = %s and write_started_at is null""",
        [id, lease_epoch],
    )
    return deferred.rowcount == 1 or refuse(conn, "agent_action.defer", id, "the lease is lost, or a write has begun")


def reap(conn: Conn) -> list[int]:
    """Ends the actions whose lease has lapsed and which no claim may take over."""
    ended = conn.execute(
        """update agent_action
           set state = case when write_started_at is null then 'FAILED' else 'UNCERTAIN' end,
               stop_reason = case when write_started_at is null then 'ATTEMPTS_EXHAUSTED'
                                  else 'LEASE_LOST_AFTER_WRITE' end,
               ended_at = now(), leased_until = null, payload = null
           where id in (
               select id from agent_action
               where state = 'EXECUTING' and leased_until <= clock_timestamp()
                 and (attempts >= max_attempts or at_most_once and write_started_at is not null)
               for no key update skip locked)
           returning id"""
    )
    return [id for (id,) in ended]


def _end(conn: Conn, id: int, lease_epoch: int, target: AgentActionState, stop_reason: str) -> bool:
    ended = conn.execute(
        """update agent_action set state = %s, stop_reason = %s, ended_at = now(), leased_until = null, payload = null
           where id = %s and state = 'EXECUTING' and lease_epoch = %s""",
        [target, stop_reason, id, lease_epoch],
    )
    return ended.rowcount == 1
