"""A review of one item or of a whole repository. It ends only through `review_closure`."""

from enum import StrEnum

from models.lifecycle import Conn, refuse, sources

PRACTICES = ["naming", "testing"]


class ReviewStatus(StrEnum):
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    COMPLETE = "COMPLETE"
    PARTIAL = "PARTIAL"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"

    def can_move_to(self, target: "ReviewStatus") -> bool:
        return target in TRANSITIONS[self]


ENDS = {ReviewStatus.COMPLETE, ReviewStatus.PARTIAL, ReviewStatus.FAILED, ReviewStatus.CANCELLED}

TRANSITIONS: dict[ReviewStatus, set[ReviewStatus]] = {
    ReviewStatus.QUEUED: {ReviewStatus.RUNNING, *ENDS},
    ReviewStatus.RUNNING: {ReviewStatus.RUNNING, ReviewStatus.QUEUED, *ENDS},
    ReviewStatus.COMPLETE: set(),
    ReviewStatus.PARTIAL: set(),
    ReviewStatus.FAILED: set(),
    ReviewStatus.CANCELLED: set(),
}


class Kind(StrEnum):
    ITEM = "ITEM"
    SCAN = "SCAN"


def submit(conn: Conn, kind: Kind, batch_id: int | None = None) -> int:
    """Queues a review, together with each practice that it will be held to."""
    [(id,)] = conn.execute(
        """with review as (insert into review (kind, batch_id) values (%s, %s) returning id),
                practices as (
                    insert into review_practice (review_id, name) select id, unnest(%s::text[]) from review)
           select id from review""",
        [kind, batch_id, PRACTICES],
    )
    return int(id)


def hold(conn: Conn, id: int) -> ReviewStatus:
    """The review's status, which cannot change until the caller's transaction ends.

    Whoever adds an item or a result holds the review first, or the closure could pass without seeing it.
    """
    [(status,)] = conn.execute("select status from review where id = %s for share", [id])
    return ReviewStatus(status)


def start(conn: Conn, id: int) -> bool:
    """A review that was requeued, or whose start is delivered twice, keeps its first start time."""
    started = conn.execute(
        """update review set status = 'RUNNING', started_at = coalesce(started_at, now())
           where id = %s and status = any(%s) and not cancel_requested""",
        [id, sources(ReviewStatus, ReviewStatus.RUNNING)],
    )
    return started.rowcount == 1 or refuse(conn, "review.start", id, "it has ended, or is being cancelled")


def requeue(conn: Conn, id: int) -> bool:
    requeued = conn.execute("update review set status = 'QUEUED' where id = %s and status = 'RUNNING'", [id])
    return requeued.rowcount == 1 or refuse(conn, "review.requeue", id, "it is not running")


def request_cancel(conn: Conn, id: int) -> bool:
    """Only asks. From now on the review cannot start, and its one possible end is CANCELLED."""
    asked = conn.execute(
        "update review set cancel_requested = true where id = %s and status = any(%s) and not cancel_requested",
        [id, sources(ReviewStatus, ReviewStatus.CANCELLED)],
    )
    return asked.rowcount == 1 or refuse(conn, "review.request_cancel", id, "it has ended, or was asked before")


def record_cost(conn: Conn, id: int, cost_usd: float) -> bool:
    """A cost is unknown until the provider's bill, or an operator, gives it."""
    recorded = conn.execute(
        "update review set cost_usd = %s where id = %s and status = any(%s) and cost_usd is null",
        [cost_usd, id, list(ENDS)],
    )
    return recorded.rowcount == 1 or refuse(conn, "review.record_cost", id, "it is open, or its cost is known")
