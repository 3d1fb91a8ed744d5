"""Many reviews, offered one by one: scheduled scans under a fixed cap, or manual work that has none."""

from enum import StrEnum

from models import workspace
from models.lifecycle import Conn, refuse, sources
from models.workspace import WorkspaceStatus


class ReviewBatchStatus(StrEnum):
    AWAITING_CONFIRMATION = "AWAITING_CONFIRMATION"
    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    COMPLETED = "COMPLETED"
    CANCELLED = "CANCELLED"
    BUDGET_EXHAUSTED = "BUDGET_EXHAUSTED"

    def can_move_to(self, target: "ReviewBatchStatus") -> bool:
        return target in TRANSITIONS[self]


ENDS = {ReviewBatchStatus.COMPLETED, ReviewBatchStatus.CANCELLED, ReviewBatchStatus.BUDGET_EXHAUSTED}
UNDER_WAY = {ReviewBatchStatus.RUNNING, ReviewBatchStatus.PAUSED}

TRANSITIONS: dict[ReviewBatchStatus, set[ReviewBatchStatus]] = {
    ReviewBatchStatus.AWAITING_CONFIRMATION: UNDER_WAY | {ReviewBatchStatus.CANCELLED},
    ReviewBatchStatus.RUNNING: UNDER_WAY | ENDS,
    ReviewBatchStatus.PAUSED: UNDER_WAY | ENDS,
    ReviewBatchStatus.COMPLETED: set(),
    ReviewBatchStatus.CANCELLED: set(),
    ReviewBatchStatus.BUDGET_EXHAUSTED: set(),
}


class PauseReason(StrEnum):
    BUDGET_EXHAUSTED = "BUDGET_EXHAUSTED"
    REVIEW_MODEL_UNBOUND = "REVIEW_MODEL_UNBOUND"
    WORKSPACE_UNAVAILABLE = "WORKSPACE_UNAVAILABLE"
    PAUSED_BY_ADMIN = "PAUSED_BY_ADMIN"


def create(conn: Conn, workspace_id: int, scheduled: bool, targets: int, budget_usd: float | None) -> bool:
    """A scheduled batch runs at once, unless the one before it is still open. A manual one awaits confirmation."""
    event = "review_batch.create"
    if scheduled != (budget_usd is not None):
        return refuse(conn, event, workspace_id, "a scheduled batch has a fixed cap, and a manual one has none")
    status = ReviewBatchStatus.RUNNING if scheduled else ReviewBatchStatus.AWAITING_CONFIRMATION
    with conn.transaction():
        if workspace.hold(conn, workspace_id) == WorkspaceStatus.PURGED:
            return refuse(conn, event, workspace_id, "the workspace is purged")
        created = conn.execute(
            """insert into review_batch (workspace_id, scheduled, status, targets_left, budget_usd)
               values (%s, %s, %s, %s, %s) on conflict do nothing""",
            [workspace_id, scheduled, status, targets, budget_usd],
        )
        return created.rowcount == 1 or refuse(conn, event, workspace_id, "a scheduled batch is still open")


def resume(conn: Conn, id: int) -> bool:
    """Also confirms a manual batch."""
    return move(conn, id, ReviewBatchStatus.RUNNING) or refuse(conn, "review_batch.resume", id, "it has ended")


def pause(conn: Conn, id: int) -> bool:
    paused = move(conn, id, ReviewBatchStatus.PAUSED, PauseReason.PAUSED_BY_ADMIN)
    return paused or refuse(conn, "review_batch.pause", id, "it has ended")


def cancel(conn: Conn, id: int) -> bool:
    return move(conn, id, ReviewBatchStatus.CANCELLED) or refuse(conn, "review_batch.cancel", id, "it has ended")


def move(conn: Conn, id: int, target: ReviewBatchStatus, pause_reason: PauseReason | None = None) -> bool:
    moved = conn.execute(
        """update review_batch set status = %s, pause_reason = %s, finished_at = case when %s then now() end
           where id = %s and status = any(%s)""",
        [target, pause_reason, target in ENDS, id, sources(ReviewBatchStatus, target)],
    )
    return moved.rowcount == 1
