"""A run of an agent: its states, and what happens to it from outside. `agent_run_lease` has the worker's side."""

from enum import StrEnum

from models import outbox, workspace
from models.lifecycle import Conn, refuse, sources
from models.workspace import WorkspaceStatus


class AgentRunState(StrEnum):
    QUEUED = "QUEUED"
    LEASED = "LEASED"
    ENDED = "ENDED"

    def can_move_to(self, target: "AgentRunState") -> bool:
        return target in TRANSITIONS[self]


TRANSITIONS: dict[AgentRunState, set[AgentRunState]] = {
    AgentRunState.QUEUED: {AgentRunState.QUEUED, AgentRunState.LEASED, AgentRunState.ENDED},
    AgentRunState.LEASED: {AgentRunState.QUEUED, AgentRunState.LEASED, AgentRunState.ENDED},
    AgentRunState.ENDED: set(),
}

OPEN = sources(AgentRunState, AgentRunState.ENDED)


def enqueue(
    conn: Conn, workspace_id: int, concurrency_key: str, max_retries: int = 5, deadline_minutes: int | None = None
) -> bool:
    with conn.transaction():
        if workspace.hold(conn, workspace_id) == WorkspaceStatus.PURGED:
            return refuse(conn, "agent_run.enqueue", workspace_id, "the workspace is purged")
        conn.execute(
            """insert into agent_run (workspace_id, concurrency_key, max_retries, deadline)
               values (%s, %s, %s, clock_timestamp() + make_interval(mins => %s))""",
            [workspace_id, concurrency_key, max_retries, deadline_minutes],
        )
        return True


def hold(conn: Conn, id: int) -> bool:
    """Keeps a queued run back for a minute more, at no cost in retries."""
    held = conn.execute(
        """update agent_run set available_at = greatest(available_at, clock_timestamp()) + interval '1 minute'
           where id = %s and state = 'QUEUED'""",
        [id],
    )
    return held.rowcount == 1 or refuse(conn, "agent_run.hold", id, "it is not queued")


def cancel(conn: Conn, id: int) -> bool:
    cancelled = conn.execute(
        """update agent_run set state = 'ENDED', stop_reason = 'CANCELLED', ended_at = now(), leased_until = null
           where id = %s and state = any(%s)""",
        [id, OPEN],
    )
    return cancelled.rowcount == 1 or refuse(conn, "agent_run.cancel", id, "it has ended")


def close_purged(conn: Conn) -> bool:
    """Ends the runs of the next workspace whose purge this module has not yet heard of."""
    return outbox.deliver(conn, outbox.Topic.WORKSPACE_PURGED, "agent_run", _end_runs_of)


def _end_runs_of(conn: Conn, workspace_id: int) -> None:
    # It waits for a locked run, since the event will not come again to pick up one that was skipped.
    conn.execute(
        """update agent_run set state = 'ENDED', stop_reason = 'WORKSPACE_PURGED', ended_at = now(), leased_until = null
           where id in (
               select id from agent_run where workspace_id = %s and state = any(%s) order by id for no key update)""",
        [workspace_id, OPEN],
    )
