"""A tenant. It is active or suspended until it is purged, and a purge is final."""

from dataclasses import dataclass
from enum import StrEnum

from models.lifecycle import Conn, refuse, sources


class WorkspaceStatus(StrEnum):
    ACTIVE = "ACTIVE"
    SUSPENDED = "SUSPENDED"
    PURGED = "PURGED"

    def can_move_to(self, target: "WorkspaceStatus") -> bool:
        return target in TRANSITIONS[self]


TRANSITIONS: dict[WorkspaceStatus, set[WorkspaceStatus]] = {
    WorkspaceStatus.ACTIVE: {WorkspaceStatus.SUSPENDED, WorkspaceStatus.PURGED},
    WorkspaceStatus.SUSPENDED: {WorkspaceStatus.ACTIVE, WorkspaceStatus.PURGED},
    WorkspaceStatus.PURGED: set(),
}


@dataclass(frozen=True)
class Workspace:
    id: int
    status: WorkspaceStatus


def create(conn: Conn) -> Workspace:
    """The one way to build a workspace."""
    [(id, status)] = conn.execute("insert into workspace default values returning id, status")
    return Workspace(id, WorkspaceStatus(status))


def hold(conn: Conn, id: int) -> WorkspaceStatus:
    """The workspace's status, which cannot change until the caller's transaction ends.

    Whoever adds data to a workspace holds it first, or a purge could pass between the check and the write.
    """
    [(status,)] = conn.execute("select status from workspace where id = %s for share", [id])
    return WorkspaceStatus(status)


def suspend(conn: Conn, id: int) -> bool:
    return _move(conn, id, WorkspaceStatus.SUSPENDED) or refuse(conn, "workspace.suspend", id, "it is purged")


def resume(conn: Conn, id: int) -> bool:
    return _move(conn, id, WorkspaceStatus.ACTIVE) or refuse(conn, "workspace.resume", id, "it is purged")


def mark_purged(conn: Conn, id: int) -> bool:
    return _move(conn, id, WorkspaceStatus.PURGED)


def _move(conn: Conn, id: int, target: WorkspaceStatus) -> bool:
    """A workspace that is already in `target` stays there, and that is no refusal."""
    expected = [target, *sources(WorkspaceStatus, target)]
    update = "update workspace set status = %s where id = %s and status = any(%s)"
    return conn.execute(update, [target, id, expected]).rowcount == 1
