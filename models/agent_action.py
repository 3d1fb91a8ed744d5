"""A write to the outside world that an agent wants made. `agent_action_lease` has the worker's side."""

from enum import StrEnum

from models.lifecycle import Conn, refuse


class AgentActionState(StrEnum):
    PROPOSED = "PROPOSED"
    ADMITTED = "ADMITTED"
    EXECUTING = "EXECUTING"
    DONE = "DONE"
    UNCERTAIN = "UNCERTAIN"
    """The effect may exist, so the action is never sent again."""
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"

    def can_move_to(self, target: "AgentActionState") -> bool:
        return target in TRANSITIONS[self]


ENDS = {AgentActionState.DONE, AgentActionState.UNCERTAIN, AgentActionState.FAILED, AgentActionState.CANCELLED}

TRANSITIONS: dict[AgentActionState, set[AgentActionState]] = {
    AgentActionState.PROPOSED: {AgentActionState.ADMITTED, AgentActionState.CANCELLED},
    AgentActionState.ADMITTED: {AgentActionState.EXECUTING, AgentActionState.CANCELLED},
    AgentActionState.EXECUTING: {AgentActionState.EXECUTING, AgentActionState.ADMITTED, *ENDS},
    AgentActionState.DONE: set(),
    AgentActionState.UNCERTAIN: set(),
    AgentActionState.FAILED: set(),
    AgentActionState.CANCELLED: set(),
}


def enqueue(
    conn: Conn,
    idempotency_key: str,
    lane_key: str,
    payload: str,
    at_most_once: bool,
    needs_approval: bool = False,
    max_attempts: int = 5,
    expires_in_minutes: int | None = None,
) -> int:
    """A replay of the key returns the first action and changes nothing."""
    state = AgentActionState.PROPOSED if needs_approval else AgentActionState.ADMITTED
    conn.execute(
        """insert into agent_action (idempotency_key, lane_key, payload, at_most_once, state, max_attempts, expires_at)
           values (%s, %s, %s, %s, %s, %s, clock_timestamp() + make_interval(mins => %s))
           on conflict (idempotency_key) do nothing""",
        [idempotency_key, lane_key, payload, at_most_once, state, max_attempts, expires_in_minutes],
    )
    [(id,)] = conn.execute("select id from agent_action where idempotency_key = %s", [idempotency_key])
    return int(id)


def admit(conn: Conn, id: int) -> bool:
    admitted = conn.execute("update agent_action set state = 'ADMITTED' where id = %s and state = 'PROPOSED'", [id])
    return admitted.rowcount == 1 or refuse(conn, "agent_action.admit", id, "it is not proposed")


def end_expired(conn: Conn) -> list[int]:
    """Cancels the actions that waited too long. One that is executing is its holder's or the reaper's to end."""
    expired = conn.execute(
        """update agent_action set state = 'CANCELLED', stop_reason = 'EXPIRED', ended_at = now(), payload = null
           where id in (
               select id from agent_action where state in ('PROPOSED', 'ADMITTED') and expires_at <= clock_timestamp()
               for no key update skip locked)
           returning id"""
    )
    return [id for (id,) in expired]
