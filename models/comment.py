"""Comments and the search index: two stores of personal data for an erasure to empty."""

from models.lifecycle import Conn, refuse


def post(conn: Conn, id: int) -> bool:
    """Posts a comment as the account `id`."""
    with conn.transaction():
        # The share lock makes an erasure wait, so that it finds this comment.
        if not conn.execute("select from account where id = %s and status = 'ACTIVE' for share", [id]).rowcount:
            return refuse(conn, "account.comment", id, "it is not active")
        conn.execute("insert into comment (account_id) values (%s)", [id])
        conn.execute("insert into search_entry (account_id) values (%s)", [id])
        return True


def erase_comments(conn: Conn, account_id: int) -> int:
    return conn.execute("delete from comment where account_id = %s", [account_id]).rowcount


def erase_search_entries(conn: Conn, account_id: int) -> int:
    return conn.execute("delete from search_entry where account_id = %s", [account_id]).rowcount
