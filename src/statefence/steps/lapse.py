"""Which findings can be trusted once time has passed in the middle of an overlap."""

import re
from collections.abc import Collection, Iterable, Sequence

from statefence.postgres.changelog import Change
from statefence.steps.effect import changed_columns
from statefence.suite.findings import Finding
from statefence.suite.invariants import Invariant

_WHATEVER_THE_TIME = ("walk/stale-handle", "walk/illegal-edge", "walk/not-refused", "walk/not-applied", "walk/hang")
"""A transaction's clock stands still, so one that sees the columns move may rightly fail any rule that reads them."""


class Lapse:
    def __init__(
        self, changes: Sequence[Change], paused: Collection[int], invariants: Iterable[Invariant], *, at_rest: bool
    ) -> None:
        """`changes` are what passing time did, `paused` had started by then, and `at_rest` none had a transaction."""
        times = {name.lower() for _, name in changed_columns(changes)}
        self._timed = {each.name for each in invariants if times & set(re.findall(r"\w+", each.query.lower()))}
        self._old_times = {
            (c.table, name, c.old[0][name]) for c in changes if c.old for _, name in changed_columns([c])
        }
        self._paused, self._at_rest, self._unreal = frozenset(paused), at_rest, False

    def committed(self, actor: int, transaction: Sequence[Change]) -> None:
        """The real clock has not moved, so a time in whole seconds can come back, and fool a sound fence."""
        self._unreal |= actor not in self._paused and any(
            c.new and c.table == table and c.new[0][name] == value and (not c.old or c.old[0][name] != value)
            for c in transaction
            for table, name, value in self._old_times
        )

    def trusted_of_data(self, findings: Iterable[Finding]) -> list[Finding]:
        return [each for each in findings if self._at_rest and not self._unreal and each.invariant not in self._timed]

    def trusted(self, findings: Iterable[Finding]) -> list[Finding]:
        return [finding for finding in findings if finding.rule in _WHATEVER_THE_TIME and not self._unreal]
