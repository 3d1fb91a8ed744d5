"""Mutants of the schema: each CHECK, unique index and trigger dropped in turn."""

from collections.abc import Iterator, Sequence
from typing import Any

from statefence.mutation.mends import Mends
from statefence.mutation.mutant import Mutant, Tripwire
from statefence.mutation.probed import probed_tables
from statefence.postgres.bypass import Bypass
from statefence.postgres.catalog import Catalog, Connection, Stored, Table, quote
from statefence.postgres.clock import Clock
from statefence.postgres.definitions import mentions
from statefence.postgres.scripts import Script
from statefence.suite.errors import Place
from statefence.suite.load import Suite

_NO_EXTENSIONS = "not exists (select from pg_depend where objid = {} and deptype = 'e')"
_OWN_CHECKS = "select conrelid, conname from pg_constraint where contype = 'c' and coninhcount = 0"
_DOMAIN_CHECKS = f"""
select format_type(t.oid, null), t.oid, conname, pg_get_constraintdef(c.oid), t.typname
from pg_constraint c join pg_type t on t.oid = contypid
where contype = 'c' and typnamespace <> 'information_schema'::regnamespace and pg_has_role(typowner, 'usage')
  and {_NO_EXTENSIONS.format("t.oid")}
order by 1, conname
"""
_UNIQUE = """
select indrelid, c.relname, k.conname, pg_get_indexdef(indexrelid), pg_get_expr(indpred, indrelid), indisunique,
       array(select pg_get_indexdef(indexrelid, n, true) from generate_series(1, indnkeyatts) n)
from pg_index join pg_class c on c.oid = indexrelid
left join pg_constraint k on k.conindid = indexrelid and k.contype in ('u', 'x')
where (indisunique or indisexclusion) and not indisprimary and not c.relispartition
  and not exists (select from pg_constraint where conindid = indexrelid and contype = 'f')
order by c.relname
"""
_TRIGGERS = f"""
select tgrelid, tgrelid::regclass::text, tgname, pg_get_triggerdef(oid, true), tgenabled = 'O' from pg_trigger
where not tgisinternal and tgparentid = 0 and tgenabled <> 'D' and {_NO_EXTENSIONS.format("tgrelid")}
order by 2, tgname
"""
_EXTENSIONS_TABLES = "select objid from pg_depend where deptype = 'e' and classid = 'pg_class'::regclass"
_INHERITING = """
select unnest(array[inhrelid, inhparent]) from pg_inherits join pg_class c on c.oid = inhrelid where not relispartition
"""


