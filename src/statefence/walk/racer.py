"""Runs overlaps from points that steps have reached, each only once, and counts them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from statefence.steps.attempt import Race
from statefence.steps.step import Overlap
from statefence.walk.explorer import Explorer
from statefence.walk.start import Start


class Racer:
    def __init__(self, explorer: Explorer) -> None:
        self.explorer = explorer
        self.spent = 0.0
        self._raced: dict[tuple[Start, Overlap], Race | None] = {}
        self._endings: set[object] = set()
        self._stalled = self._interleaved = False

    @property
    def was_kept_apart(self) -> bool:
        """Whether the code let no event start while another was under way."""
        return self._stalled and not self._interleaved

    @contextmanager
    def on_top(self) -> Iterator[None]:
        """What runs inside is not taken from the budget."""
        spent = self.spent
        try:
            yield
        finally:
            self.spent = spent

    def race(self, start: Start, overlap: Overlap) -> Race | None:
        """None where it broke a rule, or an event has hung."""
        if (start, overlap) not in self._raced and not self.explorer.hung:
            self.spent += 1
            self._raced[start, overlap] = self._run(start, overlap)
        return self._raced.get((start, overlap))

    def pause(self, start: Start, series: Iterable[list[Overlap]]) -> bool:
        """In each series one event pauses ever later. Says whether no rule was broken."""
        for overlaps in series:
            for overlap in overlaps:
                if (race := self.race(start, overlap)) is None:
                    return False
                if race.blocked:  # The slow event has taken its lock, and holds it from here on.
                    break
        return True

    def _run(self, start: Start, overlap: Overlap) -> Race | None:
        explorer = self.explorer
        start.resume()
        record = explorer.do(overlap, learn=False)
        if record.findings or not isinstance(race := record.entries[0], Race):
            return None
        if record.premature:
            return self._run(start, overlap)
        self._stalled |= bool(race.stalled)
        self._interleaved |= race.interleaved and not (race.stalled or any(a.action.event.sql for a in race.attempts))
        writers = [attempt for attempt in race.attempts if attempt.wrote]
        if overlap.time is not None or not race.interleaved or len(writers) < 2:
            return race
        if explorer.do("settle", learn=False).findings:
            return None
        # Progress is judged once for each way that a race can come out, down to which row got the lower serial number.
        ending = frozenset((a.action.name, *map(str, a.effect.moves.values())) for a in writers)
        new = [move.row for a in writers for move in a.effect.moves.values() if move.before is None]
        serials = tuple(row.state for row in sorted(new, key=lambda row: [n for n in row.key if type(n) is int]))
        if (ending, serials) in self._endings:
            return race
        self._endings.add((ending, serials))
        return None if explorer.do("recover", learn=False).findings else race
