"""What other events make of the half of its work that a crash, or a long pause, has let an event commit."""

from collections.abc import Iterator
from itertools import islice

from statefence.steps.attempt import Attempt, Race
from statefence.steps.options import allowed_sends
from statefence.steps.step import Fault, Overlap, Send, Step
from statefence.walk.explorer import Explorer
from statefence.walk.gaps import in_a_gap, pauses
from statefence.walk.pairs import FEW, Solo, near_rows
from statefence.walk.racer import Racer
from statefence.walk.start import Start
from statefence.walk.triples import overtakings, thirds


def salvage(racer: Racer, start: Start, solo: Solo) -> None:
    """Each event that applies there, at once or when time has passed, also comes while `solo` merely pauses."""
    explorer, send = racer.explorer, solo.attempt.send
    for gap, end in solo.gaps:
        start.resume()
        record = explorer.do(Overlap((send,), fault=Fault("cut", 0, gap)), learn=False)
        if explorer.hung or record.findings or not record.attempts[0].wrote:
            continue
        wreck, idle = Start.here(explorer), []
        for other in list(_others(explorer, record.attempts[0])):
            if _follow(wreck, other, send):
                _overtake(racer, start, wreck, solo, other, range(gap, end), None)
            else:
                idle.append(other)
        wreck.resume()
        if idle and explorer.executor.may_lapse() and not explorer.do("time", learn=False).findings:
            lapsed = Start.here(explorer)
            for other in (other for other in idle if _follow(lapsed, other, send)):
                _overtake(racer, start, lapsed, solo, other, range(gap, end), gap)


def _overtake(
    racer: Racer, start: Start, wreck: Start, slow: Solo, other: Send, turns: range, time: int | None
) -> None:
    def run(overlap: Overlap) -> Race | None:
        return racer.race(start, overlap._replace(time=time))

    if in_a_gap(run, (slow.attempt.send, other), turns.start, turns.stop):
        wreck.resume()
        if fast := Solo.run(racer.explorer, other):
            for third in thirds(racer.explorer, wreck, slow, fast, midway=True):
                series = overtakings(slow, fast, third, pauses(turns.start, turns.stop))
                racer.pause(start, ([overlap._replace(time=time) for overlap in each] for each in series))


def _others(explorer: Explorer, crashed: Attempt) -> Iterator[Send]:
    near = sorted({row for rows in near_rows(crashed, explorer.world) for row in rows}, key=lambda row: row.ref)
    for action in explorer.cast.actions:
        own = [row for row in near if row.lifecycle is action.lifecycle]
        about = next((row for row in near if row.lifecycle in action.row_args.values()), None)
        if about or action.kind == "rowless" or (own and action.kind != "creates"):
            yield from islice(allowed_sends(action, own or None, explorer.world, about), FEW)


def _follow(wreck: Start, other: Send, crashed: Send) -> bool:
    """Says whether `other` has an effect. After it the client that crashed either stays away or retries."""
    explorer = wreck.explorer
    endings: tuple[tuple[Step, ...], ...] = (("settle", "recover"), (crashed, "settle"))
    for ending in endings:
        wreck.resume()
        if explorer.hung or not (record := explorer.do(other, learn=False)).attempts[0].wrote:
            return False
        if record.findings or any(explorer.do(step, learn=False).findings for step in ending):
            break
    return True
