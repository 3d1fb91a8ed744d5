"""Tries every allowed event from each situation in the corpus, and goes on from those that this reveals.

Chance is poor at what takes one particular event in one particular situation, or many rounds on one row.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from heapq import heappop, heappush
from itertools import count, islice
from math import inf

from statefence.steps.options import allowed_sends, forbidden_sends
from statefence.steps.step import Send
from statefence.suite.findings import Result
from statefence.walk.corpus import Feature, Way
from statefence.walk.explorer import Explorer
from statefence.walk.start import Start

KINDS = ("state", "family", "count", "shape", "around")
"""They take turns, each counted column for itself, so that none uses up the budget."""
SUPPORTING_VARIANTS = 2
VISITS_PER_COUNT = 4


class Frontier:
    def __init__(self, explorer: Explorer, *, alone: bool = False) -> None:
        """With `alone`, it only takes the rows that exist further, by their own events."""
        self._explorer, self._alone = explorer, alone
        self._kinds = ("state", "count") if alone else KINDS
        self._queues: dict[Feature, list[tuple[int, int, Way, Start | None]]] = {(kind,): [] for kind in KINDS}
        self._numbers = count()
        cast, lifecycles = explorer.cast, explorer.executor.system.lifecycles
        closers = (action for name in cast.focus & lifecycles.keys() for action in cast.closers(lifecycles[name]))
        self._central = {*cast.actions_of(cast.focus), *closers}
        """The events that move the rows in focus."""
        self._known = 0
        self._expanded: set[object] = set()

    def expand(self, until: int) -> Iterator[Result]:
        """Goes on until the explorer has taken `until` steps, or nothing new is left. Counters rise past that."""
        explorer = self._explorer
        self._take_news(here=False)
        visits, working = Counter[object](), True
        while working and not explorer.hung:
            working = False
            for name, queue in list(self._queues.items()):
                allowed = inf if explorer.steps < until else VISITS_PER_COUNT * (name[0] == "count")
                while queue and (queue[0][2].steps in self._expanded or visits[name, queue[0][0]] >= allowed):
                    heappop(queue)
                if queue:
                    visits[name, queue[0][0]] += 1
                    working = True
                    self._expand(*heappop(queue)[2:], kind=name[0])
            yield from explorer.results()

    def _take_news(self, *, here: bool) -> None:
        """With `here`, the new ways all lead to where the database is now."""
        ways = self._explorer.corpus.ways
        news = (
            [item for item in islice(ways.items(), self._known, None) if item[0][0] in self._kinds]
            if len(ways) > self._known
            else []
        )
        self._known = len(ways)
        start = Start.here(self._explorer) if here and news else None
        for feature, way in news:
            queue = self._queues.setdefault(feature[: 3 if feature[0] == "count" else 1], [])
            heappush(queue, (_priority(feature, way), next(self._numbers), way, start))

    def _expand(self, way: Way, start: Start | None, *, kind: Hashable) -> None:
        explorer = self._explorer
        self._expanded.add(way.steps)
        if (start := start or Start.reach(explorer, way.steps)) is None:
            return
        self._take_news(here=False)
        start.resume()
        sends = self._sends(way, start, kind)
        waiting = []
        for send in sends:
            if not self._try(start, send):
                waiting.append(send)
            elif not explorer.broken and explorer.executor.watch.deliveries(explorer.history[-1].attempts[0].wrote):
                explorer.do("settle", learn=False)
        actions = explorer.executor.system.actions
        timed = [send for send in waiting if actions[send.event].kind != "names" or actions[send.event].condition]
        for send in waiting:
            self._unblock(start, send)
        start.resume()
        if timed and explorer.executor.may_lapse() and not explorer.do("time").findings:
            lapsed = Start.here(explorer)
            for send in timed:
                self._try(lapsed, send)

    def _unblock(self, start: Start, send: Send) -> None:
        """Tries `send` again after each event that it may be waiting for."""
        explorer = self._explorer
        action = explorer.executor.system.actions[send.event]
        if not (enablers := explorer.cast.enablers(action)):
            return
        start.resume()
        if send.row and explorer.world.row(send.row).state not in action.sources:
            return
        for other in [each for a in enablers for each in islice(allowed_sends(a, None, explorer.world), 1)]:
            if self._try(start, other) and not explorer.broken:
                self._take_news(here=not explorer.do(send).findings)

    def _sends(self, way: Way, start: Start, kind: Hashable) -> list[Send]:
        kind = "count" if self._alone else kind
        widely = kind in ("state", "around")
        world, cast = self._explorer.world, self._explorer.cast
        sends: list[Send] = []
        if way.row in start.refs and way.row:
            sends += forbidden_sends(cast.actions_of([way.row.kind]), world.row(way.row), world)
        for action in cast.actions:
            rows = [row for row in world.playing(action.lifecycle) if row.is_open or row.ref == way.row]
            if self._alone and (action.kind == "creates" or action.spec.name not in cast.focus):
                continue
            if action.kind == "creates" and len(rows) >= (2 if widely and action.spec.name in cast.focus else 1):
                continue
            allowed = allowed_sends(action, rows, world)
            own_variants = 1 if kind == "count" else None
            sends += islice(allowed, own_variants if action in self._central else SUPPORTING_VARIANTS * widely)
        return sends

    def _try(self, start: Start, send: Send) -> bool:
        start.resume()
        record = self._explorer.do(send)
        self._take_news(here=not record.findings)
        return record.attempts[0].changed


def _priority(feature: Feature, way: Way) -> int:
    """The highest count goes first, which drives one row far; otherwise the shortest way does."""
    value = feature[3] if feature[0] == "count" else None
    return -value if isinstance(value, int) else len(way.steps)
