"""A request to erase one person's data: a preview, the erasure, and at last a receipt that names nobody."""

from enum import StrEnum

from models import account
from models.lifecycle import Conn, refuse


class PersonDataRequestState(StrEnum):
    PREVIEW = "PREVIEW"
    ERASING = "ERASING"
    FAILED = "FAILED"
    COMPLETE = "COMPLETE"
    EXPIRED = "EXPIRED"

    def can_move_to(self, target: "PersonDataRequestState") -> bool:
        return target in TRANSITIONS[self]


TRANSITIONS: dict[PersonDataRequestState, set[PersonDataRequestState]] = {
    PersonDataRequestState.PREVIEW: {PersonDataRequestState.ERASING, PersonDataRequestState.EXPIRED},
    PersonDataRequestState.ERASING: {PersonDataRequestState.FAILED, PersonDataRequestState.COMPLETE},
    PersonDataRequestState.FAILED: {PersonDataRequestState.ERASING},
    PersonDataRequestState.COMPLETE: set(),
    PersonDataRequestState.EXPIRED: set(),
}


def preview(conn: Conn, account_id: int, selections: list[str]) -> int:
    insert = "insert into person_data_request (account_id, selections) values (%s, %s) returning id"
    [(id,)] = conn.execute(insert, [account_id, selections])
    return int(id)


def expire_previews(conn: Conn) -> bool:
    """Without its scope and selections, nobody can confirm a preview. False if none was overdue."""
    expired = conn.execute(
        """update person_data_request set state = 'EXPIRED', account_id = null, selections = null
           where state = 'PREVIEW' and expires_at <= clock_timestamp()"""
    )
    return expired.rowcount > 0


def start_erasure(conn: Conn, id: int) -> bool:
    """Confirms a preview, and starts the deletion of its account."""
    with conn.transaction():
        # Two requests for one account take turns here, so the second sees the first.
        conn.execute(
            """select from account where id = (select account_id from person_data_request where id = %s)
               for no key update""",
            [id],
        )
        started = conn.execute(
            """update person_data_request request set state = 'ERASING', started_at = now()
               where id = %s and state = 'PREVIEW' and expires_at > clock_timestamp()
                 and not exists (select from person_data_request
                                 where account_id = request.account_id and state in ('ERASING', 'FAILED'))
               returning account_id""",
            [id],
        ).fetchone()
        if started is None:
            reason = "it is not a current preview, or its account is already being erased"
            return refuse(conn, "person_data_request.start_erasure", id, reason)
        account.delete_if_live(conn, started[0])
        return True


def retry_later(conn: Conn, id: int) -> bool:
    """Keeps the request in ERASING after a temporary failure, for the next run. It does so once."""
    kept = conn.execute(
        """update person_data_request set failure_code = 'STORE_ERASURE_RETRY_PENDING'
           where id = %s and state = 'ERASING' and failure_code is null""",
        [id],
    )
    return kept.rowcount == 1 or refuse(conn, "person_data_request.retry_later", id, "it has no retry left")


def fail(conn: Conn, id: int) -> bool:
    failed = conn.execute(
        """update person_data_request set state = 'FAILED', failure_code = 'STORE_ERASURE_FAILED'
           where id = %s and state = 'ERASING'""",
        [id],
    )
    return failed.rowcount == 1 or refuse(conn, "person_data_request.fail", id, "it is not erasing")


def resume(conn: Conn, id: int) -> bool:
    """An administrator starts a failed erasure again."""
    resumed = conn.execute(
        "update person_data_request set state = 'ERASING', failure_code = null where id = %s and state = 'FAILED'", [id]
    )
    return resumed.rowcount == 1 or refuse(conn, "person_data_request.resume", id, "it has not failed")


def complete(conn: Conn, id: int) -> bool:
    """Leaves only counts and times, once every selected store has a receipt."""
    completed = conn.execute(
        """update person_data_request
           set state = 'COMPLETE', completed_at = now(), account_id = null, selections = null, failure_code = null
           where id = %s and state = 'ERASING' and receipts ?& selections""",
        [id],
    )
    return completed.rowcount == 1 or refuse(conn, "person_data_request.complete", id, "it is not fully erased")
