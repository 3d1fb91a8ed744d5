"""Puts a scratch database back to an earlier point, touching only the tables that changed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

import psycopg
from psycopg.pq.abc import PGresult

from statefence.postgres.bypass import Bypass
from statefence.postgres.catalog import Catalog, Connection, Table, quote
from statefence.postgres.changelog import LOG, SETTING, Change, logged_tables
from statefence.postgres.channel import Channel, Query, Request
from statefence.suite.errors import CannotRun

CHANGES_BETWEEN_TRUNCATIONS = 3000
"""DELETE is the quicker for a few rows, but leaves dead ones that slow every later scan."""

_SEQUENCES = """
select s.seqrelid::bigint, s.seqrelid::regclass::text, d.refobjid
from pg_sequence s join pg_class c on c.oid = s.seqrelid
left join pg_depend d on (d.classid, d.objid, d.refclassid) = ('pg_class'::regclass, s.seqrelid, 'pg_class'::regclass)
where c.relnamespace <> '_statefence'::regnamespace and c.relpersistence <> 't' and pg_has_role(c.relowner, 'usage')
"""
_SETVAL = Query(
    "select count(setval(s::regclass, value, called)) "
    "from unnest($1::oid[], $2::int8[], $3::bool[]) v (s, value, called)"
)
_LAST_VALUES = Query("select s::int8, pg_sequence_last_value(s::regclass) as value from unnest($1::oid[]) s")
_WITH_PAGES = Query("select t from unnest($1::oid[]) t where pg_relation_size(t) > 0 or pg_partition_root(t) = t")
_NEW_TABLES = (
    "select format('drop table if exists %s cascade', oid::regclass) from pg_class "
    "where oid > {} and relkind in ('r', 'p') and relpersistence <> 't'"
)
_BEGIN_QUIETLY: Request = (
    Query(f"select set_config('{SETTING}', 'quiet', true), set_config('lock_timeout', '500ms', true)"),
    None,
)
_END_OPEN_TRANSACTIONS: Request = (
    Query(
        "select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() "
        "and pid <> pg_backend_pid() and xact_start is not null and backend_type = 'client backend'"
    ),
    None,
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """How a database differs from what the migrations left."""

    rows: Mapping[int, bytes | None]
    """Per table, its rows as the text of an array; None where it has none."""
    sequences: Mapping[int, int]


START = Snapshot({}, {})


class Reset:
    """Make it after the change log is installed, and before any event."""

    def __init__(self, conn: Connection, channel: Channel, catalog: Catalog, bypass: Bypass) -> None:
        self._tables = {table.oid: table for table in logged_tables(catalog)}
        self._channel, self._bypass = channel, bypass
        self._copy, self._truncate = cache(self._build_copy), cache(self._build_truncate)
        self._delete, self._insert = cache(self._build_delete), cache(self._build_insert)
        self._seeds = {oid: rows for oid in self._tables if (rows := self._read([oid])[oid])}
        self.base = START
        self._changed: set[int] = set()
        self._ever_changed: set[int] = set()
        self._dead_rows = 0
        self._referrers: defaultdict[int, set[int]] = defaultdict(set)
        for table in catalog.tables.values():
            for key in table.foreign_keys:
                self._referrers[catalog.tables[key.target].root or key.target].add(table.root or table.oid)
        self._sequences: defaultdict[int | None, dict[int, tuple[int, bool]]] = defaultdict(dict)
        for oid, name, owner in conn.execute(_SEQUENCES).fetchall():
            for value, called in conn.execute(f"select last_value, is_called from {name}".encode()):
                self._sequences[owner if owner in self._tables else None][oid] = (value, called)
        [(newest,)] = conn.execute("select max(oid) from pg_class").fetchall()
        self._new_tables: Request = (Query(_NEW_TABLES.format(newest)), None)

    def note(self, changes: list[Change]) -> None:
        for change in changes:
            self._changed.add(change.table)
        self._dead_rows += len(changes)

    def touched(self) -> set[int]:
        """Tables that may differ from what the migrations left."""
        return self._changed | self.base.rows.keys()

    def filled(self) -> set[int]:
        """Tables that may hold rows."""
        return self.touched() | self._seeds.keys()

    def save(self) -> Snapshot:
        self._ever_changed |= self._changed
        [last] = self._channel.run((_LAST_VALUES, [_array(self._used_sequences())]))
        sequences = {
            row["s"]: row["value"] for row in self._channel.rows(_LAST_VALUES, last) if row["value"] is not None
        }
        self.base = Snapshot({**self.base.rows, **self._read(sorted(self._changed))}, sequences)
        self._changed = set()
        return self.base

    def restore(self, snapshot: Snapshot, *, thorough: bool = False) -> None:
        """With `thorough`, rows also lie on disk as they do in a new database, which an unordered query can tell."""
        self._ever_changed |= self._changed
        thorough = thorough or self._dead_rows > CHANGES_BETWEEN_TRUNCATIONS
        tables = self._changed | self._with_pages() if thorough else self._changed
        if snapshot is not self.base:
            tables = tables | self.base.rows.keys() | snapshot.rows.keys()
        # Foreign keys hold against TRUNCATE, and against anything that a mere owner does.
        oids = sorted(self._with_referrers(tables) if thorough or not self._bypass.superuser else tables)
        rows = {oid: text for oid in oids if (text := snapshot.rows.get(oid, self._seeds.get(oid)))}
        writes: list[Request] = [(self._truncate((*oids,)), None)] if thorough else []
        writes += [(self._delete(group), None) for group in self._groups([] if thorough else oids)]
        writes += [(self._insert(group), [rows[oid] for oid in group]) for group in self._groups(list(rows))]
        try:
            made = self._run([self._new_tables, *self._bypass.around(oids, writes), self._setval(snapshot)])[0]
            for row in range(made.ntuples):
                self._channel.run((Query((made.get_value(row, 0) or b"").decode()), None))
        except (psycopg.ProgrammingError, psycopg.IntegrityError, psycopg.DataError) as error:
            raise CannotRun(
                f"Cannot restore the starting rows: {error}. Events must leave the schema as it is."
            ) from None
        self.base, self._changed = snapshot, set()
        self._dead_rows = 0 if thorough else self._dead_rows + 2 * len(rows)

    def _run(self, batch: list[Request]) -> list[PGresult]:
        try:
            return self._channel.run(_BEGIN_QUIETLY, *batch)[1:]
        except psycopg.errors.LockNotAvailable:
            self._channel.run(_END_OPEN_TRANSACTIONS)
            return self._channel.run(_BEGIN_QUIETLY, *batch)[1:]

    def _with_pages(self) -> set[int]:
        """The tables that have not been empty since their last truncation. Even a refused insert leaves a page."""
        [found] = self._run([(_WITH_PAGES, [_array(self._ever_changed)])])
        return {row["t"] for row in self._channel.rows(_WITH_PAGES, found)}

    def _read(self, oids: list[int]) -> dict[int, bytes | None]:
        results = self._channel.run(*map(self._copy, oids)) if oids else []
        return {oid: result.get_value(0, 0) for oid, result in zip(oids, results, strict=True)}

    def _build_copy(self, oid: int) -> Request:
        return Query(f"select array_agg(t.*) from {_only(self._tables[oid])} t"), None

    def _groups(self, oids: list[int]) -> list[tuple[int, ...]]:
        """Where foreign keys hold, one statement writes all tables: they are checked at its end, so need no order."""
        return [(oid,) for oid in oids] if self._bypass.superuser or not oids else [(*oids,)]

    def _build_truncate(self, oids: tuple[int, ...]) -> Query:
        return Query(f"truncate {', '.join([LOG, *(_only(self._tables[oid]) for oid in oids)])}")

    def _build_delete(self, oids: tuple[int, ...]) -> Query:
        return Query(_at_once([f"delete from {_only(self._tables[oid])}" for oid in oids]))

    def _build_insert(self, oids: tuple[int, ...]) -> Query:
        return Query(_at_once([_insert(self._tables[oid], number) for number, oid in enumerate(oids, 1)]))

    def _used_sequences(self) -> dict[int, tuple[int, bool]]:
        return {oid: at for owner in (None, *self._ever_changed) for oid, at in self._sequences[owner].items()}

    def _setval(self, snapshot: Snapshot) -> Request:
        at = self._used_sequences() | {oid: (value, True) for oid, value in snapshot.sequences.items()}
        return _SETVAL, [_array(at), _array(value for value, _ in at.values()), _array(c for _, c in at.values())]

    def _with_referrers(self, tables: Iterable[int]) -> set[int]:
        found, todo = set(), list(tables)
        while todo:
            if (table := todo.pop()) not in found and table in self._tables:
                found.add(table)
                todo += self._referrers[table]
        return found


def _array(items: Iterable[int]) -> bytes:
    return f"{{{','.join(map(str, items))}}}".encode()


def _only(table: Table) -> str:
    return table.sql if table.partitioned else f"only {table.sql}"


def _insert(table: Table, number: int) -> str:
    columns = ", ".join(quote(column.name) for column in table.columns.values() if not column.generated)
    rows = f"select {columns} from unnest(${number}::{table.sql}[])"
    return f"insert into {table.sql} ({columns}) overriding system value {rows}"


def _at_once(writes: list[str]) -> str:
    *others, last = writes
    return f"with {', '.join(f'w{n} as ({write})' for n, write in enumerate(others))} {last}" if others else last
