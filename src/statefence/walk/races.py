"""The `race` phase: faults, then pairs of events in the most telling orders first, then drawn triples."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from heapq import heapify, heappop, heappush
from itertools import islice
from math import log2

import hypothesis
from hypothesis import strategies as st

from statefence.steps.step import Overlap, Unrunnable
from statefence.suite.findings import Progress, Result
from statefence.walk import draws
from statefence.walk.corpus import Way
from statefence.walk.explorer import Explorer
from statefence.walk.faults import faults
from statefence.walk.gaps import in_the_gaps, on_new_rows
from statefence.walk.lapses import lapses
from statefence.walk.looks import Looks
from statefence.walk.pairs import SHARED_TABLE, Matchmaker, Pair
from statefence.walk.racer import Racer
from statefence.walk.staging import make_twins, second_times, staged_pairs
from statefence.walk.start import Start
from statefence.walk.wrecks import salvage

DRAWN_SHARE = 0.08
MAX_PER_VISIT = 60
PER_DEPTH = 1.5
"""Work is ranked by a pair's distance, plus how much like an earlier one it is, plus this for each deeper look."""
TRIES_FOR_A_RIVAL = 3
"""A rival that comes to nothing so many times counts as met."""
OWED, OVERSPEND = 1.0, 2
"""Work up to the first rank is done even past the budget, up to so many times it."""
_RUNS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 6)), min_size=2, max_size=5)
"""A schedule, as which actor goes for how many turns."""


