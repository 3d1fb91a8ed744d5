"""The protections of a database, in a form that can be compared with those of another."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import postgast

from statefence.postgres.catalog import Connection

_INVENTORY = r"""
with recursive tables (oid, name, root, partition) as (
    select c.oid, case when pg_table_is_visible(c.oid) then relname::text else nspname || '.' || relname end,
           coalesce(pg_partition_root(c.oid)::oid, c.oid), relispartition
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p') and relpersistence <> 't' and nspname not in ('pg_catalog', 'information_schema')
      and not exists (select from pg_depend where (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
), columns as (
    select t.name as owner, a.* from tables t join pg_attribute a on attrelid = t.oid
    where attnum > 0 and not attisdropped and not partition
), types (owner, attname, oid) as (
    select owner, attname, atttypid from columns
    union all
    select owner, attname, typbasetype from types join pg_type using (oid) where typtype = 'd'
)
select case when partition then 'partition' else 'table' end, name, name, ''::text, true from tables
union all
select 'column', owner, attname, attname, true from columns
union all
select 'NOT NULL', owner, attname, attname, not exists (
    select from pg_constraint where (conrelid, contype, conkey) = (attrelid, 'n', array[attnum]) and not convalidated)
from columns where attnotnull
union all
select 'NOT NULL', owner, attname, attname, true from types join pg_type using (oid) where typnotnull
union all
select 'enum label', owner, enumlabel || ' of ' || attname, attname || ' ' || enumlabel, true
from types join pg_enum on enumtypid = types.oid
union all
select 'CHECK', owner, conname,
       regexp_replace(pg_get_expr(conbin, 0), '(?<![''"])\mVALUE\M(?![''"])', quote_ident(attname), 'g'), convalidated
from types join pg_constraint on contypid = types.oid where contype = 'c'
union all
select 'CHECK', name, conname, pg_get_expr(conbin, conrelid), convalidated
from tables t join pg_constraint on conrelid = t.oid where contype = 'c' and coninhcount = 0
union all
select case contype when 'f' then 'foreign key' else 'exclusion' end, name, conname,
       regexp_replace(pg_get_constraintdef(c.oid), ' NOT (VALID|ENFORCED)', '', 'g'),
       convalidated and not exists (select from pg_trigger where tgconstraint = c.oid and tgenabled in ('D', 'R'))
from tables t join pg_constraint c on conrelid = t.oid where contype in ('f', 'x') and conparentid = 0
union all
select 'unique index', name, relname, substring(pg_get_indexdef(indexrelid) from ' USING .*'), indisvalid
from tables t join pg_index on indrelid = t.oid join pg_class i on i.oid = indexrelid
where indisunique and not relispartition
union all
select 'trigger', name, tgname,
       concat_ws(E'\n', tgtype, tgdeferrable, tginitdeferred,
                 array(select attname from pg_attribute where attrelid = tgrelid and attnum = any(tgattr) order by 1),
                 substring(pg_get_triggerdef(g.oid) from ' FOR EACH .*'), prosrc),
       tgenabled in ('O', 'A') and not exists (
           select from pg_trigger copy join tables part on part.oid = copy.tgrelid
           where copy.tgname = g.tgname and part.root = t.oid and copy.tgenabled in ('D', 'R'))
from tables t join pg_trigger g on tgrelid = t.oid join pg_proc p on p.oid = tgfoid
where not tgisinternal and tgparentid = 0
"""
# A dump and a restore move these casts about, and change nothing by it.
_TEXT_CASTS = re.compile(r"::(text|character varying)(\[\])?")


class Key(NamedTuple):
    """What a protection is and does. Its name is no part of that: PostgreSQL numbers those that it makes up."""

    kind: str
    table: str
    meaning: str = ""


@dataclass(frozen=True)
class Item:
    name: str
    definition: str
    in_force: bool
    """False where it is disabled, NOT VALID or an invalid index."""


Inventory = Mapping[Key, Item]


def read_inventory(conn: Connection) -> Inventory:
    items: dict[Key, Item] = {}
    for kind, table, name, definition, in_force in conn.execute(_INVENTORY):
        key = Key(kind, table, _meaning(kind, definition))
        if key not in items or in_force:
            items[key] = Item(name, definition, in_force)
    return items


@cache
def _meaning(kind: str, definition: str) -> str:
    if kind == "trigger":
        head, _, call = definition.partition(" EXECUTE FUNCTION ")
        # Casts and brackets in WHEN move as a CHECK's do, and comments and layout are no behaviour.
        when = re.sub(r"(?s)(?<= WHEN ).*", lambda found: _canonical("select ", found[0]), head, count=1)
        return hashlib.sha256(" ".join(re.sub(r"--.*", "", f"{when} {call}").split()).encode()).hexdigest()
    start = {"CHECK": "select ", "unique index": "create index on t", "exclusion": "alter table t add "}.get(kind)
    return _canonical(start, definition) if start else definition


def _canonical(start: str, definition: str) -> str:
    try:
        return postgast.deparse(postgast.parse(start + _TEXT_CASTS.sub("", definition)))
    except postgast.PgQueryError:  # The server is newer than our parser.
        return definition
