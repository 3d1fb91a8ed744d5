"""What exploration reached, and what that cost."""

from dataclasses import dataclass, fields, replace
from typing import Self


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Every entry starts with its lifecycle. Parts of a run add up with `+`."""

    states: frozenset[tuple[str, str]] = frozenset()
    edges: frozenset[tuple[str, str, str, str]] = frozenset()
    """The event, or "" where the row was not the event's own; the old state; the new one. Illegal edges too."""
    applied: frozenset[tuple[str, str]] = frozenset()
    """Events that applied at least once."""
    answers: frozenset[tuple[str, str, str, str]] = frozenset()
    """The state; `crash`, `replay` or `retry`; what it did."""
    unfinished: frozenset[tuple[str, str]] = frozenset()
    """States of rows that were still moving when the progress rule had spent its budget, or that a crash stranded."""
    stops: frozenset[tuple[str, str, str]] = frozenset()
    """The phase, and why it stopped."""
    steps: int = 0
    schedules: int = 0
    seconds: float = 0.0

    def among(self, workers: int) -> Self:
        """With its share of the time that has passed, where so many explore at once."""
        return replace(self, seconds=self.seconds / workers)

    def __add__(self, other: Self) -> Self:
        pairs = {field.name: (getattr(self, field.name), getattr(other, field.name)) for field in fields(self)}
        return type(self)(**{name: a | b if isinstance(a, frozenset) else a + b for name, (a, b) in pairs.items()})
