"""What other events make of the half of its work that a crash, or a long pause, has let an event commit."""

from collections.abc import Iterator
from itertools import islice

from statefence.steps.attempt import Attempt
from statefence.steps.options import allowed_sends
from statefence.steps.step import Fault, Overlap, Send, Step
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import Solo, near_rows
from statefence.walk.racer import Racer
from statefence.walk.start import Start

VARIANTS = 3


def salvage(racer: Racer, start: Start, solo: Solo) -> None:
    """An event that applies there only once time has passed also comes while `solo` merely pauses."""
    explorer, send = racer.explorer, solo.attempt.send
    for gap, _ in solo.gaps:
        start.resume()
        record = explorer.do(Overlap((send,), fault=Fault("cut", 0, gap)), learn=False)
        if explorer.hung or record.findings or not record.attempts[0].wrote:
            continue
        wreck, others = Start.here(explorer), list(_others(explorer, record.attempts[0]))
        late = [other for other in others if other != send and not _follow(wreck, other, send)]
        wreck.resume()
        if late and explorer.executor.may_lapse() and not explorer.do("time", learn=False).findings:
            lapsed = Start.here(explorer)
            for other in late:
                if _follow(lapsed, other, send):
                    racer.race(start, Overlap((send, other), (0,) * gap + (1,), time=gap))


def _others(explorer: Explorer, crashed: Attempt) -> Iterator[Send]:
    near = sorted({row for rows in near_rows(crashed, explorer.world) for row in rows}, key=lambda row: row.ref)
    for action in explorer.cast.actions:
        own = [row for row in near if row.lifecycle is action.lifecycle]
        about = next((row for row in near if row.lifecycle in action.row_args.values()), None)
        if about or action.kind == "rowless" or (own and action.kind != "creates"):
            yield from islice(allowed_sends(action, own or None, explorer.world, about), VARIANTS)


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
