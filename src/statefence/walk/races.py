"""The `race` phase: pairs of events in every order that the budget allows, then drawn triples, then faults."""

from collections.abc import Iterator, Sequence
from itertools import count

import hypothesis
from hypothesis import strategies as st

from statefence.steps.attempt import Race
from statefence.steps.step import Overlap
from statefence.suite.findings import Progress, Result
from statefence.walk import draws
from statefence.walk.corpus import Feature, Way
from statefence.walk.explorer import Explorer
from statefence.walk.faults import faults
from statefence.walk.pairs import Matchmaker, Pair
from statefence.walk.start import Start

DRAWN_SHARE = 0.12
MAX_PER_VISIT = 60
_RUNS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 6)), min_size=2, max_size=5)
"""A schedule, as which actor goes for how many turns."""


class Races:
    def __init__(self, explorer: Explorer, lifecycle: str, seed: int, budget: int, *, shuffled: bool = False) -> None:
        """With `shuffled`, any situation may be raced from, and not the plainest first."""
        self._shuffled = shuffled
        self._explorer, self._lifecycle, self._seed, self._budget = explorer, lifecycle, seed, budget
        self._endings: set[object] = set()

    def run(self) -> Iterator[Result]:
        explorer, corpus, matchmaker = self._explorer, self._explorer.corpus, Matchmaker(self._explorer)
        ways = corpus.of("event", self._lifecycle, parts=6) | corpus.of("twins", self._lifecycle, parts=5)
        ways |= corpus.of("twins", self._lifecycle) | corpus.of("event", self._lifecycle)
        if self._shuffled:
            ways = dict(sorted(ways.items(), key=lambda item: draws.derive(self._seed, item[1].steps)))
        # A run that is cut short by time should not always miss the same part.
        faults_first = self._shuffled and self._seed % 2 == 0
        yield from faults(explorer, self._lifecycle) if faults_first else ()
        pairs = [pair for feature, way in _limited(ways, self._budget) for pair in matchmaker.pairs(feature, way)]
        pairs.sort(key=lambda pair: (_tier(pair), draws.derive(self._seed, pair.sends, len(pair.start.history))))
        yield from self._enumerate(pairs)
        self._draw([pair for pair in pairs if pair.rank[0] < 2])
        yield from () if faults_first else faults(explorer, self._lifecycle)
        complete = all(pair.schedules.exhausted for pair in pairs)
        yield from explorer.results(
            "race", "every order was tried" if complete else "its budget of schedules was spent"
        )

    def _enumerate(self, pairs: Sequence[Pair]) -> Iterator[Result]:
        """Goes deeper into the closest pairs before it turns to distant ones. The closest may overspend."""
        explorer, limit = self._explorer, self._budget * (1 - DRAWN_SHARE)
        for effort in count():
            for pair in (pair for pair in pairs if _tier(pair) <= effort and not pair.schedules.exhausted):
                if explorer.hung or (explorer.schedules >= limit and (effort or explorer.schedules >= 3 * limit)):
                    return
                self._explore(pair, 1 + max(0, effort - _tier(pair) - 1))
                yield from explorer.results()
                yield Progress(self._lifecycle, min(explorer.schedules, self._budget), self._budget)
            if all(pair.schedules.exhausted for pair in pairs):
                return

    def _explore(self, pair: Pair, preemptions: int) -> None:
        serial: list[Race] = []
        for _ in range(MAX_PER_VISIT):
            if (branch := pair.schedules.take(preemptions)) is None:
                return None
            if (race := self._race(pair.start, Overlap(pair.sends, branch.schedule))) is None:
                return pair.schedules.drop()
            pair.schedules.ran(branch, race)
            serial += [race] * (branch.preemptions == 0)
            # An event that does nothing before the other, and nothing after it, is unlikely to in between.
            if len(serial) == 2 and not any(race.attempts[1].wrote for race in serial):
                return pair.schedules.drop()
        return None

    def _draw(self, pairs: Sequence[Pair]) -> None:
        by_start: dict[Start, list[Pair]] = {}
        for pair in pairs:
            by_start.setdefault(pair.start, []).append(pair)

        @hypothesis.seed(draws.derive(self._seed, self._lifecycle, "triples"))
        @draws.settings(max(1, round(self._budget * DRAWN_SHARE)))
        @hypothesis.given(st.binary(min_size=4, max_size=4), _RUNS)
        def triple(picks: bytes, runs: list[tuple[int, int]]) -> None:
            pair = pairs[int.from_bytes(picks[:2]) % len(pairs)]
            third = by_start[pair.start][int.from_bytes(picks[2:]) % len(by_start[pair.start])].sends[1]
            schedule = tuple(actor for actor, turns in runs for _ in range(turns))
            if not self._explorer.hung:
                self._race(pair.start, Overlap((*pair.sends, third), schedule))

        if pairs:
            triple()

    def _race(self, start: Start, overlap: Overlap) -> Race | None:
        """None where it broke a rule."""
        explorer = self._explorer
        start.resume()
        record = explorer.do(overlap, learn=False)
        if record.findings or not isinstance(race := record.entries[0], Race):
            return None
        # Rules that hold only in the end are judged once for each way that a race can come out.
        ending = tuple((a.action.name, *map(str, a.effect.moves.values())) for a in race.attempts if a.wrote)
        if len(ending) > 1 and (key := (ending, race.interleaved)) not in self._endings:
            self._endings.add(key)
            if explorer.do("settle", learn=False).findings or explorer.do("recover", learn=False).findings:
                return None
        return race


def _tier(pair: Pair) -> int:
    distance, met = pair.rank
    return (0, 1, 3, 5)[distance] + min(met, 1) + min(met // 3, 3)


def _limited(ways: dict[Feature, Way], budget: int) -> list[tuple[Feature, Way]]:
    first = {way.steps: feature for feature, way in reversed(ways.items())}
    return [(feature, way) for feature, way in ways.items() if first[way.steps] == feature][: 20 + budget // 6]
