"""Races of three events that no pair can show, and that drawn schedules would hardly hit."""

from collections.abc import Iterator, Sequence
from itertools import islice

from statefence.steps.attempt import Attempt
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.options import allowed_sends
from statefence.steps.step import Overlap, Send
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import FEW, SHARED_TABLE, Solo, distance
from statefence.walk.start import Start


def thirds(explorer: Explorer, start: Start, slow: Solo, fast: Solo, *, midway: bool = False) -> list[Solo]:
    """What `fast` makes possible and what matters to `slow`, which still pauses; with `midway`, after a commit.

    A row may leave its state and come back, a parent end in two steps, or a relay pass over an insert.
    """
    start.resume()
    record = explorer.do(fast.attempt.send, learn=False)
    if record.findings or not (sends := list(_enabled(explorer, record.attempts[0]))):
        return []
    after, made, found = Start.here(explorer), {row.lifecycle for row in slow.attempt.effect.moves}, []
    # Where `slow` could as well have started after `fast`, a pair from there is the same race.
    later = None if midway else Solo.run(explorer, slow.attempt.send)
    if later and later.attempt.wrote and later.end == slow.end and _inserted(slow).isdisjoint(_inserted(fast)):
        return []
    # A handle is known only from the reply.
    for send in (send for send in sends if send.handle not in record.born):
        after.resume()
        if third := Solo.run(explorer, send):
            action = third.attempt.action
            sweeps = action.kind != "names" and action.lifecycle in made
            near = sweeps or distance(explorer, slow, third) < SHARED_TABLE
            # A durable close that finds no child yet is the one that misses it.
            found += [third] * ((near and bool(third.attempt.wrote)) or not made.isdisjoint(action.closes))
    return found


def overtakings(slow: Solo, fast: Solo, third: Solo | None, turns: Sequence[int]) -> Iterator[list[Overlap]]:
    """`slow` pauses ever later. `fast` runs whole, and then `third`: whole, or up to one of its own commits."""
    sends = tuple(solo.attempt.send for solo in (slow, fast, third) if solo)
    tails = [(2,), *((2,) * gap + (0,) for gap, _ in third.gaps)] if third else [()]
    for tail in tails:
        yield [Overlap(sends, (0,) * turn + (1,) * len(fast.statements) + tail) for turn in turns]


def _inserted(solo: Solo) -> set[Lifecycle]:
    return {move.row.lifecycle for move in solo.attempt.effect.moves.values() if move.before is None}


def _enabled(explorer: Explorer, fast: Attempt) -> Iterator[Send]:
    world, moves = explorer.world, fast.effect.moves.values()
    for action in explorer.cast.actions:
        ours = [m for m in moves if m.row.lifecycle is action.lifecycle and m.after in action.sources]
        if rows := [m.row for m in ours if m.before not in action.sources or (m.changed and action.condition)]:
            yield from islice(allowed_sends(action, rows, world), FEW)
    for move in (move for move in moves if not move.row.is_open):
        for name in filter(None, (link.closed_by for link in move.row.lifecycle.children)):
            yield from islice(allowed_sends(explorer.executor.system.actions[name], None, world), 1)
