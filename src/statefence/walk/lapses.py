"""Races in which a deadline passes while an event is under way, so that another may take its row from it."""

from collections.abc import Iterator
from itertools import islice

from statefence.steps.options import allowed_sends
from statefence.steps.step import Overlap, Send
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import Solo
from statefence.walk.start import Start
from statefence.walk.triples import thirds

VARIANTS = 2


def lapses(explorer: Explorer, start: Start, slow: Solo) -> Iterator[list[Overlap]]:
    """`slow` pauses after each of its statements in turn. Time passes, a rival runs whole, and then perhaps a third."""
    for fast, more in list(_rivals(explorer, start, slow)):
        whole = (1,) * len(fast.statements)
        for others in ((), *((third,) for third in more)):
            sends = (slow.attempt.send, fast.attempt.send, *others)
            turns = range(1, len(slow.statements))
            yield [Overlap(sends, (*(0,) * turn, *whole, *(2,) * len(others)), time=turn) for turn in turns]


def _rivals(explorer: Explorer, start: Start, slow: Solo) -> Iterator[tuple[Solo, list[Send]]]:
    """The events that take its row or its handle once time has ruled it out. No pair has both allowed at once."""
    attempt, executor = slow.attempt, explorer.executor
    start.resume()
    if not (attempt.action.condition and executor.may_lapse()) or explorer.do("time", learn=False).findings:
        return
    if attempt.row is None or executor.witness.when(attempt) is True:
        return
    lapsed, rows = Start.here(explorer), [attempt.row, *([attempt.handle.row] if attempt.handle else [])]
    actions = [a for a in explorer.cast.actions if a is not attempt.action and a.kind != "creates" and not a.holds]
    for send in [each for a in actions for each in islice(allowed_sends(a, rows, explorer.world), VARIANTS)]:
        lapsed.resume()
        if (fast := Solo.run(explorer, send)) is None:
            continue
        move = fast.attempt.effect.moves.get(attempt.row)
        if (move and move.edges) or attempt.handle in fast.attempt.superseded:
            yield fast, thirds(explorer, lapsed, slow, fast)
