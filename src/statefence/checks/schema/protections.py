"""Protections that exist, but do not cover every row."""

from collections.abc import Iterator
from dataclasses import replace

from statefence.checks.schema.inquiry import Inquiry
from statefence.postgres.catalog import Connection, quote
from statefence.postgres.definitions import domain_checks
from statefence.postgres.probe.solver import inputs
from statefence.suite.findings import Finding

_NOT_VALID = """
select conname, contype = 'n',
       array(select attname::text from pg_attribute where attrelid = conrelid and attnum = any(conkey))
from pg_constraint where conrelid = %s and not convalidated order by conname
"""


def check_valid(inquiry: Inquiry, conn: Connection) -> Iterator[Finding]:
    stored = inquiry.stored
    required = {name for columns in stored.set.values() for name in columns}
    implied = required.union(*stored.null.values())
    found: dict[str, tuple[str, str | None]] = {}
    state = set(inquiry.parts[0].inputs)
    for table in dict.fromkeys([stored.table, *(shapes.part.leaf for shapes in inquiry.parts)]):
        for name, not_null, columns in conn.execute(_NOT_VALID, [table.oid]).fetchall():
            reads = set(inputs(table, columns))
            promised = (reads & state and (reads <= state or reads & implied)) or (not_null and reads <= required)
            if promised or name in inquiry.protecting:
                column = next((column for column in columns if column in implied), None)
                found.setdefault(name, (f"TABLE {table.sql}", column))
    for check in domain_checks(conn, stored.column) if stored.column else ():
        if not check.valid:
            found[check.name] = (f"DOMAIN {check.domain}", None)
    for name, (owner, column) in found.items():
        message = f"The constraint {name} is NOT VALID, so it says nothing about old rows."
        alter = f"ALTER {owner} VALIDATE CONSTRAINT {quote(name)}"
        mend = f"Repair the old rows, then run {alter}."
        yield replace(inquiry.finding("not-valid", message, mend, "table", column=column), statement=alter)


def check_enabled(inquiry: Inquiry) -> Iterator[Finding]:
    for trigger in inquiry.dormant.values():
        how = "fires only on a replica" if trigger.mode == "R" else "is disabled"
        message = f"The trigger {trigger.name} on {trigger.table} would refuse what the spec forbids, but {how}."
        alter = f"ALTER TABLE {trigger.table.sql} ENABLE TRIGGER {quote(trigger.name)}"
        yield replace(inquiry.finding("disabled", message, f"Run {alter}.", "table"), statement=alter)
