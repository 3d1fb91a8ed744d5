"""Puts one lifecycle's questions to every part of its table, and keeps what the answers have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from statefence.postgres.catalog import Stored
from statefence.postgres.definitions import Trigger
from statefence.postgres.probe.shapes import Shapes
from statefence.postgres.probe.trials import Answer, Firing
from statefence.suite import toml
from statefence.suite.findings import Finding, Undecided

SHOWN = 8


@dataclass(frozen=True)
class Gap:
    """Something that the spec forbids and the table accepts."""

    how: str
    leaves: tuple[str, ...]
    """The partitions that accept it, unless all do."""


class Inquiry:
    def __init__(self, stored: Stored, parts: Sequence[Shapes]) -> None:
        self.stored = stored
        self.spec = stored.spec
        self.parts = parts
        self.names = {value: name for name, value in self.spec.states.items()}
        self.column = stored.column.name if stored.column else None
        self.target = f"{stored.table}.{self.column}" if self.column else f"The state of {stored.table}"
        self.protecting: set[str] = set()
        """The constraints that refused a forbidden row."""
        self.dormant: dict[str, Trigger] = {}
        """The disabled triggers that would refuse one."""
        self._doubts: dict[object, Undecided] = {}

    def gap(
        self, what: str, ask: Callable[[Shapes, Firing], Answer], *, needs: str | None = None, about: str | None = None
    ) -> Gap | None:
        """Asks each part that can hold the state `needs`. `about` is the state whose probe values would help."""
        if not any(part.rows for part in self.parts):
            return None
        asked = [part for part in self.parts if needs is None or needs in part.rows]
        accepting = {}
        for part in asked:
            answer = ask(part, part.trials.enabled)
            if answer.verdict == "accepted" and not self._wakes(part, ask):
                accepting[str(part.part.leaf)] = answer.detail
            elif answer.verdict == "undecided":
                self.doubt(what, answer, about)
            else:
                self.protecting.update(answer.constraints)
        leaves = tuple(accepting) if len(accepting) < len(asked) else ()
        return Gap(next(iter(accepting.values())), leaves) if accepting else None

    def doubt(self, what: str, answer: Answer, state: str | None = None) -> None:
        """Keeps one message for each cause."""
        table = answer.table or self.stored.table
        own = self.stored.table.oid in (table.oid, table.root)
        key = self.names[state] if state is not None and own else str(self.stored.table if own else table)
        columns = [name for name in answer.columns if not (own and name == self.column)]
        lines = [f"[probe.{toml.key(key)}]", *(f'{toml.key(name)} = "..."' for name in columns or ["COLUMN"])]
        message = (
            f"Could not tell whether {what}: {answer.detail.rstrip('.')}. "
            f"Add values that the database accepts to {self.spec.place().file}:\n\n" + "\n".join(lines)
        )
        cause = (key, tuple(columns) or answer.detail)
        self._doubts.setdefault(cause, Undecided(self.spec.name, message, self.spec.place("table")))

    def doubts(self) -> Iterator[Undecided]:
        return iter(self._doubts.values())

    def where(self, *gaps: Gap) -> str:
        leaves = list(dict.fromkeys(leaf for gap in gaps for leaf in gap.leaves))
        return f" (in {listed(leaves)})" if all(gap.leaves for gap in gaps) else ""

    def finding(self, what: str, message: str, mend: str, *key: str, column: str | None = None) -> Finding:
        return Finding(
            rule=f"schema/{what}",
            lifecycle=self.spec.name,
            message=message,
            mend=mend,
            place=self.spec.place(*key),
            column=column or self.column,
        )

    def _wakes(self, part: Shapes, ask: Callable[[Shapes, Firing], Answer]) -> bool:
        """Whether enabling a trigger closes the gap, which then has that as its cause."""
        for trigger in part.trials.triggers:
            if not trigger.enabled and ask(part, part.trials.enabled | {trigger.name}).verdict == "refused":
                self.dormant.setdefault(trigger.name, trigger)
                return True
        return False


def listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - SHOWN} more" if len(items) > SHOWN else ""
    return ", ".join(items[:SHOWN]) + more
