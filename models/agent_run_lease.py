"""The lease on a run: claim, heartbeat, the holder's writes, and the reaper.

Every claim raises `lease_epoch`. That is the fence: a holder that was paused while its run went to another worker
still has the old epoch, and none of its writes match.
"""

from dataclasses import dataclass
from datetime import timedelta

from psycopg.rows import class_row

from models.lifecycle import Conn, refuse

LEASE = timedelta(minutes=5)
BACKOFF_SECONDS = [10, 60, 300]
"""The wait before each retry. The last one serves for all further retries."""


@dataclass(frozen=True)
class Lease:
    id: int
    lease_epoch: int


def claim(conn: Conn) -> Lease | None:
    """Leases the oldest open run of a key, in an active workspace. The unique index decides between close rivals."""
    claimed = conn.cursor(row_factory=class_row(Lease)).execute(
        """update agent_run
           set state = 'LEASED', lease_epoch = lease_epoch + 1, leased_until = clock_timestamp() + %s,
               started_at = coalesce(started_at, now())
           where id = (
               select run.id from workspace join agent_run run on run.workspace_id = workspace.id
               where run.state = 'QUEUED' and workspace.status = 'ACTIVE'
                 and run.available_at <= clock_timestamp()
                 and (run.deadline is null or run.deadline > clock_timestamp())
                 and not exists (
                     select from agent_run other
                     where (other.workspace_id, other.concurrency_key) = (run.workspace_id, run.concurrency_key)
                       and (other.state = 'LEASED' or other.state = 'QUEUED' and other.id < run.id))
               order by run.id limit 1
               for share of workspace skip locked for no key update of run skip locked)
           returning id, lease_epoch""",
        [LEASE],
    )
    return claimed.fetchone()


def renew(conn: Conn, id: int, lease_epoch: int) -> bool:
    """The heartbeat. A lapsed lease belongs to the reaper, even before the reaper comes."""
    renewed = conn.execute(
        """update agent_run set leased_until = clock_timestamp() + %s
           where id = %s and state = 'LEASED' and lease_epoch = %s and leased_until > clock_timestamp()""",
        [LEASE, id, lease_epoch],
    )
    return renewed.rowcount == 1 or refuse(conn, "agent_run.renew", id, "the lease is lost or has lapsed")


def write_output(conn: Conn, id: int, lease_epoch: int) -> bool:
    """The write goes to another table, so FOR SHARE must keep the lease in place until it commits."""
    written = conn.execute(
        """insert into agent_run_output (run_id, lease_epoch)
           select id, lease_epoch from agent_run
           where id = %s and state = 'LEASED' and lease_epoch = %s and leased_until > clock_timestamp()
           for share""",
        [id, lease_epoch],
    )
    return written.rowcount == 1 or refuse(conn, "agent_run.write_output", id, "the lease is lost or has lapsed")


def end(conn: Conn, id: int, lease_epoch: int) -> bool:
    """Finished work counts even if the lease has lapsed, as long as nobody has taken it away."""
    ended = conn.execute(
        """update agent_run set state = 'ENDED', stop_reason = 'COMPLETED', ended_at = now(), leased_until = null
           where id = %s and state = 'LEASED' and lease_epoch = %s""",
        [id, lease_epoch],
    )
    return ended.rowcount == 1 or refuse(conn, "agent_run.end", id, "the lease is lost")


def requeue(conn: Conn, id: int, lease_epoch: int) -> bool:
    """Gives the run back. One with no retry left stays leased, until the reaper ends it."""
    with conn.transaction():
        held = conn.execute(
            """select from agent_run where id = %s and state = 'LEASED' and lease_epoch = %s and retries < max_retries
               for no key update""",
            [id, lease_epoch],
        )
        if held.rowcount == 0:
            return refuse(conn, "agent_run.requeue", id, "the lease is lost, or no retry is left")
        _retry(conn, [id])
        return True


def reap(conn: Conn) -> list[int]:
    """Requeues the runs whose lease has lapsed. Any number of reapers may run at once."""
    with conn.transaction():
        lapsed = conn.execute(
            """select id from agent_run
               where state = 'LEASED' and leased_until <= clock_timestamp() and retries < max_retries
                 and (deadline is null or deadline > clock_timestamp())
               for no key update skip locked"""
        )
        ids = [id for (id,) in lapsed]
        if ids:
            _retry(conn, ids)
        return ids


def end_expired(conn: Conn) -> list[int]:
    """The reaper's other half: ends the runs that are past their deadline, or lost their last lease."""
    ended = conn.execute(
        """update agent_run
           set state = 'ENDED', ended_at = now(), leased_until = null,
               stop_reason = case when deadline <= clock_timestamp() then 'DEADLINE' else 'ATTEMPTS_EXHAUSTED' end
           where id in (
               select id from agent_run
               where state <> 'ENDED'
                 and (deadline <= clock_timestamp() or leased_until <= clock_timestamp() and retries >= max_retries)
               for no key update skip locked)
           returning id"""
    )
    return [id for (id,) in ended]


def _retry(conn: Conn, ids: list[int]) -> None:
    """The caller has locked the runs in an earlier statement, so this one sees all of their output."""
    conn.execute(
        """with discarded as (delete from agent_run_output where run_id = any(%(ids)s))
           update agent_run
           set state = 'QUEUED', leased_until = null, retries = retries + 1,
               available_at = clock_timestamp()
                   + make_interval(secs => (%(backoff)s::int[])[least(retries + 1, cardinality(%(backoff)s))])
           where id = any(%(ids)s) and state = 'LEASED'""",
        {"ids": ids, "backoff": BACKOFF_SECONDS},
    )
