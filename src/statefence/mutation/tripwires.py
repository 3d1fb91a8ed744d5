"""Shows which protections a run has come up against. Sequences keep the count, since no rollback undoes them."""

from collections.abc import Iterable
from contextlib import suppress

import psycopg

from statefence.mutation.mutant import Tripwire
from statefence.postgres.catalog import Connection

_SETUP = """
set lock_timeout = '2s';
create function _statefence.trip() returns trigger language plpgsql as $$
begin
    perform nextval(tg_argv[0]);
    return null;
end $$
"""
_COUNTERS = """
create sequence {met}; create sequence {passed};
grant usage on sequence {met}, {passed} to public
"""
# A row meets CHECKs in the order of their names, so this one comes before any that could refuse the row.
_ON_ROWS = """
alter table {table} add constraint "!statefence_{number}" check (
    case when nextval('{met}') < 0 then true when ({check}) is false then true else nextval('{passed}') > 0 end
) not valid
"""
_ON_STATEMENTS = """
create trigger "!statefence_{number}" before insert or update or delete or truncate on {table}
execute function _statefence.trip('{met}')
"""
_TRIPS = """
select number, coalesce(pg_sequence_last_value(('_statefence.met_' || number)::regclass), 0)
             - coalesce(pg_sequence_last_value(('_statefence.passed_' || number)::regclass), 0)
from unnest(%s::int[]) number
"""


class Tripwires:
    """Lay them once the change log is installed and the catalog has been read. They refuse nothing."""

    def __init__(self, conn: Connection, wires: Iterable[Tripwire]) -> None:
        self._conn = conn
        self._wires = list(dict.fromkeys(wires))
        self._trips: dict[int, int] = {}
        conn.execute(_SETUP)
        for number, wire in enumerate(self._wires):
            with suppress(psycopg.Error), conn.transaction():
                self._lay(number, wire)
                self._trips[number] = 0

    def untouched(self) -> frozenset[Tripwire]:
        """Those that have not tripped since the last call. One that could not be laid is never among them."""
        before, self._trips = self._trips, dict(self._conn.execute(_TRIPS, [list(self._trips)]).fetchall())
        return frozenset(self._wires[number] for number, trips in self._trips.items() if trips == before[number])

    def _lay(self, number: int, wire: Tripwire) -> None:
        names = {"met": f"_statefence.met_{number}", "passed": f"_statefence.passed_{number}", "number": number}
        self._conn.execute(_COUNTERS.format(**names).encode())
        statement = _ON_ROWS if wire.check else _ON_STATEMENTS
        self._conn.execute(statement.format(table=wire.table, check=wire.check, **names).encode())
