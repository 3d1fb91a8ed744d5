"""The use cases of a connection. Each names its own event type, which is its authority."""

from typing import Literal

from models import workspace
from models.connection import ConnectionState, EventType, Provider
from models.connection_transition import Request, transition
from models.lifecycle import Conn, refuse
from models.workspace import WorkspaceStatus


def create(conn: Conn, workspace_id: int, provider: Provider, resource: str) -> int | Literal[False]:
    with conn.transaction():
        if workspace.hold(conn, workspace_id) is WorkspaceStatus.PURGED:
            return refuse(conn, "connection.create", workspace_id, "its workspace is purged")
        insert = "insert into connection (workspace_id, provider, resource) values (%s, %s, %s) returning id"
        [(id,)] = conn.execute(insert, [workspace_id, provider, resource])
        return int(id)


def initiate(conn: Conn, id: int, correlation_id: str | None) -> bool:
    """Connects or reconnects, once the provider has accepted fresh credentials."""
    request = Request(EventType.INITIATE, ConnectionState.ACTIVE, correlation_id, "credentials verified")
    return transition(conn, id, request)


def complete_oauth(conn: Conn, id: int, correlation_id: str | None) -> bool:
    """Connects after a verified OAuth flow. It reconnects only GitHub and Slack."""
    request = Request(EventType.OAUTH_COMPLETE, ConnectionState.ACTIVE, correlation_id, "OAuth flow verified")
    return transition(conn, id, request)


def suspend(conn: Conn, id: int, correlation_id: str | None, reason: str) -> bool:
    return transition(conn, id, Request(EventType.SUSPEND, ConnectionState.SUSPENDED, correlation_id, reason))


def resume(conn: Conn, id: int, correlation_id: str | None) -> bool:
    return transition(conn, id, Request(EventType.RESUME, ConnectionState.ACTIVE, correlation_id, "resumed"))


def disconnect(conn: Conn, id: int, correlation_id: str | None, reason: str) -> bool:
    return transition(conn, id, Request(EventType.DISCONNECT, ConnectionState.UNINSTALLED, correlation_id, reason))


def ping(conn: Conn, id: int, correlation_id: str | None) -> None:
    """Records a delivery that moves nothing. It takes no lock, so the unique index alone keeps out a duplicate."""
    conn.execute(
        """insert into connection_audit (connection_id, event_type, correlation_id) values (%s, %s, %s)
           on conflict do nothing""",
        [id, EventType.PING, correlation_id],
    )


def erase_workspace(conn: Conn, workspace_id: int) -> None:
    """Disconnects in order of resource, so that two purges take their locks in one order."""
    request = Request(EventType.WORKSPACE_PURGE, ConnectionState.UNINSTALLED, None, "workspace purged")
    connected = "select id from connection where workspace_id = %s and state <> 'UNINSTALLED' order by resource, id"
    for (id,) in conn.execute(connected, [workspace_id]):
        transition(conn, id, request)
