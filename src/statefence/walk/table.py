"""The `table` phase: every event in every state that events can reach, each also repeated."""

from collections.abc import Iterator
from itertools import islice

from statefence.steps.action import Action
from statefence.steps.options import allowed_sends, handles_for, variants
from statefence.steps.step import Ref, Send, Step, sends
from statefence.suite.findings import Progress, Result
from statefence.walk.corpus import Way
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import apart
from statefence.walk.rounds import rounds
from statefence.walk.start import Start


def table(explorer: Explorer, lifecycle: str) -> Iterator[Result]:
    """A state counts once for each mix of current and superseded handles that the survey found on it."""
    ways = list(explorer.corpus.of("state", lifecycle).values()) or [Way((), None)]
    actions = explorer.executor.system.actions_of(lifecycle)
    timed = [
        action for action in actions if explorer.executor.clock.columns and (action.condition or action.kind != "names")
    ]
    for done, way in enumerate(ways):
        yield Progress(lifecycle, done, len(ways))
        lapsed: tuple[Step, ...] = (*way.steps, "time")
        for steps, tried in ((way.steps, actions), (lapsed, timed)):
            if tried and (start := Start.reach(explorer, steps)) and (way.row is None or way.row in start.refs):
                for send in [send for action in tried for send in _cells(explorer, action, way)]:
                    if explorer.hung:
                        break
                    start.resume()
                    for each in _repeated(send, explorer):
                        if explorer.do(each, learn=False).findings:
                            break
        yield from explorer.results()
    # What a repeat does can also depend on how the row was made, and on what the event did the first time.
    for way in explorer.corpus.of("event", lifecycle, parts=7).values():
        if not explorer.hung and explorer.begin(way.steps):
            explorer.do(explorer.history[-1].step, learn=False)
    _each_kind_of_row(explorer, lifecycle)
    yield from rounds(explorer, lifecycle)
    yield from explorer.results("table", "every cell was tried")


def _each_kind_of_row(explorer: Explorer, lifecycle: str) -> None:
    """Creates a row with each choice of arguments, and sends it each event that its first state allows, twice."""
    actions, world = explorer.executor.system.actions_of(lifecycle), explorer.world
    shortest = explorer.corpus.of("event", lifecycle, parts=3)
    for creator in (action for action in actions if action.kind == "creates" and action.choices):
        way = shortest.get(("event", lifecycle, creator.short))
        if not (way and (before := Start.reach(explorer, way.steps[:-1]))):
            continue
        given = (value for _, value in sends(way.steps[-1])[0].args)
        about = next((world.row(ref) for ref in given if type(ref) is Ref and ref in before.refs), None)
        for creation in list(allowed_sends(creator, None, world, about)):
            before.resume()
            record = explorer.do(creation, learn=False)
            if record.findings or explorer.hung or not (rows := [move.row for move in record.attempts[0].own]):
                continue
            start, moving = Start.here(explorer), (action for action in actions if action.sources)
            for send in [send for action in moving for send in islice(allowed_sends(action, rows, world), 1)]:
                _twice(explorer, start, send)


def _twice(explorer: Explorer, start: Start, send: Send) -> None:
    """Where the repeat may be waiting for what the first has started, it is also sent after each end of that."""
    start.resume()
    if (record := explorer.do(send, learn=False)).findings:
        return
    touched = record.attempts[0].effect.moves
    enablers = explorer.cast.enablers(explorer.executor.system.actions[send.event])
    started = {action: [row for row in touched if row.lifecycle is action.lifecycle] for action in enablers}
    ends = [end for action, rows in started.items() for end in islice(allowed_sends(action, rows, explorer.world), 1)]
    if not ends:
        explorer.do(send, learn=False)
        return
    once = Start.here(explorer)
    for between in ((), *([end] for end in ends)):
        once.resume()
        if not any(explorer.do(end, learn=False).findings for end in between):
            explorer.do(send, learn=False)


def _repeated(send: Send, explorer: Explorer) -> Iterator[Send]:
    """Twice; and a request with a key of its own also comes late, after another."""
    yield from (send, send)
    if (action := explorer.executor.system.actions[send.event]).idempotent and action.fresh_args:
        yield from (apart(send, explorer.world.fresh), send)


def _cells(explorer: Explorer, action: Action, way: Way) -> Iterator[Send]:
    world = explorer.world
    row = world.row(way.row) if way.row and action.kind == "names" else None
    if action.kind == "names" and row is None:
        return
    # The newest current handle, and the newest superseded one.
    held = {handle.current: handle for handle in handles_for(action, row, world)}.values() if action.holds else [None]
    for handle in held:
        yield from variants(action, row, handle, world)
