"""The ways in which a review ends, and the one closure that serves them all."""

from enum import StrEnum

from models import outbox, review, review_item, review_practice
from models.lifecycle import Conn, refuse, sources
from models.review import Kind, ReviewStatus


class StopReason(StrEnum):
    BUDGET = "BUDGET"
    DEADLINE = "DEADLINE"
    SELECTION_REFUSED = "SELECTION_REFUSED"
    REPLACED = "REPLACED"
    CANCELLED_BY_ADMIN = "CANCELLED_BY_ADMIN"


ENDS_AS: dict[StopReason | None, ReviewStatus] = {
    None: ReviewStatus.COMPLETE,
    StopReason.BUDGET: ReviewStatus.PARTIAL,
    StopReason.DEADLINE: ReviewStatus.FAILED,
    StopReason.SELECTION_REFUSED: ReviewStatus.FAILED,
    StopReason.REPLACED: ReviewStatus.CANCELLED,
    StopReason.CANCELLED_BY_ADMIN: ReviewStatus.CANCELLED,
}


def end(conn: Conn, id: int, reason: StopReason | None) -> bool:
    """Without a reason to stop, the review is complete."""
    with conn.transaction():
        return close(conn, id, reason) or refuse(conn, "review.end", id, "it has ended, or is being cancelled")


def refuse_selection(conn: Conn, id: int) -> bool:
    """Ends a review that turns out, before it starts, to have nothing that it may read."""
    with conn.transaction():
        queued = conn.execute("select from review where id = %s and status = 'QUEUED' for no key update", [id])
        closed = queued.rowcount == 1 and close(conn, id, StopReason.SELECTION_REFUSED)
        return closed or refuse(conn, "review.refuse_selection", id, "it is not queued, or is being cancelled")


def replace(conn: Conn, id: int) -> bool:
    """A newer update of the item makes its review pointless, and gets a review of its own."""
    with conn.transaction():
        [(kind,)] = conn.execute("select kind from review where id = %s", [id])
        if kind != Kind.ITEM or not close(conn, id, StopReason.REPLACED):
            return refuse(conn, "review.replace", id, "it is a scan, or has ended")
        review.submit(conn, Kind.ITEM)
        return True


def close(conn: Conn, id: int, reason: StopReason | None) -> bool:
    """Ends the review and all that it owns. Call it inside a transaction, so that a crash leaves all or nothing."""
    status = ENDS_AS[reason]
    ended = conn.execute(
        """update review set status = %s, stop_reason = %s, completed_at = now()
           where id = %s and status = any(%s) and (not cancel_requested or %s)
           returning kind""",
        [status, reason, id, sources(ReviewStatus, status), status == ReviewStatus.CANCELLED],
    ).fetchone()
    if ended is None:
        return False
    [kind] = ended
    handed_down = reason or "EXECUTION_INCOMPLETE"
    if kind == Kind.ITEM:
        review_item.withhold_listed(conn, id, handed_down)
    review_practice.close_open(conn, id, handed_down)
    results = review_item.count_results(conn, id)
    if kind == Kind.SCAN:
        conn.execute("update review set report = jsonb_build_object('results', %s) where id = %s", [results, id])
    conn.execute("insert into review_end (review_id, ended_as) values (%s, %s)", [id, status])
    if results and status in (ReviewStatus.COMPLETE, ReviewStatus.PARTIAL):
        outbox.publish(conn, outbox.Topic.REVIEW_COMPLETED, id)
    return True
