"""Races of three events that no pair can show, and that drawn schedules would hardly hit."""

from collections.abc import Iterator
from itertools import islice

from statefence.steps.action import Action
from statefence.steps.options import allowed_sends
from statefence.steps.step import Overlap, Send
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import Pair, Solo
from statefence.walk.start import Start


def overtakings(explorer: Explorer, pair: Pair) -> Iterator[list[Overlap]]:
    """One of the pair pauses, after each of its statements in turn, while the other and then a third run whole."""
    assert pair.second is not None
    solos = (pair.first, pair.second)
    for slow, fast in ((0, 1), (1, 0)):
        for third in thirds(explorer, pair.start, solos[slow], solos[fast]):
            whole = (fast,) * len(solos[fast].statements)
            turns = range(1, len(solos[slow].statements))
            yield [Overlap((*pair.sends, third), (*(slow,) * turn, *whole, 2)) for turn in turns]


def thirds(explorer: Explorer, start: Start, slow: Solo, fast: Solo) -> list[Send]:
    """What is worth sending after `fast`, while `slow` still pauses."""
    actions = [*_deliveries(explorer, slow, fast), *_returns(explorer, slow, fast)]
    if not actions:
        return []
    start.resume()
    if explorer.do(fast.attempt.send, learn=False).findings:
        return []
    row = slow.attempt.row
    sends = (
        send
        for action in dict.fromkeys(actions)
        for send in islice(allowed_sends(action, [row] if row and not action.closes else None, explorer.world), 1)
    )
    # An overlap names its rows and handles before any of its events has run.
    born = set(explorer.history[-1].born)
    return [send for send in sends if born.isdisjoint([send.row, send.handle, *(value for _, value in send.args)])]


def _deliveries(explorer: Explorer, slow: Solo, fast: Solo) -> Iterator[Action]:
    """A durable close misses a child only if the parent's end and its delivery both overtake the insert."""
    changed = {row.lifecycle for row in slow.attempt.effect.moves}
    for row, move in fast.attempt.effect.moves.items():
        for link in row.lifecycle.children if move.after in row.lifecycle.terminal else ():
            if link.closed_by and link.child in changed:
                yield explorer.executor.system.actions[link.closed_by]


def _returns(explorer: Explorer, slow: Solo, fast: Solo) -> Iterator[Action]:
    """A write that compares only the state is fooled when the row has left it and come back: reaped, then claimed."""
    attempt = slow.attempt
    move = fast.attempt.effect.moves.get(attempt.row) if attempt.row else None
    if move and move.after not in attempt.action.sources and (attempt.handle or attempt.action.condition):
        for action in explorer.cast.actions_of([attempt.action.spec.name]):
            if move.after in action.sources and action.targets & attempt.action.sources:
                yield action
