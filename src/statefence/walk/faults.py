"""Crashes and lost replies: each way through an event's code, interrupted at each statement and then retried."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from statefence.steps.options import forbidden_sends
from statefence.steps.step import Fault, Overlap, Send, Step, Unrunnable
from statefence.suite.findings import Progress, Result
from statefence.walk.corpus import Way
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import Matchmaker, Solo
from statefence.walk.start import Start

MAX_STATEMENTS = 60
"""Of an event that sends more, the faults are spread evenly."""


def faults(explorer: Explorer, matchmaker: Matchmaker, lifecycle: str, ways: Sequence[Way]) -> Iterator[Result]:
    """Each of `ways` ends with an event that applies."""
    tried: set[object] = set()
    for done, way in enumerate(ways):
        with suppress(Unrunnable):
            if staged := matchmaker.stage(way):
                _interrupt(explorer, *staged, tried)
        yield from explorer.results()
        yield Progress(f"{lifecycle}: crashes", done, len(ways))
    # The table of answers also has the states in which nothing applies.
    actions = explorer.executor.system.actions_of(lifecycle)
    for way in explorer.corpus.of("state", lifecycle, parts=3).values():
        if way.row and way.state not in tried and (start := Start.reach(explorer, way.steps)) and way.row in start.refs:
            for send in list(forbidden_sends(actions, explorer.world.row(way.row), explorer.world))[:1]:
                _suffer(explorer, start, send, Fault("cut", 0, 0))
    yield from explorer.results()


def _interrupt(explorer: Explorer, start: Start, solo: Solo, tried: set[object]) -> None:
    send = solo.attempt.send
    kinds, code = solo.statements, (solo.path, frozenset(solo.attempt.wrote))
    places = range(0, len(kinds), len(kinds) // MAX_STATEMENTS + 1)
    losses = [Fault("lose", 0, at) for at in solo.commits][-MAX_STATEMENTS:]
    moves = (send.event, solo.state, *map(str, solo.attempt.own), *(value is None for _, value in send.args))
    # The same code on a row in another state fails in the same places, so one cut and the lost replies will do.
    cuts = [Fault("cut", 0, at) for at in (places[-1:] if code in tried else places)]
    if not {code, moves} <= tried:
        if not explorer.do(send, learn=False).findings:
            explorer.do(send, learn=False)
        for fault in cuts + losses:
            _suffer(explorer, start, send, fault)
    tried |= {code, moves, solo.state}


def _suffer(explorer: Explorer, start: Start, send: Send, fault: Fault) -> None:
    """The client retries; or, where the fault left something behind, it may also have died."""
    for retry in ((send,), ()):
        start.resume()
        record = explorer.do(Overlap((send,), fault=fault), learn=False)
        left_something = bool(record.attempts[0].wrote)
        steps: tuple[Step, ...] = (*retry, "settle", "recover") if left_something else retry
        if record.findings or explorer.hung or any(explorer.do(step, learn=False).findings for step in steps):
            return
        if not left_something:
            return
    # The progress rule exempts a row that no driver could take on, but its owners should hear that a crash leaves one.
    attempt = record.attempts[0]
    halfway = (move for move in attempt.own if move.edges and move.after not in attempt.action.targets)
    explorer.unfinished |= {
        (m.row.lifecycle.name, m.after) for m in halfway if m.row.is_open and m.row.state == m.after
    }
