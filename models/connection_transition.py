"""The one way in which a connection changes state: lock, read again, decide, and only then write."""

from dataclasses import dataclass

from models import outbox, provider_resource, workspace
from models.connection import TRANSITIONS, ConnectionState, Edge, EventType, Provider
from models.lifecycle import Conn, refuse
from models.workspace import WorkspaceStatus


@dataclass(frozen=True)
class Request:
    event_type: EventType
    target: ConnectionState
    correlation_id: str | None
    reason: str


def transition(conn: Conn, id: int, request: Request) -> bool:
    """A request for the present state, or one that is already recorded, succeeds and changes nothing."""
    with conn.transaction():
        [(workspace_id, resource)] = conn.execute("select workspace_id, resource from connection where id = %s", [id])
        purged = workspace.hold(conn, workspace_id) is WorkspaceStatus.PURGED
        provider_resource.lock(conn, resource)
        [row] = conn.execute("select state, provider from connection where id = %s for no key update", [id])
        state, provider = ConnectionState(row[0]), Provider(row[1])

        if state is request.target or _is_recorded(conn, id, request):
            return True
        if objection := "its workspace is purged" if purged else _objection(conn, state, provider, resource, request):
            return refuse(conn, f"connection.{request.event_type.lower()}", id, objection)

        if request.target is ConnectionState.UNINSTALLED:
            _tear_down(conn, id, state, resource)
        _write(conn, id, state, request)
        return True


def _is_recorded(conn: Conn, id: int, request: Request) -> bool:
    recorded = conn.execute(
        """select from connection_audit
           where connection_id = %s and event_type = %s and correlation_id is not distinct from %s""",
        [id, request.event_type, request.correlation_id],
    )
    return recorded.rowcount > 0


def _objection(conn: Conn, state: ConnectionState, provider: Provider, resource: str, request: Request) -> str | None:
    if not state.can_move_to(request.target):
        return f"{state} cannot move to {request.target}"
    edge = TRANSITIONS[state][request.target]
    if not request.event_type.authorises(edge, provider):
        return f"{request.event_type} does not authorise {edge} for {provider}"
    if edge in (Edge.CONNECT, Edge.RECONNECT) and provider_resource.is_being_removed(conn, resource):
        return "its resource is being removed"
    return None


def _tear_down(conn: Conn, id: int, state: ConnectionState, resource: str) -> None:
    conn.execute("delete from synced_item where connection_id = %s", [id])
    if state in provider_resource.HOLDING:
        provider_resource.release(conn, resource, id)


def _write(conn: Conn, id: int, state: ConnectionState, request: Request) -> None:
    conn.execute(
        "update connection set state = %s, state_reason = %s, generation = generation + 1 where id = %s and state = %s",
        [request.target, request.reason, id, state],
    )
    conn.execute(
        """insert into connection_audit (connection_id, event_type, correlation_id, new_state, reason)
           values (%s, %s, %s, %s, %s)""",
        [id, request.event_type, request.correlation_id, request.target, request.reason],
    )
    if request.target is ConnectionState.ACTIVE:
        outbox.publish(conn, outbox.Topic.CONNECTION_ACTIVATED, id)
    elif state is ConnectionState.ACTIVE:
        outbox.publish(conn, outbox.Topic.CONNECTION_DEACTIVATED, id)
