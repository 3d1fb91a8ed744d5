"""One thing that a review holds to one practice."""

from enum import StrEnum

from models import review
from models.lifecycle import Conn, refuse
from models.review import ReviewStatus


class ReviewItemState(StrEnum):
    LISTED = "LISTED"
    JUDGED = "JUDGED"
    REUSED = "REUSED"
    WITHHELD = "WITHHELD"

    def can_move_to(self, target: "ReviewItemState") -> bool:
        return target in TRANSITIONS[self]


TRANSITIONS: dict[ReviewItemState, set[ReviewItemState]] = {
    ReviewItemState.LISTED: {ReviewItemState.JUDGED, ReviewItemState.REUSED, ReviewItemState.WITHHELD},
    ReviewItemState.JUDGED: set(),
    ReviewItemState.REUSED: set(),
    ReviewItemState.WITHHELD: set(),
}


def judge(conn: Conn, id: int, result_id: int) -> bool:
    with conn.transaction():
        running = _hold_review(conn, id) == ReviewStatus.RUNNING
        judged = running and _attach(conn, id, ReviewItemState.JUDGED, result_id)
        return judged or refuse(conn, "review_item.judge", id, "it is not listed in a running review")


def reuse(conn: Conn, id: int, result_id: int) -> bool:
    """Takes over another review's result. That needs no running review, so it also serves what a scan left listed."""
    with conn.transaction():
        _hold_review(conn, id)
        reused = _attach(conn, id, ReviewItemState.REUSED, result_id)
        return reused or refuse(conn, "review_item.reuse", id, "it is not listed")


def withhold_listed(conn: Conn, review_id: int, reason: str) -> None:
    conn.execute(
        "update review_item set state = 'WITHHELD', reason = %s where review_id = %s and state = 'LISTED'",
        [reason, review_id],
    )


def count_results(conn: Conn, review_id: int) -> int:
    [(results,)] = conn.execute("select count(result_id) from review_item where review_id = %s", [review_id])
    return int(results)


def _hold_review(conn: Conn, id: int) -> ReviewStatus:
    [(review_id,)] = conn.execute("select review_id from review_item where id = %s", [id])
    return review.hold(conn, review_id)


def _attach(conn: Conn, id: int, target: ReviewItemState, result_id: int) -> bool:
    update = "update review_item set state = %s, result_id = %s where id = %s and state = 'LISTED'"
    return conn.execute(update, [target, result_id, id]).rowcount == 1
