"""A point that steps have reached, to come back to without sending them again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from statefence.steps.attempt import Attempt, Record
from statefence.steps.executor import Checkpoint
from statefence.steps.step import Ref, Step
from statefence.steps.world import Row
from statefence.walk.corpus import Feature
from statefence.walk.explorer import Explorer


@dataclass(frozen=True, eq=False)
class Start:
    explorer: Explorer
    history: tuple[Record, ...]
    effective: tuple[Step, ...]
    made: dict[Row, Feature]
    refs: frozenset[Ref]
    """The rows in play."""
    checkpoint: Checkpoint

    @classmethod
    def reach(cls, explorer: Explorer, steps: Sequence[Step]) -> Self | None:
        """None where the steps break a rule, or no longer run."""
        return cls.here(explorer) if not explorer.hung and explorer.begin(steps) else None

    @classmethod
    def here(cls, explorer: Explorer) -> Self:
        refs = frozenset(row.ref for rows in explorer.world.in_play.values() for row in rows)
        return cls(
            explorer, (*explorer.history,), (*explorer.effective,), dict(explorer.made), refs, explorer.executor.save()
        )

    def resume(self) -> None:
        explorer, known = self.explorer, len(self.history)
        since = explorer.history[known:]
        unmoved = explorer.executor.tables.base is self.checkpoint.snapshot and all(map(_left_no_mark, since))
        if not (unmoved and explorer.history[:known] == list(self.history)):
            explorer.executor.restore(self.checkpoint)
        explorer.executor.previous = None
        explorer.history, explorer.effective, explorer.made = list(self.history), list(self.effective), dict(self.made)


def _left_no_mark(record: Record) -> bool:
    """Fresh values are a mark too, since sending one again is a replay."""
    entries = record.entries
    plain = all(
        isinstance(e, Attempt) and not (e.changed or e.action.fresh_args or e.action.kind == "creates") for e in entries
    )
    return plain and not record.findings
