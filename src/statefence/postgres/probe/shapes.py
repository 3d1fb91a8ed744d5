"""A valid row for each state in one part of a table, and the writes that lead from one to another."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from statefence.postgres.catalog import Check, literal, quote
from statefence.postgres.definitions import columns_in, mentions
from statefence.postgres.probe.parts import Part
from statefence.postgres.probe.rows import RowBuilder, Unbuilt, Want, Workshop
from statefence.postgres.probe.solver import Row, inputs
from statefence.postgres.probe.subject import Subject
from statefence.postgres.probe.trials import Trials, Write
from statefence.postgres.probe.variants import Variant, side_changes


class Shapes:
    def __init__(self, workshop: Workshop, subject: Subject, part: Part, siblings: Sequence["Shapes"]) -> None:
        """`siblings` are the shapes of all the table's parts, into which an update may move a row."""
        self.subject = subject
        self.part = part
        self._workshop = workshop
        self.siblings = siblings
        table = part.leaf
        self.state = quote(subject.column) if subject.column else f"({subject.expression})"
        self.named = (subject.column,) if subject.column else columns_in(self.state, table)
        self.inputs = inputs(table, self.named)
        self.column = subject.column if self.inputs == (subject.column,) else None
        """The state's column, if it can be written."""
        offered: dict[str, list[str]] = {}
        for values in subject.by_state.values():
            for name, value in values.items():
                offered.setdefault(name, []).extend([] if value is None else [value])
        hints = [] if self.column else [self._condition(self.among(subject.states))]
        hints += [
            Check(column.name, inputs(table, [column.name]), column.default or "", True)
            for column in table.columns.values()
            if column.generated
        ]
        self.builder = RowBuilder(workshop, part, closed=self.inputs, conditions=hints, offered=offered)
        self._setups: dict[tuple[str, int], str] = {}
        self._moved: dict[tuple[str, str], Row | Unbuilt] = {}

    @cached_property
    def trials(self) -> Trials:
        parts = self.siblings if self._wanders else [self]
        triggers = list({(t.table, t.name): t for part in parts for t in part.builder.triggers}.values())
        return Trials(self._workshop.sandbox, self.builder, self.subject.key, triggers)

    @cached_property
    def built(self) -> dict[str, Row | Unbuilt]:
        return {state: self._build(self.builder, state, self.builder.plain) for state in self.subject.states}

    @cached_property
    def rows(self) -> dict[str, Row]:
        return {state: row for state, row in self.built.items() if not isinstance(row, Unbuilt)}

    def among(self, states: Sequence[str]) -> str:
        """SQL that is true of a row in one of the `states`. Text is compared as its type does: citext too."""
        column = self.part.leaf.columns.get(self.subject.column or "")
        cast = "" if column and self._workshop.fillers.type(column.base_oid).category == "S" else "::text"
        return f"coalesce({self.state}{cast} in ({', '.join(map(literal, states)) or 'null'}), false)"

    def holding(self, value: str | None) -> Want:
        if self.column:
            return Want({self.column: value})
        return self.satisfying(f"{self.state} is null" if value is None else self.among([value]))

    def satisfying(self, test: str) -> Want:
        return Want(conditions=(self._condition(test),))

    def having(self, column: str, *, null: bool) -> Want:
        if self.part.leaf.columns[column].generated or column in self.inputs:
            return Want(conditions=(Check(column, (column,), f"({quote(column)} is null) = {null}", True),))
        return Want({column: None}) if null else Want(filled=(column,))

    def insert(self, state: str) -> Write:
        return self.trials.insert(self.rows[state], self.among([state]))

    def inserts(self, row: Row, goal: str) -> Iterator[Write]:
        """Inserts of `row`: as it is, and then with other values in the columns that a trigger names."""
        yield self.trials.insert(row, goal)
        yield from (self.trials.insert({**row, **side.values}, goal) for side in self._variants)

    def update(self, state: str, new: Row, goal: str, *, named: bool = True, variant: int = 0) -> Write:
        """Turns the row of `state` into `new`. With `named`, it sets the state's column even to the same value."""
        side = self._variants[variant] if variant else Variant()
        old, new = side.apply(self.rows[state], new, self.subject.null.get(state, ()))
        start = (state, variant if side.earlier else 0)
        if start not in self._setups:
            self._setups[start] = self.trials.setup(old, self.among([state]), self._endings(state, old))
        return self.trials.update(self._setups[start], old, new, goal, self.inputs if named else ())

    def moved(self, old: str, new: str) -> Row | Unbuilt:
        """The row of `old`, changed no more than the state `new` demands."""
        if (old, new) not in self._moved:
            row = self._build(self.builder, new, self.rows[old])
            for sibling in self.siblings if self._wanders else ():
                if isinstance(row, Unbuilt) and new in sibling.rows:
                    row = self._build(sibling.builder, new, self.rows[old])
            self._moved[old, new] = self.rows.get(new, row) if isinstance(row, Unbuilt) else row
        return self._moved[old, new]

    @property
    def variants(self) -> range:
        return range(len(self._variants))

    def changes(self, state: str) -> Iterator[Row]:
        """For each other column of the row of `state`, another value that the constraints allow it."""
        row = self.rows[state]
        for name in sorted(self._loose, key=lambda name: row[name] is not None):
            for value in [value for value in self.builder.pools.values(name, 4) if value != row[name]][:1]:
                if not isinstance(self.builder.build(Want({**row, name: value}) | self.holding(state)), Unbuilt):
                    yield {name: value}

    @cached_property
    def watched(self) -> list[str]:
        """The columns, beside the state and the key, that a trigger on UPDATE names."""
        source = "\n".join(trigger.source for trigger in self.trials.triggers if trigger.on_update)
        return [name for name in self._loose if mentions(source, name)]

    @cached_property
    def _loose(self) -> list[str]:
        fixed = {*self.inputs, *self.part.table.primary_key, *self.subject.key}
        return [name for name in self.builder.plain if name not in fixed and not self.part.leaf.columns[name].identity]

    @cached_property
    def _variants(self) -> list[Variant]:
        source = "\n".join(trigger.source for trigger in self.trials.triggers)
        return side_changes(self.builder, [name for name in self._loose if mentions(source, name)], source)

    @cached_property
    def _wanders(self) -> bool:
        """Whether a change of state may move a row to another partition."""
        bound = self.part.bound
        return bound is not None and bool(set(bound.columns) & set(varied_columns(self.subject)))

    def _endings(self, state: str, row: Row) -> Iterator[Write]:
        """Updates that end a row, on which a BEFORE trigger may stamp what the guard then looks for."""
        subject = self.subject
        if state in subject.terminal and any(t.before_row and t.on_update for t in self.trials.triggers):
            open_ = (old for old in self.rows if old not in subject.terminal)
            yield from (self.update(old, row, self.among([state])) for old in open_)

    def _build(self, builder: RowBuilder, state: str, start: Row) -> Row | Unbuilt:
        subject = self.subject
        implied = Want()
        for null, columns in ((False, subject.set), (True, subject.null)):
            for name in columns.get(state, ()):
                implied |= self.having(name, null=null)
        start = {**start, **subject.by_state.get(state, {})}
        row = builder.build(implied | self.holding(state), start)
        if isinstance(row, Unbuilt) and row.refused and implied != Want():
            # The schema may contradict what the state implies, which is another finding than refusing the state.
            return builder.build(self.holding(state), start)
        return row

    def _condition(self, test: str) -> Check:
        return Check("the expression of the state", self.named, test, True)


def varied_columns(subject: Subject) -> tuple[str, ...]:
    """The columns that differ from state to state."""
    named = (subject.column,) if subject.column else columns_in(subject.expression or "", subject.table)
    implied = (name for columns in (*subject.set.values(), *subject.null.values()) for name in columns)
    return inputs(subject.table, [*named, *implied])
