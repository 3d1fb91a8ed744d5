"""Builds rows that a table's types and constraints accept, with the parents that they refer to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from statefence.postgres.catalog import Check, ForeignKey, Table, literal, quote
from statefence.postgres.definitions import Trigger, columns_in, read_triggers
from statefence.postgres.probe.fillers import DISTINCT, Fillers
from statefence.postgres.probe.parts import Part, read_parts
from statefence.postgres.probe.pools import ColumnPools
from statefence.postgres.probe.sandbox import FLUSH, Refusal, Sandbox
from statefence.postgres.probe.solver import Row, Solver, Stuck, inputs

_UNIQUE = """
select c.relname, split_part(pg_get_indexdef(indexrelid), ' USING ', 2)
from pg_index join pg_class c on c.oid = indexrelid
where indrelid = %s and (indisunique or indisexclusion)
"""
_COLLISIONS = ("23505", "23P01")


@dataclass(frozen=True)
class Want:
    """What a row must be like."""

    values: Row = field(default_factory=dict)
    filled: tuple[str, ...] = ()
    """Columns that are not NULL."""
    conditions: tuple[Check, ...] = ()

    def __or__(self, other: "Want") -> "Want":
        return Want({**self.values, **other.values}, self.filled + other.filled, self.conditions + other.conditions)


@dataclass(frozen=True)
class Unbuilt:
    """Why no row was found."""

    table: Table
    columns: tuple[str, ...]
    """The columns whose values might mend it."""
    message: str
    refused: bool = False
    """A type or a constraint refuses what was wanted, however the other columns were varied."""
    checks: tuple[Check, ...] = ()
    """The CHECK that could not be satisfied, and then its allies."""


class Workshop:
    """What the builders of one sandbox share. `supplied` has the user's values, by the oid of their table."""

    def __init__(self, sandbox: Sandbox, supplied: Mapping[int, Row] | None = None) -> None:
        self.sandbox = sandbox
        self.supplied = supplied or {}
        self.fillers = Fillers(sandbox.conn)
        self._builders: dict[int, list[RowBuilder]] = {}
        self._under_way: list[Table] = []

    def provide(self, child: Table, key: ForeignKey, row: Row) -> Unbuilt | None:
        """Makes sure that the parent which `row` refers to exists."""
        parent = self.sandbox.catalog.tables[key.target]
        values = {target: row.get(own) for own, target in zip(key.columns, key.target_columns, strict=True)}
        if None in values.values() or (parent.oid in (child.oid, child.root) and values.items() <= row.items()):
            return None
        self.sandbox.unhide(parent)
        if self.sandbox.attempt(f"select 1 from {parent.sql} where {matching(values)}") == [(1,)]:
            return None
        if parent in self._under_way and (parent is not child or self._under_way.count(parent) > 1):
            # No row of a cycle can come first. The key says nothing about states, and the sandbox restores it.
            root = self.sandbox.catalog.tables[child.root or child.oid]
            self.sandbox.keep(f"alter table {root.sql} drop constraint if exists {quote(key.name)}")
            return None
        self._under_way.append(parent)
        try:
            return self._add(parent, Want({n: v for n, v in values.items() if not parent.columns[n].generated}))
        finally:
            self._under_way.pop()

    def _add(self, table: Table, want: Want) -> Unbuilt | None:
        if table.oid not in self._builders:
            parts = read_parts(self.sandbox.conn, self.sandbox.catalog, table, table.columns)
            self._builders[table.oid] = [RowBuilder(self, part) for part in parts]
        failure = Unbuilt(table, (), f"{table} has no partition to hold a row")
        for builder in self._builders[table.oid]:
            row = builder.build(want, builder.spare())
            if isinstance(row, Unbuilt):
                failure = Unbuilt(row.table, row.columns, row.message)
                continue
            # Its triggers may add rows that the child's triggers look for. They may also refuse or change it.
            stored = f"{builder.insert(row)} select 1 from {table.sql} where {matching(want.values)}"
            self.sandbox.keep(stored if self.sandbox.attempt(stored) == [(1,)] else builder.plant(row))
            return None
        return failure


