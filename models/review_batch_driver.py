"""The driver that takes a batch one step further on each tick."""

from dataclasses import dataclass
from decimal import Decimal

from psycopg.rows import class_row

from models import review, review_batch, workspace
from models.lifecycle import Conn, refuse
from models.review import Kind
from models.review_batch import PauseReason, ReviewBatchStatus
from models.workspace import WorkspaceStatus


@dataclass(frozen=True)
class Standing:
    """What the driver knows about a batch when it decides."""

    scheduled: bool
    targets_left: int
    budget_usd: Decimal | None
    spent_usd: Decimal
    cost_unknown: bool
    scan_in_flight: bool
    model_bound: bool
    funded: bool


def configure(conn: Conn, workspace_id: int, model_bound: bool, funded: bool) -> None:
    conn.execute(
        """insert into review_settings (workspace_id, model_bound, funded) values (%s, %s, %s)
           on conflict (workspace_id) do update set model_bound = excluded.model_bound, funded = excluded.funded""",
        [workspace_id, model_bound, funded],
    )


def tick(conn: Conn, id: int) -> bool:
    with conn.transaction():
        [(workspace_id,)] = conn.execute("select workspace_id from review_batch where id = %s", [id])
        available = workspace.hold(conn, workspace_id) == WorkspaceStatus.ACTIVE
        driven = conn.execute(
            """select from review_batch
               where id = %s and status in ('RUNNING', 'PAUSED') and pause_reason is distinct from 'PAUSED_BY_ADMIN'
               for no key update""",
            [id],
        )
        if driven.rowcount == 0:
            return refuse(conn, "review_batch.tick", id, "it is unconfirmed, paused by an admin, or has ended")
        batch = _standing(conn, id)
        if batch.scan_in_flight:
            return refuse(conn, "review_batch.tick", id, "a scan is in flight")
        status, pause_reason = _decide(batch, available)
        review_batch.move(conn, id, status, pause_reason)
        if status == ReviewBatchStatus.RUNNING:
            review.submit(conn, Kind.SCAN if batch.scheduled else Kind.ITEM, batch_id=id)
            conn.execute("update review_batch set targets_left = targets_left - 1 where id = %s", [id])
        return True


def _decide(batch: Standing, available: bool) -> tuple[ReviewBatchStatus, PauseReason | None]:
    """The first match wins."""
    if batch.targets_left == 0:
        return ReviewBatchStatus.COMPLETED, None
    if batch.budget_usd is not None and not batch.cost_unknown and batch.spent_usd >= batch.budget_usd:
        return ReviewBatchStatus.BUDGET_EXHAUSTED, None
    if not available:
        return ReviewBatchStatus.PAUSED, PauseReason.WORKSPACE_UNAVAILABLE
    if not batch.model_bound:
        return ReviewBatchStatus.PAUSED, PauseReason.REVIEW_MODEL_UNBOUND
    if not batch.funded or batch.cost_unknown:
        return ReviewBatchStatus.PAUSED, PauseReason.BUDGET_EXHAUSTED
    return ReviewBatchStatus.RUNNING, None


def _standing(conn: Conn, id: int) -> Standing:
    """Read after the lock, in a statement of its own: one that waited for the lock would miss the last tick's scan."""
    [batch] = conn.cursor(row_factory=class_row(Standing)).execute(
        """select scheduled, targets_left, budget_usd, scans.*,
                  model_bound is not false as model_bound, funded is not false as funded
           from review_batch left join review_settings using (workspace_id),
                lateral (select coalesce(sum(cost_usd), 0) as spent_usd,
                                count(cost_usd) < count(*) as cost_unknown,
                                count(completed_at) < count(*) as scan_in_flight
                         from review where batch_id = review_batch.id and kind = 'SCAN') scans
           where id = %s""",
        [id],
    )
    return batch
