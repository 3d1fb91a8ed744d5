"""The scheduled run that carries out confirmed requests, one store at a time."""

from collections.abc import Callable, Mapping

import psycopg

from models import comment, person_data_request
from models.lifecycle import Conn

Store = Callable[[Conn, int], int]
"""Erases an account's data, and tells how many rows went."""

STORES: Mapping[str, Store] = {"comments": comment.erase_comments, "search": comment.erase_search_entries}


def run(conn: Conn, stores: Mapping[str, Store] = STORES) -> bool:
    """Works on every request in ERASING, also those that wait for a retry. False if there is none."""
    due = conn.execute("select id, selections from person_data_request where state = 'ERASING' order by id").fetchall()
    for id, selections in due:
        try:
            for name in selections:
                _erase(conn, id, name, stores[name])
        except psycopg.DatabaseError as error:
            temporary = isinstance(error, psycopg.OperationalError)
            if not (temporary and person_data_request.retry_later(conn, id)):
                person_data_request.fail(conn, id)
        else:
            person_data_request.complete(conn, id)
    return bool(due)


def _erase(conn: Conn, id: int, name: str, store: Store) -> None:
    """The erasure and its receipt commit together, so a later run skips exactly the stores that are done."""
    with conn.transaction():
        request = conn.execute(
            """select account_id from person_data_request
               where id = %s and state = 'ERASING' and not receipts ? %s for no key update""",
            [id, name],
        ).fetchone()
        if request is not None:
            conn.execute(
                "update person_data_request set receipts[%s::text] = to_jsonb(%s) where id = %s",
                [name, store(conn, request[0]), id],
            )
