"""Tells a repeat of an idempotent request, which must change nothing, from a new request that looks the same."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from statefence.postgres.catalog import Catalog, Table
from statefence.postgres.clock import TIME_TYPES
from statefence.steps.attempt import Attempt
from statefence.steps.step import Send
from statefence.steps.world import Row

_CALL = re.compile(r"\b(nextval|\w*(uuid|random|now|timestamp)\w*)\(")


@dataclass(frozen=True, slots=True)
class Repeats:
    last: Send | None = None
    """The event that had an effect last, if nothing has changed since."""
    made: Mapping[Send, list[Row]] = field(default_factory=dict)
    """The requests that can be told again later and have had their effect, each with its rows."""

    def include(self, attempt: Attempt) -> bool:
        """Listed values come round again in new requests, so those repeat one only while its row has not moved."""
        action = attempt.action
        if not action.idempotent:
            return False
        # An event that picks, drains or takes no argument goes on to the next piece of work.
        is_request = action.kind in ("names", "creates") or (action.kind == "rowless" and action.is_request)
        if is_request and attempt.send == self.last:
            return True
        if (rows := self.made.get(attempt.send)) is None:
            return False
        if action.fresh_args:
            return action.kind != "picks" and all(row.exists for row in rows)
        return bool(rows) and all(row.exists and not row.edges for row in rows)

    def after(self, attempt: Attempt) -> "Repeats":
        """`attempt` has changed something."""
        action = attempt.action
        if not action.idempotent or not (attempt.outcome.status == "ok" or attempt.own):
            return self.interrupted()
        if action.kind == "creates" or action.fresh_args:
            return Repeats(attempt.send, {**self.made, attempt.send: [move.row for move in attempt.own]})
        return Repeats(attempt.send, self.made)

    def interrupted(self) -> "Repeats":
        return self if self.last is None else Repeats(None, self.made)


def finishes(retry: Attempt, first: Attempt) -> bool:
    """Whether a retry did the rest of what a fault had cut short, as opposed to doing the same again."""
    if first.send != retry.send or first.outcome.status != "fault":
        return False
    return not retry.own if retry.action.kind == "creates" else not _columns(retry) <= _columns(first)


def doubled(attempt: Attempt, previous: Attempt | None, catalog: Catalog) -> set[int]:
    """The tables into which an interrupted request has put one row twice, when its own code or its client retried."""
    retried = previous and previous.send == attempt.send and previous.outcome.status == "fault"
    if attempt.action.kind == "picks" or (attempt.action.kind == "rowless" and not attempt.action.is_request):
        return set()
    if not (retried or attempt.outcome.status == "fault"):
        return set()
    changes = [*(previous.effect.changes if previous and retried else ()), *attempt.effect.changes]
    first_by: dict[tuple[int, str], int] = {}
    twice = set()
    for change in changes:
        if change.old is None and change.new and change.table in attempt.wrote:
            row = change.table, _content(catalog.tables[change.table], change.new[0])
            if first_by.setdefault(row, change.transaction) != change.transaction:
                twice.add(change.table)
    # A retry may clear away what the first try left.
    return twice - {change.table for change in changes if change.new is None}


def _content(table: Table, values: Mapping[str, object]) -> str:
    """A row without what is new each time that it is made: its times, its serial numbers and its own uuid."""
    return repr(
        [
            values[column.name]
            for column in table.columns.values()
            if not (column.identity or column.base_oid in TIME_TYPES or _CALL.search(column.default or ""))
            and (column.name, column.type, table.primary_key) != ("id", "uuid", ("id",))
        ]
    )


def _columns(attempt: Attempt) -> set[tuple[int, str]]:
    return {
        (change.table, column)
        for change in attempt.effect.changes
        for column, value in (change.new or change.old or [{}])[0].items()
        if change.table in attempt.wrote and not (change.old and change.new and change.old[0][column] == value)
    }
