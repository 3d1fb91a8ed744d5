"""Writes rows with the triggers on, and traces each refusal to its cause with control rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from statefence.postgres.catalog import Table, literal, quote
from statefence.postgres.definitions import Trigger
from statefence.postgres.probe.rows import RowBuilder, Unbuilt, matching
from statefence.postgres.probe.sandbox import FLUSH, Refusal, Sandbox
from statefence.postgres.probe.solver import Row

Firing = frozenset[str]
"""The names of the triggers that are on."""

_SILENT = Refusal("a trigger or rule skipped or rewrote the row")


@dataclass(frozen=True)
class Answer:
    """What the database does with one kind of row."""

    verdict: Literal["accepted", "refused", "undecided"]
    detail: str = ""
    """How it got in, or the error that kept it out."""
    constraints: tuple[str, ...] = ()
    table: Table | None = None
    """With `columns`: where supplied values might decide it."""
    columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, unbuilt: Unbuilt, *, refused: bool) -> "Answer":
        names = tuple(check.name for check in unbuilt.checks)
        return cls("refused" if refused else "undecided", unbuilt.message, names, unbuilt.table, unbuilt.columns)


@dataclass(frozen=True)
class Write:
    """An INSERT, or an UPDATE of a row that is put there for it."""

    statements: str
    """They return true if the row was stored as intended."""
    setup: str = ""


@dataclass(frozen=True)
class Trial:
    """A write, and harmless ones that are as like it as can be."""

    write: Write
    controls: Callable[[], Iterable[Write]]


class Trials:
    def __init__(self, sandbox: Sandbox, builder: RowBuilder, key: Sequence[str], triggers: Sequence[Trigger]) -> None:
        self.triggers = triggers
        self.enabled: Firing = frozenset({t.name for t in triggers} - {t.name for t in triggers if not t.enabled})
        self._sandbox = sandbox
        self._builder = builder
        self._table = builder.part.table
        self._key = [name for name in self._table.primary_key or key if not self._table.columns[name].generated]
        self._outcomes: dict[tuple[Write, Firing], Refusal | None] = {}

    def insert(self, row: Row, goal: str) -> Write:
        """`goal` is SQL that is true of the stored row. What RETURNING says serves if a trigger changed the key."""
        return Write(f"{self._builder.insert(row, goal)} {self._read(goal, row)}")

    def setup(self, row: Row, goal: str, ways: Iterable[Write] = ()) -> str:
        """Statements that put `row` there: by INSERT, else by one of the `ways`, else past the triggers."""
        insert = Write(f"{self._builder.insert(row)} {self._read(goal, row)}")
        stored = (way for way in chain([insert], ways) if self.run(way, self.enabled) is None)
        return next((f"{way.setup}{way.statements};" for way in stored), self._builder.plant(row))

    def update(self, setup: str, old: Row, new: Row, goal: str, named: Sequence[str] = ()) -> Write:
        """Sets the columns that differ, and those `named`."""
        columns = [name for name in old if old[name] != new[name] or name in named] or list(old)[-1:]
        changes = ", ".join(f"{quote(name)} = {literal(new[name])}" for name in columns)
        statement = f"update {self._table.sql} set {changes} where {self._where(old)};"
        return Write(f"{statement} {FLUSH} {self._read(goal, new)}", setup)

    def run(self, write: Write, firing: Firing) -> Refusal | None:
        if (write, firing) not in self._outcomes:
            switches = "".join(
                trigger.switch(trigger.name in firing)
                for trigger in self.triggers
                if (trigger.name in firing) != (trigger.name in self.enabled)
            )
            found = self._sandbox.attempt(write.statements, write.setup + switches)
            stored = not isinstance(found, Refusal) and found[-1:] == [(True,)]
            self._outcomes[write, firing] = found if isinstance(found, Refusal) else None if stored else _SILENT
        return self._outcomes[write, firing]

    def judge(self, trials: Sequence[Trial], firing: Firing, topic: Sequence[str]) -> Answer:
        """Accepted if any of the writes is. Refused if the refusal of one is not also that of its controls.

        A trigger that refuses the controls alike hides the answer, so it is turned off. If the write then passes,
        that counts only if the trigger could not have been the protection: it does not name all of the `topic`.
        """
        hidden: Answer | None = None
        while True:
            outcomes = [self.run(trial.write, firing) for trial in trials]
            refused = [(trial, refusal) for trial, refusal in zip(trials, outcomes, strict=True) if refusal]
            if len(refused) < len(trials):
                return hidden or Answer("accepted")
            # A row that breaks a constraint has not put the triggers to the test.
            tested = [(trial, refusal) for trial, refusal in refused if not refusal.declarative] or refused[:1]
            for trial, refusal in tested:
                if self._traced(trial, refusal, firing):
                    return Answer("refused", refusal.message)
            trial, refusal = tested[0]
            trigger = self.culprit(trial.write, firing)
            if trigger is None:
                return hidden or Answer("undecided", refusal.message, table=self._table)
            if hidden is None and all(map(trigger.mentions, topic)):
                detail = f"the trigger {trigger.name} also refuses a row that the spec allows: {refusal.message}"
                columns = tuple(n for n in self._table.columns if trigger.mentions(n) and n not in self._key)
                hidden = Answer("undecided", detail, table=self._table, columns=columns)
            firing -= {trigger.name}

    def culprit(self, write: Write, firing: Firing) -> Trigger | None:
        """The trigger without which `write` fares differently."""
        refusal = self.run(write, firing)
        live = (trigger for trigger in self.triggers if trigger.name in firing)
        return next((trigger for trigger in live if self.run(write, firing - {trigger.name}) != refusal), None)

    def _traced(self, trial: Trial, refusal: Refusal, firing: Firing) -> bool:
        others = []
        for control in trial.controls():
            if (outcome := self.run(control, firing)) is None:
                return True
            others.append(outcome)
        return not refusal.declarative and refusal not in others and any(not other.declarative for other in others)

    def _read(self, goal: str, row: Row) -> str:
        return f"select {goal} from {self._table.sql} where {self._where(row)}"

    def _where(self, row: Row) -> str:
        return matching({name: row[name] for name in self._key}) if self._key else "age(xmin) <= 0"
