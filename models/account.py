"""A person's account. Every write raises its version, so a copy that was loaded earlier cannot be saved."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from models.lifecycle import Conn, refuse, sources


class AccountStatus(StrEnum):
    UNCLAIMED = "UNCLAIMED"
    ACTIVE = "ACTIVE"
    BLOCKED = "BLOCKED"
    DELETING = "DELETING"
    DELETED = "DELETED"

    def can_move_to(self, target: "AccountStatus") -> bool:
        return target in TRANSITIONS[self]


TRANSITIONS: dict[AccountStatus, set[AccountStatus]] = {
    AccountStatus.UNCLAIMED: {AccountStatus.ACTIVE, AccountStatus.DELETING},
    AccountStatus.ACTIVE: {AccountStatus.BLOCKED, AccountStatus.DELETING},
    AccountStatus.BLOCKED: {AccountStatus.ACTIVE, AccountStatus.DELETING},
    AccountStatus.DELETING: {AccountStatus.DELETED},
    AccountStatus.DELETED: set(),
}


@dataclass(frozen=True)
class Account:
    id: int
    version: int


def create(conn: Conn, claimed: bool) -> Account:
    """An unclaimed account stands for a person who has not signed in yet. Either kind can be searched for."""
    status = AccountStatus.ACTIVE if claimed else AccountStatus.UNCLAIMED
    with conn.transaction():
        [(id, version)] = conn.execute("insert into account (status) values (%s) returning id, version", [status])
        conn.execute("insert into search_entry (account_id) values (%s)", [id])
        return Account(id, version)


def load(conn: Conn, id: int) -> Account | Literal[False]:
    """A copy to edit."""
    row = conn.execute("select id, version from account where id = %s and deleted_at is null", [id]).fetchone()
    return Account(*row) if row else refuse(conn, "account.load", id, "its deletion has begun")


def save(conn: Conn, id: int, version: int, display_name: str) -> bool:
    saved = conn.execute(
        "update account set display_name = %s, version = version + 1 where id = %s and version = %s",
        [display_name, id, version],
    )
    return saved.rowcount == 1 or refuse(conn, "account.save", id, "it has changed since it was loaded")


def claim(conn: Conn, id: int) -> bool:
    claimed = _move(conn, id, [AccountStatus.UNCLAIMED], AccountStatus.ACTIVE)
    return claimed or refuse(conn, "account.claim", id, "it is not unclaimed")


def block(conn: Conn, id: int) -> bool:
    blocked = _move(conn, id, [AccountStatus.ACTIVE], AccountStatus.BLOCKED)
    return blocked or refuse(conn, "account.block", id, "it is not active")


def unblock(conn: Conn, id: int) -> bool:
    unblocked = _move(conn, id, [AccountStatus.BLOCKED], AccountStatus.ACTIVE)
    return unblocked or refuse(conn, "account.unblock", id, "it is not blocked")


def start_deletion(conn: Conn, id: int) -> bool:
    return delete_if_live(conn, id) or refuse(conn, "account.start_deletion", id, "its deletion has begun")


def delete_if_live(conn: Conn, id: int) -> bool:
    """Starts the deletion, for a caller to whom one that has already begun is no refusal."""
    started = conn.execute(
        """update account set status = 'DELETING', deleted_at = now(), version = version + 1
           where id = %s and status = any(%s)""",
        [id, sources(AccountStatus, AccountStatus.DELETING)],
    )
    return started.rowcount == 1


def purge(conn: Conn, id: int) -> bool:
    """A repeated purge finds the account deleted and leaves it so."""
    purged = conn.execute(
        """update account set status = 'DELETED', display_name = null, version = version + 1
           where id = %s and status = any(%s)""",
        [id, sources(AccountStatus, AccountStatus.DELETED)],
    )
    return purged.rowcount == 1 or _is_deleted(conn, id) or refuse(conn, "account.purge", id, "it is not deleting")


def _is_deleted(conn: Conn, id: int) -> bool:
    return conn.execute("select from account where id = %s and status = 'DELETED'", [id]).rowcount == 1


def _move(conn: Conn, id: int, expected: Iterable[AccountStatus], target: AccountStatus) -> bool:
    update = "update account set status = %s, version = version + 1 where id = %s and status = any(%s)"
    return conn.execute(update, [target, id, sources(expected, target)]).rowcount == 1
