"""What every lifecycle shares: the transition contract, and the record of refusals."""

from collections.abc import Iterable
from typing import Literal, Protocol, Self, TypeVar

import psycopg
from psycopg.rows import TupleRow

Conn = psycopg.Connection[TupleRow]


class Lifecycle(Protocol):
    """A plain enum meets this contract by its shape, with one TRANSITIONS table beside it."""

    def can_move_to(self, target: Self) -> bool: ...


State = TypeVar("State", bound=Lifecycle)


def sources(states: Iterable[State], target: State) -> list[State]:
    """Those of `states` that may move to `target`: what a compare-and-set expects to find."""
    return [state for state in states if state.can_move_to(target)]


def refuse(conn: Conn, event: str, key: object, reason: str) -> Literal[False]:
    """Records why `event` did not apply to the row `key`. The record commits with the caller's transaction."""
    conn.execute("insert into refusal (event, row_key, reason) values (%s, %s, %s)", [event, str(key), reason])
    return False
