"""The part of the table that a row's state does not tell: how the row was made, and what its children have become."""

from itertools import islice

from statefence.steps.options import allowed_sends
from statefence.steps.step import Ref, Send, sends
from statefence.walk.explorer import Explorer
from statefence.walk.start import Start


def try_variety(explorer: Explorer, lifecycle: str) -> None:
    for way in explorer.corpus.of("event", lifecycle, parts=7).values():
        if not explorer.hung and explorer.begin(way.steps):
            explorer.do(explorer.history[-1].step, learn=False)
    _each_kind_of_row(explorer, lifecycle)
    _each_kind_of_child(explorer, lifecycle)


def _each_kind_of_child(explorer: Explorer, lifecycle: str) -> None:
    """Ends a row in every way, beside a child in each state."""
    actions, world = explorer.executor.system.actions_of(lifecycle), explorer.world
    for way in explorer.corpus.of("family", lifecycle, parts=5).values():
        if way.row and (start := Start.reach(explorer, way.steps)) and way.row in start.refs:
            row = world.row(way.row)
            ending = (action for action in actions if action.sources and action.targets & row.lifecycle.terminal)
            for send in [send for action in ending for send in allowed_sends(action, [row], world)]:
                start.resume()
                explorer.do(send, learn=False)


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