class RowBuilder:
    def __init__(
        self,
        workshop: Workshop,
        part: Part,
        *,
        closed: Collection[str] = (),
        conditions: Sequence[Check] = (),
        offered: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """A table that lists the values of a `closed` column gets no new row. The rest is as for `ColumnPools`."""
        self.part = part
        self._workshop = workshop
        self._sandbox = workshop.sandbox
        self._table = part.leaf
        self._sandbox.unhide(part.table)
        self._supplied = workshop.supplied.get(part.table.oid, {})
        self._bound = (part.bound,) if part.bound else ()
        lookups = {key: check for key in self._table.foreign_keys if (check := self._lookup(key, closed))}
        self._parents = [key for key in self._table.foreign_keys if key not in lookups]
        self.checks = (*self._table.checks, *lookups.values(), *self._required())
        first = {name: [value] for name, value in self._supplied.items() if value is not None}
        self.pools = ColumnPools(
            self._sandbox, workshop.fillers, self._table, (*self._bound, *conditions), {**first, **(offered or {})}
        )
        self.solver = Solver(self._sandbox, self._table)

    @cached_property
    def triggers(self) -> list[Trigger]:
        return read_triggers(self._sandbox.conn, {self.part.table, self._table})

    @cached_property
    def plain(self) -> Row:
        """Supplied values, else defaults, else NULL, else the plainest value. It may break CHECKs."""
        row: dict[str, str | None] = {}
        for name, column in self._table.columns.items():
            if column.generated:
                continue
            row[name] = None
            # A sequence is not rolled back, and may lag behind seed rows.
            if column.default and "nextval(" not in column.default:
                found = self._sandbox.attempt(f"select ({column.default})::{column.type}::text")
                row[name] = None if isinstance(found, Refusal) else found[0][0]
            if row[name] is None and not self.pools.nullable(name):
                row[name] = next(iter(self.pools.values(name, 1)), None)
        return {**row, **self._supplied}

    def spare(self) -> Row:
        """A start for a parent, which keeps clear of the unique values that probe rows take."""
        unique = {name for names in self._unique.values() for name in names} - set(self._supplied)
        own = any(key.target == self._table.oid for key in self._parents)
        return self._shifted(self.plain, unique, 2) if own else self.plain

    def build(self, want: Want, start: Row | None = None, *, ignore: Collection[Check] = ()) -> Row | Unbuilt:
        """The row nearest to `start` that is as wanted, and that the table takes while its triggers are off.

        With checks to `ignore` it is only worked out, since the table would not take it.
        """
        row: Row = {**(start or self.plain), **want.values}
        for name in (name for name in row if row[name] is None and name not in want.values):
            if name in want.filled or self._table.columns[name].not_null:
                if not (values := self.pools.values(name, 1)):
                    return Unbuilt(self._table, (name,), f"no value was found that {name} takes")
                row = {**row, name: values[0]}
        conditions = (*self._bound, *want.conditions)
        checks = [check for check in (*self.checks, *conditions) if check not in ignore]
        for turn in range(1, 2 * DISTINCT):
            row, stuck = self.solver.solve(row, checks, want.values, lambda name: self._pool(name, want))
            if stuck and (ignore or stuck.check in conditions or self.solver.broken(row, conditions)):
                return self._stuck(stuck, f"no values satisfy {stuck.check.name}")
            if ignore:
                return row
            if not stuck and (orphan := self.provide_parents(row)):
                return orphan
            refusal = self._sandbox.attempt(self.plant(row))
            if not isinstance(refusal, Refusal):
                return row
            if stuck:
                return self._stuck(stuck, refusal.message)
            colliding = set(self._unique.get(refusal.constraint or "", ())) - set(want.values)
            if refusal.sqlstate not in _COLLISIONS:
                break
            if turn == DISTINCT:
                # Seed rows hold every value on offer, as in a table of one row.
                self._sandbox.keep(self._quietly(f"delete from {self._table.sql}; {FLUSH}", self.triggers))
            row = self._shifted(row, colliding, turn)
        assert isinstance(refusal, Refusal)
        about_wanted = refusal.declarative and refusal.sqlstate not in (*_COLLISIONS, "23503")
        columns = tuple(sorted(colliding)) or ((refusal.column,) if refusal.column else ())
        return Unbuilt(self._table, columns, refusal.message, about_wanted and refusal.column in (None, *want.values))

    def provide_parents(self, row: Row) -> Unbuilt | None:
        return next(filter(None, (self._workshop.provide(self._table, key, row) for key in self._parents)), None)

    def insert(self, row: Row, returning: str = "") -> str:
        columns, values = ", ".join(map(quote, row)), ", ".join(map(literal, row.values()))
        tail = f" returning {returning}" if returning else ""
        return f"insert into {self.part.table.sql} ({columns}) overriding system value values ({values}){tail}; {FLUSH}"

    def plant(self, row: Row) -> str:
        """Statements that insert `row` behind the back of the triggers."""
        return self._quietly(self.insert(row), [trigger for trigger in self.triggers if trigger.on_insert])

    def _quietly(self, statements: str, triggers: Sequence[Trigger]) -> str:
        off, on = ("".join(trigger.switch(on) for trigger in triggers if trigger.enabled) for on in (False, True))
        return off + statements + on

    def _pool(self, name: str, want: Want) -> list[str | None]:
        nulls = [None] if name not in want.filled and self.pools.nullable(name) else []
        return [*nulls, *self.pools.values(name)]

    def _stuck(self, stuck: Stuck, message: str) -> Unbuilt:
        empty = tuple(name for name in stuck.columns if not self.pools.values(name))
        checks = (stuck.check, *stuck.allies)
        return Unbuilt(self._table, empty or stuck.columns, message, stuck.thorough and not empty, checks)

    def _shifted(self, row: Row, columns: Collection[str], turn: int) -> Row:
        bound = self.part.bound.columns if self.part.bound and len(columns) > 1 else ()
        pools = {name: self.pools.values(name) for name in columns if row[name] is not None and name not in bound}
        return {**row, **{name: pool[turn % len(pool)] for name, pool in pools.items() if pool}}

    @cached_property
    def _unique(self) -> dict[str, tuple[str, ...]]:
        indexes = self._sandbox.conn.execute(_UNIQUE, [self._table.oid]).fetchall()
        return {name: inputs(self._table, columns_in(text.split(" WHERE ")[0], self._table)) for name, text in indexes}

    def _required(self) -> list[Check]:
        """NOT NULL on a generated column is a rule about the columns that it is computed from."""
        names = [column.name for column in self._table.columns.values() if column.generated and column.not_null]
        return [Check(f"NOT NULL of {name}", (name,), f"{quote(name)} is not null", True) for name in names]

    def _lookup(self, key: ForeignKey, closed: Collection[str]) -> Check | None:
        """A foreign key to a list of allowed values, as a CHECK."""
        if not set(inputs(self._table, key.columns)) & set(closed):
            return None
        parent = self._sandbox.catalog.tables[key.target]
        self._sandbox.unhide(parent)
        if len(key.columns) > 1 and self._sandbox.attempt(f"select 1 from {parent.sql} limit 1") == []:
            return None
        own = [quote(self._table.name, name) for name in key.columns]
        pairs = " and ".join(f"listed.{quote(t)} = {o}" for o, t in zip(own, key.target_columns, strict=True))
        test = f"num_nulls({', '.join(own)}) > 0 or exists (select from {parent.sql} listed where {pairs})"
        return Check(key.name, key.columns, test, True)


def matching(values: Row) -> str:
    tests = (f"{quote(name)} {'is null' if v is None else f'= {literal(v)}'}" for name, v in values.items())
    return " and ".join(tests) or "true"
