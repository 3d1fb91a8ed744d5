"""Shows the data as it would be without some logged changes, in a transaction that is rolled back."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from statefence.postgres.bypass import Bypass
from statefence.postgres.catalog import Catalog, Table, quote
from statefence.postgres.changelog import Change
from statefence.postgres.channel import BEGIN, ROLLBACK, Channel, Query, Request
from statefence.postgres.oids import JSON


@contextmanager
def rewound(channel: Channel, catalog: Catalog, bypass: Bypass, changes: Sequence[Change]) -> Iterator[None]:
    """Raises IntegrityError where the constraints allow no such data."""
    undo = [
        request for change in sorted(changes, reverse=True) for request in _undo(catalog.tables[change.table], change)
    ]
    try:
        channel.run(BEGIN, *bypass.around({change.table for change in changes}, undo, dedicated=False))
        yield
    finally:
        channel.run(ROLLBACK)


def separable(changes: Sequence[Change], kept: Sequence[Change]) -> list[Change]:
    """The `changes` of transactions that are not `kept`, and on whose rows no kept one has built.

    The log does not show whether the later write read the row or set a column to the value that it had.
    """
    stay = {change.transaction for change in kept}
    while True:
        bases = {(c.table, repr(c.old[0])): c.position for c in sorted(changes) if c.old and c.transaction in stay}
        rest = [change for change in changes if change.transaction not in stay]
        under = {c.transaction for c in rest if c.new and bases.get((c.table, repr(c.new[0])), 0) > c.position}
        if not under:
            return rest
        stay |= under


def _undo(table: Table, change: Change) -> Iterator[Request]:
    old, new = change.old and change.old[0], change.new and change.new[0]
    differ = (name for name in table.columns if not (old and new) or old[name] != new[name])
    if columns := tuple(name for name in differ if not table.columns[name].generated):
        query = _query(table, columns, restores=bool(old), removes=bool(new))
        yield query, [json.dumps(old).encode() if old else None, json.dumps(new).encode() if new else None]


@lru_cache(maxsize=1024)
def _query(table: Table, columns: tuple[str, ...], *, restores: bool, removes: bool) -> Query:
    old, new = (f"json_populate_record(null::{table.sql}, ${number})" for number in (1, 2))
    names = ", ".join(map(quote, columns))
    same = (
        " and ".join(f"t.{quote(name)} = n.{quote(name)}" for name in table.primary_key) or "(t.*)::text = (n.*)::text"
    )
    row = f"(tableoid, ctid) = (select t.tableoid, t.ctid from {table.sql} t, {new} n where {same} limit 1)"
    if not removes:
        text = f"insert into {table.sql} ({names}) overriding system value select {names} from {old}"
    elif restores:
        text = f"update {table.sql} set ({names}) = (select {names} from {old}) where {row}"
    else:
        text = f"delete from {table.sql} where {row}"
    return Query(text, [JSON, JSON])
