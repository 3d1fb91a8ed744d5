"""The purge of a workspace: every contributor erases its data, and only then is it marked as purged."""

from collections.abc import Callable

from models import connection_service, outbox, workspace
from models.lifecycle import Conn
from models.workspace import WorkspaceStatus

CONTRIBUTORS: tuple[Callable[[Conn, int], None], ...] = (connection_service.erase_workspace,)
"""Each erases one module's data of a workspace, in the purge's transaction. They stand in lock order."""


def purge(conn: Conn, id: int) -> None:
    """A repeated purge finds the workspace purged and leaves it so."""
    with conn.transaction():
        [(status,)] = conn.execute("select status from workspace where id = %s for no key update", [id])
        if status == WorkspaceStatus.PURGED:
            return
        for erase in CONTRIBUTORS:
            erase(conn, id)
        workspace.mark_purged(conn, id)
        outbox.publish(conn, outbox.Topic.WORKSPACE_PURGED, id)
