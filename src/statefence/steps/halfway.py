"""What the events of an overlap may rightly see of one that commits more than once, and do to it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from statefence.steps.attempt import Attempt, Situation, When
from statefence.steps.effect import Effect
from statefence.steps.world import Row


class _View(NamedTuple):
    commit: int
    """The number of the commit that showed it."""
    state: str | None
    when: When


class Halfway:
    """No order of whole events holds the data as it is between two commits of one, yet the others can see it."""

    def __init__(self, attempts: Sequence[Attempt]) -> None:
        self._attempts = attempts
        self._before_loss: dict[int, int] = {}
        """Per actor that has lost a row, how many changes it had made by then."""
        self._committers: list[int] = []
        self._decisive: dict[int, int] = {}
        """Per actor, the number of the first commit that changed a row of its own."""
        self._views: dict[int, list[_View]] = {}

    def committed(self, actor: int, effect: Effect, running: Collection[int]) -> None:
        attempt = self._attempts[actor]
        own = (m for m in effect.moves.values() if m.row.lifecycle is attempt.action.lifecycle)
        if any(move.changed and attempt.row in (None, move.row) for move in own):
            self._decisive.setdefault(actor, len(self._committers))
        self._committers.append(actor)
        for number in (number for number in running if number != actor):
            other = self._attempts[number]
            if lost := {row: m.after for row, m in effect.moves.items() if m.edges and _is_halfway(other, row)}:
                other.lost = {**other.lost, **lost}
                self._before_loss.setdefault(number, len(other.effect.changes))

    def finished(self, actor: int) -> None:
        """Having lost its row, it may take back what it did or go on to other rows, but start nothing new."""
        attempt = self._attempts[actor]
        if attempt.lost and len(attempt.own) < 2:
            changes, lost_at = attempt.effect.changes, self._before_loss[actor]
            grown = Counter(c.table for c in changes[lost_at:] if not c.old)
            grown -= Counter(c.table for c in changes[lost_at:] if not c.new)
            untouched = set(attempt.wrote) - Effect(changes[:lost_at]).written()
            if untouched or not grown.keys().isdisjoint(attempt.wrote):
                attempt.lost = {}

    def sees(self, actor: int, when: When, *, started: bool) -> None:
        """Call after a commit, for each actor that has neither written nor ended."""
        row = self._attempts[actor].row
        earlier = self._views.get(actor, []) if started else []
        self._views[actor] = [*earlier, _View(len(self._committers) - 1, row.state if row else None, when)]

    def situations(self, actor: int, situation: Situation) -> Iterator[Situation]:
        """What it found in the middle of another event: when it wrote, or at any time if it did not."""
        views = self._views.get(actor, [])
        if actor in self._committers:
            views = views[-1:] if self._applied_at(actor) == self._committers.index(actor) else []
        for view in views:
            if any(self._applied_at(other) <= view.commit for other in self._committers[view.commit + 1 :]):
                yield situation._replace(state=view.state, when=view.when)

    def _applied_at(self, actor: int) -> int:
        """The commit at which its `from` and `when` must hold. What it commits before that only prepares."""
        commits = [number for number, each in enumerate(self._committers) if each == actor]
        return self._decisive.get(actor, commits[-1 if self._attempts[actor].action.condition else 0])


def _is_halfway(attempt: Attempt, row: Row) -> bool:
    move = attempt.effect.moves.get(row)
    ends = attempt.action.event.ends_from(move.before) if move else ()
    own = row.lifecycle is attempt.action.lifecycle
    return bool(move and own and ends and (move.edges or move.before is None) and move.after not in ends)
