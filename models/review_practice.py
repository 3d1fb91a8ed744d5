"""One practice that a review holds its items to."""

from enum import StrEnum

from models import review
from models.lifecycle import Conn, refuse, sources


class ReviewPracticeStatus(StrEnum):
    QUEUED = "QUEUED"
    READY = "READY"
    RUNNING = "RUNNING"
    DONE = "DONE"
    WITHHELD = "WITHHELD"
    FAILED = "FAILED"

    def can_move_to(self, target: "ReviewPracticeStatus") -> bool:
        return target in TRANSITIONS[self]


ENDS = {ReviewPracticeStatus.DONE, ReviewPracticeStatus.WITHHELD, ReviewPracticeStatus.FAILED}

TRANSITIONS: dict[ReviewPracticeStatus, set[ReviewPracticeStatus]] = {
    ReviewPracticeStatus.QUEUED: {ReviewPracticeStatus.READY, ReviewPracticeStatus.WITHHELD},
    ReviewPracticeStatus.READY: {ReviewPracticeStatus.RUNNING, *ENDS},
    ReviewPracticeStatus.RUNNING: ENDS,
    ReviewPracticeStatus.DONE: set(),
    ReviewPracticeStatus.WITHHELD: set(),
    ReviewPracticeStatus.FAILED: set(),
}


def select(conn: Conn, id: int, items: int) -> bool:
    """Lists the items to which the practice applies."""
    with conn.transaction():
        [(review_id,)] = conn.execute("select review_id from review_practice where id = %s", [id])
        review.hold(conn, review_id)
        if not _move(conn, id, ReviewPracticeStatus.READY):
            return refuse(conn, "review_practice.select", id, "it is not queued")
        conn.execute(
            "insert into review_item (review_id, practice_id) select %s, %s from generate_series(1, %s::int)",
            [review_id, id, items],
        )
        return True


def begin(conn: Conn, id: int) -> bool:
    begun = _move(conn, id, ReviewPracticeStatus.RUNNING)
    return begun or refuse(conn, "review_practice.begin", id, "it is not ready")


def fail(conn: Conn, id: int, reason: str) -> bool:
    failed = _move(conn, id, ReviewPracticeStatus.FAILED, reason)
    return failed or refuse(conn, "review_practice.fail", id, "it is neither ready nor running")


def close_open(conn: Conn, review_id: int, reason: str) -> None:
    """A practice is done only if it has a result and none of its items was withheld."""
    conn.execute(
        """with measured as (
               select practice_id from review_item where review_id = %(review_id)s
               group by practice_id having count(result_id) > 0 and not bool_or(state = 'WITHHELD'))
           update review_practice
           set status = case when id in (table measured) then 'DONE' else 'WITHHELD' end,
               reason = case when id in (table measured) then null else %(reason)s end
           where review_id = %(review_id)s and status in ('QUEUED', 'READY', 'RUNNING')""",
        {"review_id": review_id, "reason": reason},
    )


def _move(conn: Conn, id: int, target: ReviewPracticeStatus, reason: str | None = None) -> bool:
    update = "update review_practice set status = %s, reason = %s where id = %s and status = any(%s)"
    return conn.execute(update, [target, reason, id, sources(ReviewPracticeStatus, target)]).rowcount == 1
