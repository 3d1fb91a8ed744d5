"""What the events of an overlap may rightly see of one that commits more than once, and do to it."""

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

    def __init__(self, attempts: Sequence[Attempt], journals: Collection[int]) -> None:
        self._attempts, self._journals = attempts, journals
        self._committers: list[int] = []
        self._views: dict[int, list[_View]] = {}

    def committed(self, actor: int, effect: Effect, running: Collection[int]) -> None:
        self._committers.append(actor)
        attempt, moved = self._attempts[actor], [move.row for move in effect.moves.values() if move.edges]
        # Having lost a row, it may go on to its next one, but not act as if it had this one still.
        next_row = attempt.row is None and any(row.lifecycle is attempt.action.lifecycle for row in moved)
        if attempt.lost and not next_row and effect.written().difference(self._journals):
            attempt.lost = ()
        for other in (self._attempts[number] for number in running if number != actor):
            other.lost = (*other.lost, *(row for row in moved if _is_halfway(other, row)))

    def sees(self, actor: int, when: When, *, started: bool) -> None:
        """Call after a commit, for each actor that has neither written nor ended."""
        row = self._attempts[actor].row
        earlier = self._views.get(actor, []) if started else []
        self._views[actor] = [*earlier, _View(len(self._committers) - 1, row.state if row else None, when)]

    def situations(self, actor: int, situation: Situation) -> Iterator[Situation]:
        """What it found in the middle of another event: when it wrote, or at any time if it did not."""
        views = self._views.get(actor, [])
        for view in views[-1:] if actor in self._committers else views:
            done, to_come = self._committers[: view.commit + 1], self._committers[view.commit + 1 :]
            if not set(done).isdisjoint(to_come):
                yield situation._replace(state=view.state, when=view.when)


def _is_halfway(attempt: Attempt, row: Row) -> bool:
    move = attempt.effect.moves.get(row)
    ends = attempt.action.event.ends_from(move.before) if move else ()
    own = row.lifecycle is attempt.action.lifecycle
    return bool(move and own and ends and (move.edges or move.before is None) and move.after not in ends)
