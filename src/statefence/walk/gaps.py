"""Races inside an event that is not one transaction: between two of its commits, or between two of its reads."""

from collections.abc import Callable, Iterator
from itertools import islice

from statefence.steps.attempt import Race
from statefence.steps.step import Overlap, Send
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import FEW, Solo, rivals
from statefence.walk.start import Start

MOST_PAUSES = 8
"""In one event, for one gap."""

Run = Callable[[Overlap], Race | None]
"""Gives None where a rule was broken. The functions that take one say whether none was."""


def in_the_gaps(run: Run, solo: Solo, rival: Send) -> bool:
    """`rival` comes after each commit that `solo` goes on from."""
    return all(in_a_gap(run, (solo.attempt.send, rival), *gap) for gap in solo.gaps)


def in_a_gap(run: Run, sends: tuple[Send, Send], gap: int, end: int) -> bool:
    """Where the rival applies after `gap` turns, it also pauses, and so does the first event up to `end`."""
    if (race := run(Overlap(sends, (0,) * gap + (1,)))) is None:
        return False
    schedules = [(0,) * gap + (1,) * turn + (0,) for turn in pauses(1, len(race.statements[1]))]
    schedules += [(0,) * turn + (1,) for turn in pauses(gap + 1, end)]
    return not race.attempts[1].wrote or all(run(Overlap(sends, schedule)) for schedule in schedules)


def across_the_reads(run: Run, writer: Send, reader: Solo) -> bool:
    """`reader` rightly does nothing before `writer` or after it, but what it reads of both may add up to a yes."""
    last = max((turn for turn, kind in enumerate(reader.statements) if kind != "commit"), default=0)
    return all(run(Overlap((reader.attempt.send, writer), (0,) * turn + (1,))) for turn in pauses(1, last + 1))


def on_new_rows(explorer: Explorer, start: Start, solo: Solo) -> Iterator[Send]:
    """The events that could name a row which `solo` has committed and is still working on."""
    if not (solo.gaps and any(move.before is None for move in solo.attempt.effect.moves.values())):
        return
    start.resume()
    record, world = explorer.do(solo.attempt.send, learn=False), explorer.world
    born = set(record.born)
    for action in () if record.findings else explorer.cast.actions:
        named = (send for send in rivals(action, world) if not born.isdisjoint(send.rows))
        # A handle is known only from the reply.
        yield from islice((send for send in named if send.handle not in born), FEW)


def pauses(first: int, end: int) -> range:
    return range(first, end, (end - first) // MOST_PAUSES + 1) if first < end else range(0)
