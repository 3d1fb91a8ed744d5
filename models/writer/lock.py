"""A run's state, and the fenced lock that lets one run at a time write to a destination.

The fence is the run's id, which is never used twice. Row locks are taken in one order: the lock, the run, its data.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from models.lifecycle import Conn, refuse, sources
from models.writer.contract import RunContext

LEASE = timedelta(minutes=10)


class WriterRunState(StrEnum):
    OPEN = "OPEN"
    COMMITTED = "COMMITTED"
    ABORTED = "ABORTED"
    LOST = "LOST"

    def can_move_to(self, target: "WriterRunState") -> bool:
        return target in TRANSITIONS[self]


TRANSITIONS: dict[WriterRunState, set[WriterRunState]] = {
    WriterRunState.OPEN: {WriterRunState.COMMITTED, WriterRunState.ABORTED, WriterRunState.LOST},
    WriterRunState.COMMITTED: set(),
    WriterRunState.ABORTED: set(),
    WriterRunState.LOST: set(),
}


class AlreadyRunning(Exception):
    """Another run holds the destination's lock, or this run's id has been used."""


class LockLost(Exception):
    """The run has ended, or its lock lapsed and was stolen."""


@dataclass(frozen=True)
class Lock:
    conn: Conn
    destination: str
    run_id: str

    @contextmanager
    def held(self, event: str) -> Iterator[None]:
        """A transaction during which the lock cannot be stolen. It renews the lease, so a busy run is not robbed."""
        with self.conn.transaction():
            renewed = self.conn.execute(
                "update writer_lock set leased_until = clock_timestamp() + %s where destination = %s and run_id = %s",
                [LEASE, self.destination, self.run_id],
            )
            if renewed.rowcount:
                yield
                return
        refuse(self.conn, f"writer_run.{event}", self.run_id, "it does not hold the lock")
        raise LockLost(self.run_id)

    @contextmanager
    def committing(self) -> Iterator[None]:
        """The caller's swap or sweep, the run's end and the unlock, in one transaction."""
        with self.held("commit"):
            yield
            self._release(WriterRunState.COMMITTED, None)

    def abort(self, error: BaseException) -> None:
        """Changes nothing once the run has ended, as it has after a commit whose reply was lost."""
        with suppress(LockLost), self.held("abort"):
            self._release(WriterRunState.ABORTED, repr(error))

    def _release(self, state: WriterRunState, reason: str | None) -> None:
        self.conn.execute("delete from writer_lock where destination = %s", [self.destination])
        _end(self.conn, self.run_id, state, reason)


@contextmanager
def acquiring(conn: Conn, destination: str, context: RunContext) -> Iterator[None]:
    """Opens a run in one transaction with the caller's set-up, so that a failed set-up leaves no lock."""
    try:
        with conn.transaction():
            steal(conn, destination)
            taken = conn.execute(
                """with run as (
                       insert into writer_run (id, destination, started_at) values (%s, %s, %s)
                       on conflict do nothing returning id, destination)
                   insert into writer_lock (destination, run_id, leased_until)
                   select destination, id, clock_timestamp() + %s from run
                   on conflict do nothing""",
                [context.run_id, destination, context.started_at, LEASE],
            )
            if not taken.rowcount:
                raise AlreadyRunning(destination)
            yield
    except AlreadyRunning:
        refuse(conn, "writer_run.open", context.run_id, "the lock is held, or the run's id has been used")
        raise


def steal(conn: Conn, destination: str) -> bool:
    """Takes the lock from a run whose lease has lapsed. The check is part of the delete, so only one stealer wins."""
    with conn.transaction():
        lapsed = conn.execute(
            "delete from writer_lock where destination = %s and leased_until < clock_timestamp() returning run_id",
            [destination],
        ).fetchone()
        if lapsed:
            _end(conn, lapsed[0], WriterRunState.LOST, "its lease lapsed")
    return lapsed is not None


def _end(conn: Conn, run_id: str, state: WriterRunState, reason: str | None) -> None:
    """Every end goes through here. A run that does not commit takes its collection with it, also after a crash."""
    conn.execute(
        """update writer_run set state = %s, stop_reason = %s, ended_at = clock_timestamp()
           where id = %s and state = any(%s)""",
        [state, reason, run_id, sources(WriterRunState, state)],
    )
    if state is not WriterRunState.COMMITTED:
        conn.execute("delete from writer_collection where run_id = %s", [run_id])
