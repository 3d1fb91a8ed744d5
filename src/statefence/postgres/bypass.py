"""Writes that go around the user's triggers and rules: resetting, and passing time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from statefence.postgres.catalog import Connection
from statefence.postgres.channel import Channel, Query, Request

_HOOKS = """
with hook (relation, kind, name, mode) as (
    select tgrelid, 'trigger', tgname, tgenabled from pg_trigger
    where not tgisinternal and tgname not like '!statefence%'
    union all
    select ev_class, 'rule', rulename, ev_enabled from pg_rewrite where ev_type <> '1'
)
select coalesce(pg_partition_root(c.oid), c.oid)::oid, format('alter table only %I.%I', n.nspname, c.relname),
       format('%s %I', kind, name), mode::text
from hook join pg_class c on c.oid = relation join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p')
"""
_ENABLE = {"O": "enable", "A": "enable always", "R": "enable replica"}
_REPLICA: Request = (Query("select set_config('session_replication_role', 'replica', true)"), None)
# A table with a deferred check still pending cannot be altered.
_IMMEDIATE: Request = (Query("set constraints all immediate"), None)


class Bypass:
    """A superuser silences triggers with a setting. A table's owner must disable each, which is slower."""

    def __init__(self, conn: Connection) -> None:
        self.superuser = conn.info.parameter_status("is_superuser") == "on"
        firing = "AR" if self.superuser else "AO"
        self._off: defaultdict[int, list[Request]] = defaultdict(list)
        self._on: defaultdict[int, list[Request]] = defaultdict(list)
        for table, alter, hook, mode in conn.execute(_HOOKS):
            if mode in firing:
                self._off[table].append((Query(f"{alter} disable {hook}"), None))
                self._on[table].append((Query(f"{alter} {_ENABLE[mode]} {hook}"), None))

    def dedicate(self, channel: Channel) -> Channel:
        """Keeps `channel` for such writes. Each change of the setting would throw away all of a session's plans."""
        if self.superuser:
            channel.run((Query("set session_replication_role = replica"), None))
        return channel

    def around(self, tables: Iterable[int], writes: Sequence[Request], *, dedicated: bool = True) -> list[Request]:
        """A batch that makes `writes` to `tables` unseen by the user's triggers."""
        hooked = [table for table in tables if table in self._off]
        batch = [_REPLICA] if self.superuser and not dedicated else []
        batch += [request for table in hooked for request in self._off[table]]
        batch += writes
        if hooked:
            batch += [_IMMEDIATE, *(request for table in hooked for request in self._on[table])]
        return batch
