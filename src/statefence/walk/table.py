"""The `table` phase: every event in every state that events can reach, each also repeated."""

from collections.abc import Iterator

from statefence.steps.action import Action
from statefence.steps.options import handles_for, variants
from statefence.steps.step import Send, Step
from statefence.suite.findings import Progress, Result
from statefence.walk.corpus import Way
from statefence.walk.explorer import Explorer
from statefence.walk.pairs import apart
from statefence.walk.rounds import rounds
from statefence.walk.start import Start
from statefence.walk.variety import try_variety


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
    try_variety(explorer, lifecycle)
    yield from rounds(explorer, lifecycle)
    yield from explorer.results("table", "every cell was tried")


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
