"""Races in which a deadline passes while an event is under way, so that another may take its row from it."""

from collections.abc import Iterator
from itertools import islice

from statefence.steps.options import allowed_sends
from statefence.steps.step import Overlap
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import FEW, Solo
from statefence.walk.start import Start
from statefence.walk.triples import overtakings, thirds


def lapses(explorer: Explorer, start: Start, slow: Solo) -> Iterator[list[Overlap]]:
    """`slow` pauses after each of its statements in turn. Time passes, a rival runs whole, and then perhaps a third."""
    for fast, more in list(_rivals(explorer, start, slow)):
        for third in (None, *more):
            for series in overtakings(slow, fast, third, range(1, len(slow.statements))):
                yield [overlap._replace(time=overlap.schedule.index(1)) for overlap in series]


def _rivals(explorer: Explorer, start: Start, slow: Solo) -> Iterator[tuple[Solo, list[Solo]]]:
    """The events that take its row or its handle once time has ruled it out. No pair has both allowed at once."""
    attempt, executor = slow.attempt, explorer.executor
    start.resume()
    if not (attempt.action.condition and executor.may_lapse()) or explorer.do("time", learn=False).findings:
        return
    if attempt.row is None or executor.witness.when(attempt) is True:
        return
    lapsed, rows = Start.here(explorer), [attempt.row, *([attempt.handle.row] if attempt.handle else [])]
    actions = [a for a in explorer.cast.actions if a is not attempt.action and a.kind != "creates" and not a.holds]
    for send in [each for a in actions for each in islice(allowed_sends(a, rows, explorer.world), FEW)]:
        lapsed.resume()
        if (fast := Solo.run(explorer, send)) is None:
            continue
        move = fast.attempt.effect.moves.get(attempt.row)
        if (move and move.edges) or attempt.handle in fast.attempt.superseded:
            yield fast, thirds(explorer, lapsed, slow, fast)
