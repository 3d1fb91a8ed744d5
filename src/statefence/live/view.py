"""A live database's tables: as they are, or as a pending migration will leave them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from statefence.postgres.catalog import Catalog, Column, Connection, Table, quote
from statefence.postgres.definitions import mentions

_OUTLINE = """
with recursive base (oid, base) as (
    select oid, oid from pg_type where typtype <> 'd'
    union all
    select t.oid, base.base from pg_type t join base on t.typtype = 'd' and t.typbasetype = base.oid
), columns (relation, list) as (
    select attrelid, json_agg(json_build_array(
               attname, format_type(atttypid, atttypmod), atttypid::int8, base::int8, attnotnull) order by attnum)
    from pg_attribute join base on base.oid = atttypid where attnum > 0 and not attisdropped group by attrelid
)
select c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind = 'p', coalesce(list, '[]'),
       array(select attname::text from pg_constraint, unnest(conkey) with ordinality k (number, position), pg_attribute
             where (conrelid, contype, attrelid, attnum) = (c.oid, 'p', c.oid, number) order by position)
from pg_class c join pg_namespace n on n.oid = c.relnamespace left join columns on relation = c.oid
where c.relkind in ('r', 'p') and c.relpersistence <> 't' and n.nspname not in ('pg_catalog', 'information_schema')
"""


def read_outline(conn: Connection) -> Catalog:
    """Only names, types and keys. Defaults and CHECKs cannot be read while any one table is locked."""
    tables = {}
    for oid, schema, name, visible, partitioned, listed, key in conn.execute(_OUTLINE):
        columns = {each[0]: Column(each[0], each[1], each[2], each[3], each[4], None, False, False) for each in listed}
        tables[oid] = Table(oid, schema, name, visible, partitioned, None, False, columns, tuple(key), (), ())
    return Catalog(tables)


@dataclass(frozen=True)
class Guess:
    """A table or column that the migration adds, and whose contents can only be assumed."""

    table: str
    column: str | None
    filled: bool
    """Whether the migration writes to it."""
    successor_of: tuple[str, ...]
    """What the migration takes away beside it. It may be one of those under a new name."""

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


@dataclass(frozen=True)
class View:
    catalog: Catalog
    stand_ins: Mapping[int, str] = field(default_factory=dict)
    """For each table that the migration adds or changes, by oid, a query that gives its rows afterwards."""
    guesses: Mapping[int, tuple[Guess, ...]] = field(default_factory=dict)

    def source(self, table: Table) -> str:
        """What to write after FROM, and before an alias."""
        return f"({self.stand_ins[table.oid]})" if table.oid in self.stand_ins else table.sql

    def shadowed(self, query: str) -> str | None:
        """`query` over the stand-ins of the tables that it names, if there are any."""
        tables = [table for table in self._named(query) if table.visible]
        shadows = ", ".join(f"{quote(t.name)} as not materialized ({self.stand_ins[t.oid]})" for t in tables)
        return f"with {shadows} select * from (\n{query}\n) shadowed" if tables else None

    def rests_on(self, text: str, table: Table | None = None) -> tuple[Guess, ...]:
        """The guesses that a query depends on, or a condition on `table`."""
        found = (
            guess for each in ([table] if table else self._named(text)) for guess in self.guesses.get(each.oid, ())
        )
        return tuple(guess for guess in found if guess.column is None or mentions(text, guess.column))

    def _named(self, text: str) -> Iterator[Table]:
        return (table for oid in self.stand_ins if mentions(text, (table := self.catalog.tables[oid]).name))
