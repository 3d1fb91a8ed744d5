"""Which findings can be trusted once time has passed in the middle of an overlap."""

from collections.abc import Collection, Iterable, Sequence

from statefence.postgres.changelog import Change
from statefence.steps.effect import changed_columns
from statefence.suite.findings import Finding

_WHATEVER_THE_TIME = ("walk/stale-handle", "walk/illegal-edge", "walk/not-refused", "walk/not-applied", "walk/hang")
"""A transaction's clock stands still, so one that sees the columns move may rightly fail any rule that reads them."""


class Lapse:
    def __init__(self, changes: Sequence[Change], paused: Collection[int], timeless: Collection[str] | None) -> None:
        """`changes` are what passing time did, and `paused` the actors that had started by then.

        `timeless` are the invariants that read none of those times; None where a transaction was open.
        """
        self._timeless = timeless
        self._old_times = {
            (c.table, name, c.old[0][name]) for c in changes if c.old for _, name in changed_columns([c])
        }
        self._paused, self._unreal = frozenset(paused), False

    def committed(self, actor: int, transaction: Sequence[Change]) -> None:
        """The real clock has not moved, so a time in whole seconds can come back, and fool a sound fence."""
        self._unreal |= actor not in self._paused and any(
            c.new and c.table == table and c.new[0][name] == value and (not c.old or c.old[0][name] != value)
            for c in transaction
            for table, name, value in self._old_times
        )

    def trusted_of_data(self, findings: Iterable[Finding]) -> list[Finding]:
        if self._timeless is None or self._unreal:
            return []
        return [finding for finding in findings if finding.invariant is None or finding.invariant in self._timeless]

    def trusted(self, findings: Iterable[Finding]) -> list[Finding]:
        return [finding for finding in findings if finding.rule in _WHATEVER_THE_TIME and not self._unreal]
