"""Work that fetches from a provider. It applies only in the generation in which it began."""

from dataclasses import dataclass
from typing import Literal

from models.lifecycle import Conn, refuse


@dataclass(frozen=True)
class Sync:
    id: int
    generation: int


def begin(conn: Conn, id: int) -> Sync | Literal[False]:
    row = conn.execute("select id, generation from connection where id = %s and state = 'ACTIVE'", [id]).fetchone()
    return Sync(*row) if row else refuse(conn, "connection.begin_sync", id, "it is not active")


def finish(conn: Conn, id: int, generation: int) -> bool:
    """Stores what was fetched. To ask for ACTIVE would not do: a reconnect makes the same row active again."""
    with conn.transaction():
        fence = "select from connection where id = %s and generation = %s for share"
        if not conn.execute(fence, [id, generation]).rowcount:
            return refuse(conn, "connection.finish_sync", id, "the work is from an earlier generation")
        conn.execute("insert into synced_item (connection_id, generation) values (%s, %s)", [id, generation])
        return True
