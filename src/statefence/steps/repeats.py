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
    halfway = any(move.edges and move.after not in first.action.event.ends_from(move.before) for move in first.own)
    return not _columns(retry) <= _columns(first) or (halfway and not _edges(retry) <= _edges(first))


def share_the_work(one: Attempt, other: Attempt) -> bool:
    """Whether two copies of a request that overlap each did a part of it that the other did not."""
    if one.send != other.send or not other.wrote or _edges(one) & _edges(other):
        return False
    both = one.effect.moves.keys() & other.effect.moves.keys()
    relayed = {row.lifecycle.table.oid for row in both if _is_relay(row, one, other)}
    return relayed.issuperset(table for table, _ in _columns(one) & _columns(other))


def _is_relay(row: Row, *attempts: Attempt) -> bool:
    """One has made `row` or taken it halfway, and the other as far as either would have alone."""
    ends, moves = attempts[0].action.event.ends_from, [attempt.effect.moves[row] for attempt in attempts]
    begun = any(move.before is None or move.after not in ends(move.before) for move in moves)
    return begun and all((move.edges or move.before is None) and row.state in ends(move.before) for move in moves)


def _columns(attempt: Attempt) -> set[tuple[int, str]]:
    return changed_columns(change for change in attempt.effect.changes if change.table in attempt.wrote)


def _edges(attempt: Attempt) -> set[tuple[Row, tuple[str, str]]]:
    return {(move.row, edge) for move in attempt.effect.moves.values() for edge in move.edges}