class Protections:
    """Reads them from a copy of the template."""

    def __init__(self, conn: Connection, suite: Suite, scripts: Sequence[Script]) -> None:
        self._conn, self._suite, self._scripts = conn, suite, scripts
        catalog = Catalog.read(conn)
        foreign = {oid for (oid,) in conn.execute(_EXTENSIONS_TABLES)}
        self._tables = {oid: table for oid, table in catalog.tables.items() if table.owned and oid not in foreign}
        self._inheriting = {oid for (oid,) in conn.execute(_INHERITING)}
        self._stored = [catalog.locate(spec) for spec in suite.specs.values() if spec.table]
        self._probed = {each.spec.name: probed_tables(conn, catalog, each.table) for each in self._stored}
        self._clocks = Clock(catalog, suite.specs.values(), Bypass(conn)).columns
        self._mends = Mends(conn, suite)

    def mutants(self) -> Iterator[Mutant]:
        yield from self._checks()
        yield from self._domain_checks()
        yield from self._unique_indexes()
        yield from self._triggers()

    def _checks(self) -> Iterator[Mutant]:
        own = set(self._conn.execute(_OWN_CHECKS).fetchall())
        for table in self._tables.values():
            for check in (check for check in table.checks if (table.oid, check.name) in own):
                # Such a CHECK also decides which columns move when time passes.
                ties_clocks = len(self._clocks[table.oid].keys() & check.columns) > 1
                yield Mutant(
                    **self._about("check", table, check.name),
                    what=f"the CHECK {check.name} on {table}",
                    text=f"CHECK {check.expression}",
                    mend=self._mends.for_check(table, check, self._on(table)),
                    drop=f"alter table {table.sql} drop constraint {quote(check.name)}",
                    tripwire=None if ties_clocks else self._tripwire(table, check.expression),
                )

    def _domain_checks(self) -> Iterator[Mutant]:
        for domain, oid, name, definition, bare in self._conn.execute(_DOMAIN_CHECKS).fetchall():
            users = [(t, c) for t in self._tables.values() for c in t.columns.values() if c.type_oid == oid]
            lifecycles = (each.spec.name for table, _ in users for each in self._on(table))
            yield Mutant(
                name=f"domain:{domain}.{name}",
                lifecycle=next(lifecycles, domain),
                place=self._place(name, bare),
                what=f"the CHECK {name} of the domain {domain}",
                text=definition,
                mend=self._mends.for_domain(definition, users),
                drop=f"alter domain {domain} drop constraint {quote(name)}",
                probed_by=frozenset(self._probed),
            )

    def _unique_indexes(self) -> Iterator[Mutant]:
        for oid, index, constraint, definition, predicate, unique, keys in self._conn.execute(_UNIQUE).fetchall():
            if table := self._tables.get(oid):
                yield Mutant(
                    **self._about("unique" if unique else "exclude", table, constraint or index),
                    what=f"the {'constraint' if constraint else 'unique index'} {constraint or index} on {table}",
                    text=definition,
                    mend=self._mends.for_unique(table, keys, predicate, definition) if unique else self._mends.PROBE,
                    drop=f"alter table {table.sql} drop constraint {quote(constraint)}"
                    if constraint
                    else f"drop index {quote(table.schema, index)}",
                    tripwire=self._tripwire(table),
                )

    def _triggers(self) -> Iterator[Mutant]:
        for oid, relation, name, definition, ordinary in self._conn.execute(_TRIGGERS).fetchall():
            table = self._tables.get(oid)
            on_view = {"name": f"trigger:{relation}.{name}", "lifecycle": relation, "place": self._place(name)}
            yield Mutant(
                **self._about("trigger", table, name) if table else on_view | {"probed_by": frozenset(self._probed)},
                what=f"the trigger {name} on {relation}",
                text=definition,
                mend=self._mends.for_trigger(definition, self._on(table) if table else []),
                drop=f"drop trigger {quote(name)} on {relation}",
                tripwire=self._tripwire(table) if table and ordinary else None,
            )

    def _about(self, kind: str, table: Table, name: str) -> dict[str, Any]:
        top = table.root or table.oid
        return {
            "name": f"{kind}:{table}.{name}",
            "lifecycle": next((each.spec.name for each in self._on(table)), str(table)),
            "place": self._place(name, table.name),
            "probed_by": frozenset(
                name for name, tables in self._probed.items() if top in tables or top in self._inheriting
            ),
        }

    def _on(self, table: Table) -> list[Stored]:
        return [each for each in self._stored if each.table.oid in (table.oid, table.root)]

    def _tripwire(self, table: Table, check: str | None = None) -> Tripwire | None:
        """A table in a tree can be written through another one, which an event may even create and attach."""
        in_tree = table.partitioned or table.root or table.oid in self._inheriting
        return None if in_tree else Tripwire(table.sql, check)

    def _place(self, *names: str) -> Place:
        """The first statement with its name, or else with its table's, since a CHECK often has no name in the file."""
        places = (
            Place(script.file, command.line)
            for name in names
            for script in self._scripts
            for command in script.statements
            if mentions(command.text, name)
        )
        return next(places, self._suite.place("migrate" if self._suite.settings.migrate else "schema"))
