"""Durable events between modules: committed with the change that they tell of, and delivered at least once."""

from collections.abc import Callable
from enum import StrEnum

from models.lifecycle import Conn


class Topic(StrEnum):
    WORKSPACE_PURGED = "WORKSPACE_PURGED"
    CONNECTION_ACTIVATED = "CONNECTION_ACTIVATED"
    CONNECTION_DEACTIVATED = "CONNECTION_DEACTIVATED"
    REVIEW_COMPLETED = "REVIEW_COMPLETED"


def publish(conn: Conn, topic: Topic, subject_id: int) -> None:
    """Call it inside the transaction that makes the change."""
    conn.execute("insert into outbox (topic, subject_id) values (%s, %s)", [topic, subject_id])


def deliver(conn: Conn, topic: Topic, consumer: str, handle: Callable[[Conn, int], object]) -> bool:
    """Hands the subject of the oldest event that `consumer` has not acknowledged to `handle`. False if there is none.

    The receipt follows the handler's commit, so a crash between them delivers again: `handle` must be idempotent.
    """
    event = conn.execute(
        """select id, subject_id from outbox
           where topic = %s and not exists (select from outbox_receipt where event_id = outbox.id and consumer = %s)
           order by id limit 1""",
        [topic, consumer],
    ).fetchone()
    if event is None:
        return False
    event_id, subject_id = event
    handle(conn, subject_id)
    conn.execute("insert into outbox_receipt values (%s, %s) on conflict do nothing", [event_id, consumer])
    return True
