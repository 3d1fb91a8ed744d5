"""Crashes and lost replies: each event, from each state, interrupted at each of its statements and then retried."""

from collections.abc import Iterator

from statefence.steps.attempt import Race
from statefence.steps.options import handles_for, variants
from statefence.steps.step import Fault, Overlap, Send, Step
from statefence.suite.findings import Progress, Result
from statefence.walk.corpus import Way
from statefence.walk.explorer import Explorer
from statefence.walk.start import Start

MAX_STATEMENTS = 60
"""Of an event that sends more, the faults are spread evenly."""


def faults(explorer: Explorer, lifecycle: str) -> Iterator[Result]:
    ways = list(explorer.corpus.of("event", lifecycle, parts=6).values())
    for done, way in enumerate(ways):
        yield Progress(f"{lifecycle}: crashes", done, len(ways))
        *steps, send = way.steps
        if isinstance(send, Send) and (start := Start.reach(explorer, steps)):
            _interrupt(explorer, start, send)
        yield from explorer.results()
    interrupted = {feature[3] for feature in explorer.corpus.of("event", lifecycle)}
    for feature, way in explorer.corpus.of("state", lifecycle, parts=3).items():
        if feature[2] not in interrupted and (start := Start.reach(explorer, way.steps)):
            for send in _any_send(explorer, lifecycle, way):
                _interrupt(explorer, start, send, only_first=True)
    yield from explorer.results()


def _interrupt(explorer: Explorer, start: Start, send: Send, *, only_first: bool = False) -> None:
    whole = explorer.do(Overlap((send,)), learn=False)
    if whole.findings or not isinstance(race := whole.entries[0], Race):
        return
    explorer.do(send, learn=False)
    [kinds] = race.statements
    places = range(0, len(kinds), len(kinds) // MAX_STATEMENTS + 1)
    cuts = [Fault("cut", 0, at) for at in places]
    losses = [Fault("lose", 0, at) for at, kind in enumerate(kinds) if kind in ("commit", "other")][-MAX_STATEMENTS:]
    for fault in cuts[:1] if only_first else cuts + losses:
        for afterwards in ((send, "settle", "recover"), ("settle", "recover")):
            start.resume()
            record = explorer.do(Overlap((send,), fault=fault), learn=False)
            left_something = bool(record.attempts[0].wrote)
            steps: tuple[Step, ...] = afterwards if left_something else (send,)
            if record.findings or explorer.hung:
                break
            if any(explorer.do(step, learn=False).findings for step in steps) or not left_something:
                break


def _any_send(explorer: Explorer, lifecycle: str, way: Way) -> list[Send]:
    """An event for a state that none applies in, so that the table says what a crash and a retry do there too."""
    world = explorer.world
    row = world.row(way.row) if way.row else None
    for action in explorer.executor.system.actions_of(lifecycle):
        if action.kind == "names" and row:
            for handle in handles_for(action, row, world) if action.holds else [None]:
                for send in variants(action, row, handle, world):
                    return [send]
    return []
