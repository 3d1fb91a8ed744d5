"""What the system catalogs say about a database's tables, and which of them a spec names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psycopg
from psycopg import sql

from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.spec import Spec
from statefence.suite.sql import expression

Connection = psycopg.Connection[tuple[Any, ...]]

_TABLES = """
select c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind = 'p',
       case when c.relispartition then pg_partition_root(c.oid)::oid end, pg_has_role(c.relowner, 'usage')
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p') and c.relpersistence <> 't'
  and n.nspname not in ('pg_catalog', 'information_schema', '_statefence')
order by n.nspname, c.relname
"""
_COLUMNS = """
with recursive base (oid, base) as (
    select oid, oid from pg_type where typtype <> 'd'
    union all
    select t.oid, base.base from pg_type t join base on t.typtype = 'd' and t.typbasetype = base.oid
)
select a.attrelid, a.attname, format_type(a.atttypid, a.atttypmod), a.atttypid, base.base, a.attnotnull,
       pg_get_expr(d.adbin, d.adrelid), a.attidentity <> '', a.attgenerated <> ''
from pg_attribute a join base on base.oid = a.atttypid
left join pg_attrdef d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
where a.attrelid = any(%s::oid[]) and a.attnum > 0 and not a.attisdropped
order by a.attrelid, a.attnum
"""
_CONSTRAINTS = """
select c.conrelid, c.conname, c.contype::text, c.convalidated, pg_get_expr(c.conbin, c.conrelid), c.confrelid,
       array(select attname::text from unnest(c.conkey) with ordinality k (number, position)
             join pg_attribute on (attrelid, attnum) = (c.conrelid, number) order by position),
       array(select attname::text from unnest(c.confkey) with ordinality k (number, position)
             join pg_attribute on (attrelid, attnum) = (c.confrelid, number) order by position)
from pg_constraint c
where c.conrelid = any(%s::oid[]) and c.contype in ('p', 'f', 'c')
  -- A foreign key to a partitioned table has a copy for each partition.
  and not exists (select from pg_constraint p where p.oid = c.conparentid and p.conrelid = c.conrelid)
order by c.conrelid, c.conname
"""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As SQL, with its length: `character varying(20)`."""
    type_oid: int
    base_oid: int
    """The type under any domains."""
    not_null: bool
    default: str | None
    identity: bool
    generated: bool


@dataclass(frozen=True)
class ForeignKey:
    name: str
    columns: tuple[str, ...]
    target: int
    """The oid of the table that it refers to."""
    target_columns: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    name: str
    columns: tuple[str, ...]
    expression: str
    valid: bool


@dataclass(frozen=True, eq=False)
class Table:
    oid: int
    schema: str
    name: str
    visible: bool
    """Whether the search path finds it by its bare name."""
    partitioned: bool
    root: int | None
    """For a partition, the oid of the table at the top of its tree."""
    owned: bool
    """Whether the connected role has its owner's rights."""
    columns: Mapping[str, Column]
    primary_key: tuple[str, ...]
    foreign_keys: tuple[ForeignKey, ...]
    checks: tuple[Check, ...]

    def __str__(self) -> str:
        return self.name if self.visible else f"{self.schema}.{self.name}"

    @cached_property
    def sql(self) -> str:
        """The qualified, quoted name."""
        return quote(self.schema, self.name)

    def column(self, name: str, place: Place) -> Column:
        """The column that a suite calls `name`: its exact name, or the name as SQL would spell it."""
        spelled = name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()
        found = self.columns.get(name) or self.columns.get(spelled)
        if found is None:
            raise SuiteError(place, unknown(f"column of {self}", name, self.columns))
        return found

    def names(self, names: Iterable[str], place: Place) -> tuple[str, ...]:
        return tuple(self.column(name, place).name for name in names)


