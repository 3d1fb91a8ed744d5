"""The first look at a pair: the few schedules that show most races."""

from functools import partial

from statefence.steps.attempt import Race
from statefence.steps.step import Overlap
from statefence.walk.gaps import across_the_reads, in_the_gaps, pauses
from statefence.walk.pairs import SHARED_TABLE, Pair, Solo, outermost
from statefence.walk.racer import Racer
from statefence.walk.triples import overtakings, thirds


class Looks:
    """Each says whether no rule was broken."""

    def __init__(self, racer: Racer) -> None:
        self._racer = racer
        self._seen: set[object] = set()

    def before_commits(self, pair: Pair) -> bool:
        """Just before its commit an event has read and locked all that it will, and nobody can see what it wrote."""
        for actor, solo, _ in _each_way(pair):
            for turn in outermost([turn for turn in solo.commits if turn]):
                if not self._racer.race(pair.start, Overlap(pair.sends, (actor,) * turn + (1 - actor,))):
                    return False
        return True

    def closely(self, pair: Pair) -> bool:
        """Each pauses around the lock that both want, and between its transactions."""
        run = partial(self._racer.race, pair.start)
        return all(
            (pair.distance >= SHARED_TABLE or self._overtake(pair, actor, slow, fast))
            and in_the_gaps(run, slow, fast.attempt.send)
            for actor, slow, fast in _each_way(pair)
        )

    def inside(self, pair: Pair, idle: Solo) -> bool:
        """A rival that comes to nothing before an event and after it may still apply in the middle of it."""
        if not (self._is_new(pair.guesses[1], idle.path) or pair.staged):
            return True
        run = partial(self._racer.race, pair.start)
        return in_the_gaps(run, pair.first, pair.rival) and across_the_reads(run, pair.first.attempt.send, idle)

    def _overtake(self, pair: Pair, actor: int, slow: Solo, fast: Solo) -> bool:
        """At the last place where `fast` gets past `slow`, which has then read the most, a third event follows it."""
        racer, passing, last = self._racer, 0, len(slow.statements) - 1

        def pause(turn: int) -> Race | None:
            return racer.race(pair.start, Overlap(pair.sends, (actor,) * turn + (1 - actor,)))

        # Where they want the same lock, a deadlock shows at the statement that takes it.
        gets_past = last > 0 and (race := pause(last)) and not race.blocked and race.attempts[1 - actor].wrote
        for turn in pauses(last if gets_past else 1, last + 1):
            if (race := pause(turn)) is None:
                return False
            if race.blocked:
                break
            if race.attempts[1 - actor].wrote:
                passing = turn
        new = passing and self._is_new(slow.path, slow.end, fast.path, fast.end, pair.distance)
        more = thirds(racer.explorer, pair.start, slow, fast) if new else []
        return all(racer.pause(pair.start, overtakings(slow, fast, third, [passing])) for third in more)

    def _is_new(self, *what: object) -> bool:
        known = what in self._seen
        self._seen.add(what)
        return not known


def _each_way(pair: Pair) -> list[tuple[int, Solo, Solo]]:
    assert pair.second is not None
    ways = [(0, pair.first, pair.second), (1, pair.second, pair.first)]
    return ways[:1] if pair.second is pair.first else ways
