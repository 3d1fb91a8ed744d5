"""A resource at a provider, such as an installation. Connections share it, and the last to leave has it removed."""

from models.connection import ConnectionState
from models.lifecycle import Conn

HOLDING = [ConnectionState.ACTIVE, ConnectionState.SUSPENDED]


def lock(conn: Conn, resource: str) -> None:
    """Adoption and removal decide on other connections' rows, which a lock on their own does not cover."""
    conn.execute("select pg_advisory_xact_lock(hashtextextended(%s, 0))", [resource])


def is_being_removed(conn: Conn, resource: str) -> bool:
    return conn.execute("select from resource_removal where resource = %s and pending", [resource]).rowcount > 0


def release(conn: Conn, resource: str, connection_id: int) -> None:
    conn.execute(
        """insert into resource_removal (resource) select %(resource)s
           where not exists (select from connection
                             where resource = %(resource)s and id <> %(id)s and state = any(%(holding)s))
           on conflict (resource) do update set pending = true""",
        {"resource": resource, "id": connection_id, "holding": HOLDING},
    )


def confirm_removal(conn: Conn, resource: str) -> bool:
    """The provider reports the resource gone, so its name may be adopted again. False if none was awaited."""
    confirmed = conn.execute("update resource_removal set pending = false where resource = %s and pending", [resource])
    return confirmed.rowcount == 1
