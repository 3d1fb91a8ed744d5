"""Finds a row that an interrupted request inserted, and that a retry by its own code or its client inserted again."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import combinations
from typing import Any

from statefence.postgres.catalog import Catalog, Column, Table
from statefence.postgres.changelog import Change
from statefence.postgres.oids import TIME_TYPES
from statefence.steps.attempt import Attempt
from statefence.steps.effect import changed_columns, transactions

MOST_COMPARED = 200
"""Inserts of one request. A bulk load shows its repeat in the first of them."""
MOMENT = timedelta(minutes=10)
"""Times that lie closer together were both taken from the clock."""
_GENERATES = re.compile(r"\b(nextval|\w*(uuid|random|now|timestamp)\w*)\(")


def doubled(attempt: Attempt, cut_short: Attempt | None, catalog: Catalog) -> set[int]:
    """The tables that have such rows. `cut_short` is an earlier try of the same request."""
    action, earlier = attempt.action, cut_short.effect.changes if cut_short else []
    if action.kind == "picks" or (action.kind == "rowless" and not action.is_request):
        return set()
    own = transactions(attempt.effect.changes)
    pairs = [(first, second) for first in transactions(earlier) for second in own] if earlier else []
    if attempt.outcome.status == "fault":
        pairs += [(first, second) for first, second in combinations(own, 2) if first[0].backend != second[0].backend]
    # A retry may clear away what the first try left.
    tables = set(attempt.wrote) - {change.table for change in (*earlier, *attempt.effect.changes) if not change.new}
    return {
        table
        for first, second in pairs
        # One that goes further may only look alike, as the audit rows of two different updates do.
        if changed_columns(second) <= changed_columns(first)
        for table in tables
        for one in _inserted(first, table)
        if any(_alike(catalog.tables[table], one, other) for other in _inserted(second, table))
    }


def _inserted(changes: list[Change], table: int) -> list[Mapping[str, Any]]:
    rows = [change.new[0] for change in changes if change.table == table and change.new and not change.old]
    return rows[:MOST_COMPARED]


def _alike(table: Table, one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(
        one[name] == other[name] or _is_generated(table, column) or _same_moment(column, one[name], other[name])
        for name, column in table.columns.items()
    )


def _is_generated(table: Table, column: Column) -> bool:
    own_key = table.primary_key == (column.name,) and not any(column.name in k.columns for k in table.foreign_keys)
    return column.identity or bool(_GENERATES.search(column.default or "")) or (own_key and column.type == "uuid")


def _same_moment(column: Column, one: Any, other: Any) -> bool:
    try:
        return (
            column.base_oid in TIME_TYPES and abs(datetime.fromisoformat(one) - datetime.fromisoformat(other)) < MOMENT
        )
    except (TypeError, ValueError):  # NULL, or infinity.
        return False