@dataclass(frozen=True, eq=False)
class Stored:
    """A spec whose names have been found in a database."""

    spec: Spec
    table: Table
    column: Column | None
    """None where the state is an expression."""
    key: tuple[str, ...]
    """Empty where the table has no primary key and the spec gives none."""
    set: Mapping[str, tuple[str, ...]]
    """Per state, the columns that are not NULL."""
    null: Mapping[str, tuple[str, ...]]

    @cached_property
    def state(self) -> str:
        """SQL for the stored value of the state, as text, in a query on the table under its own name."""
        return f"{quote(self.column.name) if self.column else expression(self.spec.expression or '').text}::text"

    def in_states(self, states: Iterable[str]) -> str:
        """A SQL predicate on the table: the row is in one of `states`."""
        values = ", ".join(literal(self.spec.states[state]) for state in states)
        return f"{self.state} in ({values})" if values else "false"


@dataclass(frozen=True)
class Catalog:
    """The user's tables, by oid. Oids are the same in every copy of one template."""

    tables: Mapping[int, Table]

    @classmethod
    def read(cls, conn: Connection) -> "Catalog":
        heads = conn.execute(_TABLES).fetchall()
        oids = [head[0] for head in heads]
        columns: dict[int, dict[str, Column]] = {oid: {} for oid in oids}
        for oid, name, *rest in conn.execute(_COLUMNS, [oids]):
            columns[oid][name] = Column(name, *rest)
        keys: dict[int, tuple[str, ...]] = dict.fromkeys(oids, ())
        foreign: dict[int, tuple[ForeignKey, ...]] = dict.fromkeys(oids, ())
        checks: dict[int, tuple[Check, ...]] = dict.fromkeys(oids, ())
        for oid, name, kind, valid, text, target, own, others in conn.execute(_CONSTRAINTS, [oids]):
            if kind == "p":
                keys[oid] = tuple(own)
            elif kind == "f":
                foreign[oid] += (ForeignKey(name, tuple(own), target, tuple(others)),)
            else:
                checks[oid] += (Check(name, tuple(own), text, valid),)
        return cls(
            {
                oid: Table(
                    oid, schema, name, visible, parts, root, owned, columns[oid], keys[oid], foreign[oid], checks[oid]
                )
                for oid, schema, name, visible, parts, root, owned in heads
            }
        )

    def find(self, name: str) -> Table | None:
        """The table that a suite calls `name`: as SQL would spell it, or by its exact name."""
        return self._by_name.get(_folded(name)) or self._by_name.get(tuple(name.split(".")))

    def table(self, name: str, place: Place) -> Table:
        if found := self.find(name):
            return found
        raise SuiteError(place, unknown("table", name, map(str, self.tables.values())))

    def locate(self, spec: Spec) -> Stored:
        """Finds the table and the columns of a spec that has a `table`."""
        table = self.table(spec.table or "", spec.place("table"))
        implied = [(state, columns, spec.place("implies", state)) for state, columns in spec.implies.items()]
        return Stored(
            spec,
            table,
            table.column(spec.column, spec.place("column")) if spec.column is not None else None,
            table.names(spec.key, spec.place("key")) or table.primary_key,
            {state: table.names(columns.set, place) for state, columns, place in implied},
            {state: table.names(columns.null, place) for state, columns, place in implied},
        )

    @cached_property
    def _by_name(self) -> dict[tuple[str, ...], Table]:
        names: dict[tuple[str, ...], Table] = {(table.schema, table.name): table for table in self.tables.values()}
        return names | {(table.name,): table for table in self.tables.values() if table.visible}


def quote(*names: str) -> str:
    """An identifier, qualified if there are several names."""
    return sql.Identifier(*names).as_string()


def literal(value: object) -> str:
    return sql.Literal(value).as_string()


def _folded(name: str) -> tuple[str, ...]:
    parts = re.findall(r'"((?:[^"]|"")+)"|([^."]+)', name.strip())
    return tuple(quoted.replace('""', '"') or bare.lower() for quoted, bare in parts)
