"""Whether the triggers that a commit would run can be run just ahead of it."""

from typing import NamedTuple

from statefence.postgres.catalog import Connection

_TRIGGERS = r"""
with deferred as (
    select not tgisinternal as own, not tgisinternal and (
        prolang <> (select oid from pg_language where lanname = 'plpgsql')
        or prosrc ~* '\m(insert\s+into|delete\s+from|merge\s+into|update\s[^;]*\mset|execute|call)\M'
        or exists (
            select from pg_proc other where other.oid >= 16384 and other.provolatile = 'v'
            and other.prorettype <> 'trigger'::regtype and strpos(lower(f.prosrc), lower(other.proname)) > 0
        )
    ) as writes
    from pg_trigger join pg_proc f on f.oid = tgfoid where tgdeferrable
)
select count(*) > 0, coalesce(bool_or(own), false), coalesce(bool_or(writes), false) from deferred
"""


class Deferred(NamedTuple):
    any: bool
    own: bool
    """Some are the schema's own, and not only those of keys."""
    may_write: bool
    """SET CONSTRAINTS would then check each such write at once, where a commit waits for the trigger to end."""


def deferred_triggers(conn: Connection) -> Deferred:
    [row] = conn.execute(_TRIGGERS).fetchall()
    return Deferred(*row)
