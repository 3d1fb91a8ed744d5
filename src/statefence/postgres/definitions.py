"""The definitions around a table: types, triggers and the functions that they call. It only reads.

Their text suggests what to try. It never decides what the database accepts.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from statefence.postgres.catalog import Column, Connection, Table, quote

_TYPE = """
select t.typname, t.typcategory::text, format_type(t.oid, -1),
       array(select enumlabel::text from pg_enum where enumtypid = t.oid order by enumsortorder),
       coalesce((select rngsubtype from pg_range where t.oid in (rngtypid, rngmultitypid)),
                nullif(t.typelem, 0), nullif(t.typbasetype, 0)),
       (select count(*) from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped)
from pg_type t where t.oid = %s
"""
_DOMAIN_CHECKS = """
with recursive domains (oid) as (
    select %s::oid union select typbasetype from pg_type join domains using (oid) where typtype = 'd'
)
select conname, format_type(contypid, null), pg_get_constraintdef(c.oid), convalidated
from pg_constraint c join domains on contypid = domains.oid where contypid <> 0 order by conname
"""
_TRIGGERS = """
select tgrelid, tgname, tgenabled::text, tgtype & 4 > 0, tgtype & 16 > 0, tgtype & 3 = 3, tgdeferrable,
       pg_get_triggerdef(t.oid), l.lanname in ('c', 'internal')
from pg_trigger t join pg_proc p on p.oid = tgfoid join pg_language l on l.oid = p.prolang
where tgrelid = any(%s::oid[]) and not tgisinternal order by tgname, tgrelid
"""
_FUNCTIONS = """
select coalesce(pg_get_function_sqlbody(oid), prosrc) from pg_proc
where proname = any(%s::name[]) and pronamespace <> 'pg_catalog'::regnamespace order by oid
"""
_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|"(?:[^"]|"")*"|'((?:[^']|'')*)'|(?<![\w$.])(\d+(?:\.\d+)?)""", re.DOTALL)


@dataclass(frozen=True)
class Type:
    name: str
    category: str
    """As `pg_type.typcategory`."""
    sql: str
    labels: list[str]
    inner: int | None
    """The type of an array's elements, of a range's bounds, or under a domain."""
    fields: int


@dataclass(frozen=True)
class DomainCheck:
    name: str
    domain: str
    definition: str
    valid: bool


@dataclass(frozen=True, eq=False)
class Trigger:
    table: Table
    name: str
    mode: str
    """As `pg_trigger.tgenabled`."""
    on_insert: bool
    on_update: bool
    before_row: bool
    deferrable: bool
    source: str
    """Its definition, and that of each function that it calls."""
    compiled: bool

    @property
    def enabled(self) -> bool:
        return self.mode in "OA"

    def mentions(self, name: str) -> bool:
        return self.compiled or mentions(self.source, name)

    def switch(self, on: bool) -> str:
        action = "disable" if not on else "enable always" if self.mode == "A" else "enable"
        return f"alter table only {self.table.sql} {action} trigger {quote(self.name)};"


def read_type(conn: Connection, oid: int) -> Type:
    return Type(*conn.execute(_TYPE, [oid]).fetchall()[0])


def domain_checks(conn: Connection, column: Column) -> list[DomainCheck]:
    if column.type_oid == column.base_oid:
        return []
    return [DomainCheck(*row) for row in conn.execute(_DOMAIN_CHECKS, [column.type_oid])]


def read_triggers(conn: Connection, tables: Iterable[Table]) -> list[Trigger]:
    by_oid = {table.oid: table for table in tables}
    return [
        Trigger(by_oid[oid], name, mode, insert, update, before, deferrable, with_functions(conn, text), compiled)
        for oid, name, mode, insert, update, before, deferrable, text, compiled in conn.execute(
            _TRIGGERS, [list(by_oid)]
        ).fetchall()
    ]


def with_functions(conn: Connection, text: str) -> str:
    """`text`, followed by the bodies of the user's functions that it calls, however indirectly."""
    seen: set[str] = set()
    while called := {q or bare.lower() for q, bare in re.findall(r'(?:"([^"]+)"|(\w+))\s*\(', text)} - seen:
        seen |= called
        text += "".join(f"\n{body}" for (body,) in conn.execute(_FUNCTIONS, [sorted(called)]))
    return text


def mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) is not None


def columns_in(text: str, table: Table) -> tuple[str, ...]:
    """The columns that an expression names."""
    bare = _TOKEN.sub(lambda token: token[0].replace('""', '"') if token[0][0] == '"' else " ", text)
    return tuple(name for name in table.columns if mentions(bare, name))


def literals(text: str) -> list[str]:
    """The strings and numbers in SQL text, and the items of those that are lists or alternatives."""
    found = [token[2] or token[1].replace("''", "'") for token in _TOKEN.finditer(text) if token.lastindex]
    lists = (value for value in found if re.search(r"[,|{]", value))
    items = [item.strip() for value in lists for item in re.split(r"""[][,|{}()^$"']""", value) if item.strip()]
    return list(dict.fromkeys(found + items))