class Races:
    def __init__(self, explorer: Explorer, lifecycle: str, seed: int, budget: int, *, shuffled: bool = False) -> None:
        """With `shuffled`, any situation may be raced from, and not the plainest first."""
        self._explorer, self._lifecycle, self._seed, self._budget = explorer, lifecycle, seed, budget
        self._shuffled = shuffled
        self._matchmaker = Matchmaker(explorer)
        self._met: Counter[object] = Counter()
        self._raced: list[Pair] = []
        self._racer = Racer(explorer)
        self._looks = Looks(self._racer)

    def run(self) -> Iterator[Result]:
        make_twins(self._explorer, self._lifecycle)
        explorer, ways = self._explorer, self._ways()
        ways += second_times(explorer, self._matchmaker, self._by_value())
        if not self._shuffled or self._seed % 3 == 0:
            yield from faults(explorer, self._matchmaker, self._lifecycle, ways)
            with self._racer.on_top():
                yield from self._break_in(ways)
        pairs: list[Pair] = []
        for way in ways:
            with suppress(Unrunnable):
                pairs += self._matchmaker.pairs(way)
        by_effect = explorer.corpus.of("event", self._lifecycle, parts=6).values()
        pairs += staged_pairs(explorer, self._matchmaker, self._by_value(), by_effect)
        complete = yield from self._enumerate(pairs)
        self._draw([pair for pair in self._raced if pair.distance < SHARED_TABLE])
        stop = "every order was tried" if complete else "its budget of schedules was spent"
        if self._racer.was_kept_apart:
            stop = "the code ran its events one after another; give it more threads or connections to race them"
        yield from explorer.results("race", stop)

    def _break_in(self, ways: Sequence[Way]) -> Iterator[Result]:
        """In the middle of each way through an event's code, lets time pass and other events come."""
        explorer, paths = self._explorer, set[object]()
        for way in ways:
            with suppress(Unrunnable):
                if (staged := self._matchmaker.stage(way)) and staged[1].path not in paths:
                    start, solo = staged
                    paths.add(solo.path)
                    salvage(self._racer, start, solo)
                    self._racer.pause(start, lapses(explorer, start, solo))
                    for rival in list(on_new_rows(explorer, start, solo)):
                        in_the_gaps(partial(self._racer.race, start), solo, rival)
            yield from explorer.results()

    def _ways(self) -> list[Way]:
        """One for each plain kind of situation, and then as many finer ones as the budget can use."""
        corpus, name = self._explorer.corpus, self._lifecycle
        plain = [*corpus.of("event", name, parts=6).values(), *corpus.of("twins", name, parts=6).values()]
        # A lock or a limit may hold for only one kind of row, so each kind is claimed beside its like.
        picking = {action.short for action in self._explorer.cast.actions if action.kind == "picks"}
        plain += [way for f, way in corpus.of("twins", name).items() if f[2] in picking and f[3] == f[4] and f[5]]
        plain += self._by_value()
        finer = [*corpus.of("event", name, parts=7).values(), *corpus.of("twins", name).values()]
        finer += corpus.of("event", name).values()
        ways = list({way.steps: way for way in plain + finer}.values())
        if self._shuffled:
            ways.sort(key=lambda way: draws.derive(self._seed, way.steps))
        return ways[: min(len(plain), self._budget) + 10 + self._budget // 12]

    def _by_value(self) -> list[Way]:
        """The shortest that writes, for each event and each value of its arguments. A key or a limit may spare one."""
        known = self._explorer.corpus.of("event", self._lifecycle)
        ways = sorted(known.items(), key=lambda item: (bool(item[0][5]), -len(item[1].steps)))
        shortest = {(f[2], *value): way for f, way in ways for value in enumerate(f[7] or [None])}
        return list(dict.fromkeys(shortest.values()))

    def _enumerate(self, pairs: Sequence[Pair]) -> Generator[Result, None, bool]:
        """A rank is worked out again when its turn comes, since each pair raced makes those like it less new."""
        explorer, limit = self._explorer, self._budget * (1 - DRAWN_SHARE)
        # Among equals, those with more to write and less history go first; the seed decides the rest.
        queue = [
            (0.0, (-len(p.first.attempt.wrote), len(p.start.history) // 2, draws.derive(self._seed, number)), 0, p)
            for number, p in enumerate(pairs)
        ]
        heapify(queue)
        while queue:
            rank, tie, depth, pair = heappop(queue)
            if explorer.hung or self._racer.spent >= limit * (OVERSPEND if rank <= OWED else 1):
                return False
            if depth == 0 and (now := self._rank(pair)) > rank:
                heappush(queue, (now, tie, 0, pair))
            elif pair.second is None:
                self._met.update(pair.guesses)
                self._racer.spent += 0 if pair.staged else 0.5
                if self._matchmaker.introduce(pair):
                    self._met[pair.guesses[0]] += TRIES_FOR_A_RIVAL
                    heappush(queue, (self._rank(pair), tie, 0, pair))
                elif idle := self._matchmaker.solo(pair.start, pair.rival):
                    with self._racer.on_top():
                        self._looks.inside(pair, idle)
            else:
                if self._look(pair, depth):
                    heappush(queue, (rank + PER_DEPTH, tie, depth + 1, pair))
                yield from explorer.results()
                yield Progress(self._lifecycle, min(round(self._racer.spent), self._budget), self._budget)
        return True

    def _rank(self, pair: Pair) -> float:
        if pair.staged:
            return 0.0
        if pair.second is None:
            coarse, fine = (self._met[guess] for guess in pair.guesses)
            if any(not self._met[each] for each in pair.doubled):
                return 0.0
            return pair.distance + min(coarse / TRIES_FOR_A_RIVAL, 1) + log2(1 + fine) + log2(1 + coarse) / 4
        seen = [self._met[likeness] for likeness in pair.likenesses]
        if (pair.spare and not seen[-1]) or any(not self._met[each] for each in pair.doubled):
            return 0.0  # Two claims at once break a limit, and one request sent twice at once breaks a key.
        return pair.distance + sum(map(bool, seen[:-1])) + log2(1 + seen[-1]) + log2(1 + seen[1]) / 4

    def _look(self, pair: Pair, depth: int) -> bool:
        """Depth 0 holds each event before its commits; depth n tries every order with n preemptions.

        Says whether there is more to try.
        """
        if depth == 0:
            new = not self._met[pair.likenesses[0]]
            self._met.update([*pair.likenesses, *pair.doubled])
            self._raced.append(pair)
            if not self._looks.before_commits(pair):
                return False
            with self._racer.on_top():
                return not (new or pair.staged) or self._looks.closely(pair)
        for branch in islice(iter(lambda: pair.schedules.take(depth), None), MAX_PER_VISIT):
            if (race := self._racer.race(pair.start, Overlap(pair.sends, branch.schedule))) is None:
                return False
            pair.schedules.ran(branch, race)
        return not pair.schedules.exhausted

    def _draw(self, pairs: Sequence[Pair]) -> None:
        by_start: dict[Start, list[Pair]] = {}
        for pair in pairs:
            by_start.setdefault(pair.start, []).append(pair)

        @hypothesis.seed(draws.derive(self._seed, self._lifecycle, "triples"))
        @draws.settings(max(1, round(self._budget * DRAWN_SHARE)))
        @hypothesis.given(st.binary(min_size=4, max_size=4), _RUNS)
        def triple(picks: bytes, runs: list[tuple[int, int]]) -> None:
            pair = pairs[int.from_bytes(picks[:2]) % len(pairs)]
            third = by_start[pair.start][int.from_bytes(picks[2:]) % len(by_start[pair.start])].rival
            schedule = tuple(actor for actor, turns in runs for _ in range(turns))
            self._racer.race(pair.start, Overlap((*pair.sends, third), schedule))

        if pairs:
            triple()
