"""Tells a repeat of an idempotent request, which must change nothing, from a new request that looks the same."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from statefence.steps.attempt import Attempt
from statefence.steps.effect import changed_columns
from statefence.steps.step import Send
from statefence.steps.world import Row


@dataclass(frozen=True, slots=True)
class Repeats:
    last: Send | None = None
    """The event that had an effect last, if nothing has changed since."""
    made: Mapping[Send, list[Row]] = field(default_factory=dict)
    """The requests that can be told again later and have had their effect, each with its rows."""
    cut_short: Attempt | None = None
    """The event that had an effect last, if a fault interrupted it."""
    unfinished: Mapping[Send, Attempt] = field(default_factory=dict)
    """Those of `made` that a fault interrupted, and that have had no effect since."""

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
        action, cut_short = attempt.action, attempt if attempt.outcome.status == "fault" else None
        if not action.idempotent:
            return self.interrupted()
        if not (attempt.outcome.status == "ok" or attempt.own):
            return replace(self, last=None, cut_short=cut_short)
        made = (
            {attempt.send: [move.row for move in attempt.own]} if action.kind == "creates" or action.fresh_args else {}
        )
        unfinished = {send: first for send, first in self.unfinished.items() if send != attempt.send}
        unfinished |= {attempt.send: attempt} if made and cut_short else {}
        return Repeats(attempt.send, {**self.made, **made}, cut_short, unfinished)

    def interrupted(self) -> "Repeats":
        return self if self.last is None and self.cut_short is None else replace(self, last=None, cut_short=None)

    def first_try(self, retry: Attempt) -> Attempt | None:
        if self.cut_short and self.cut_short.send == retry.send:
            return self.cut_short
        return self.unfinished.get(retry.send) if self.unfinished and self.include(retry) else None


def finishes(retry: Attempt, first: Attempt) -> bool:
    """Whether a retry did the rest of what a fault had cut short, as opposed to doing the same again."""
    if retry.action.kind == "creates":
        return not retry.own
    again, before = ({(table, name) for table, name, _ in _columns(each)} for each in (retry, first))
    return not (again <= before and _edges(retry) <= _edges(first))


def share_the_work(one: Attempt, other: Attempt) -> bool:
    """Whether two copies of a request that overlap each did a part of it that the other did not."""
    if one.send != other.send or not other.wrote or _edges(one) & _edges(other):
        return False
    # Each may have taken the row along a different edge.
    ours, theirs = ({row.lifecycle.table.oid for row, _ in _edges(each)} for each in (one, other))
    return all(table in ours & theirs and not inserted for table, _, inserted in _columns(one) & _columns(other))


def _columns(attempt: Attempt) -> set[tuple[int, str, bool]]:
    """Each with its table, and whether it was written by an insert."""
    changes = (change for change in attempt.effect.changes if change.table in attempt.wrote)
    return {(*column, change.old is None) for change in changes for column in changed_columns([change])}


def _edges(attempt: Attempt) -> set[tuple[Row, tuple[str, str]]]:
    return {(move.row, edge) for move in attempt.effect.moves.values() for edge in move.edges}
