"""Finds the columns that look like the state of a lifecycle. In doubt it leaves a column out. It only reads."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from statefence.postgres.candidates import listed_values
from statefence.postgres.catalog import Catalog, Column, Connection, Table
from statefence.postgres.definitions import literals, read_type


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_NAMES = _set("status state")
_WEAKER_NAMES = _set("phase stage lifecycle")
_COPIES = _set("previous prev prior old new from to last next original initial target desired before after source")
_NOT_LIFECYCLES = _set("http response exit error marital civil employment tax oauth")
_RECORDS = _set(
    "history histories log logs audit audits journal archive archives versions revisions transitions changes "
    "snapshot snapshots statistics stats trail changelog refusal refusals"
)
_ADDRESS = _set("city zip zipcode postal postcode street country county address province")
_REQUEST = _set("url uri path method endpoint response request headers")
_STAGES = _set(
    "new created draft pending queued waiting scheduled ready todo open opened active inactive running doing started "
    "processing progress paused suspended blocked submitted approved rejected accepted declined published sent "
    "delivered shipped paid unpaid refunded done finished complete completed succeeded success successful failed "
    "failure error cancelled canceled aborted expired closed resolved archived deleted retry retrying revoked"
)
_NOT_STATES = _set("type kind event action reason result outcome verb operation name title label message filter")
_DERIVED = """
select inhrelid from pg_inherits
union select objid from pg_depend where classid = 'pg_class'::regclass and deptype = 'e'
"""


@dataclass(frozen=True)
class StatusColumn:
    table: Table
    column: Column
    values: tuple[str, ...]
    """What its type, CHECKs, lookup table and default name."""


def status_columns(conn: Connection, catalog: Catalog) -> Iterator[StatusColumn]:
    for table, column in movable_columns(conn, catalog):
        if named_so(table, column):
            values = [*listed_values(conn, catalog, table, column), *literals(column.default or "")]
            found = StatusColumn(table, column, tuple(dict.fromkeys(values)))
            if _holds_states(found, read_type(conn, column.base_oid).category):
                yield found


def movable_columns(conn: Connection, catalog: Catalog) -> Iterator[tuple[Table, Column]]:
    """Leaves out partitions, extensions' tables, records of what happened, generated columns and lists of values."""
    derived = {oid for (oid,) in conn.execute(_DERIVED)}
    listing = {(key.target, key.target_columns) for table in catalog.tables.values() for key in table.foreign_keys}
    for table in catalog.tables.values():
        for column in table.columns.values() if table.oid not in derived else ():
            own = (column.name,)
            is_list = table.primary_key == own or (table.oid, own) in listing
            if not (is_list or column.generated or _is_record(table, column)):
                yield table, column


def shown_by_values(table: Table, column: Column, read_values: Callable[[], Sequence[str]]) -> bool:
    """Whether the values are those of a lifecycle, whatever the column is called."""
    name = _name(table, column) or [""]
    if set(name[:-1]) & (_COPIES | _NOT_LIFECYCLES) or name[-1] in _NOT_STATES:
        return False
    values = read_values()
    stages = sum(map(is_stage, values))
    return stages >= 1 if name[-1] in _NAMES else stages >= 2 and 2 * stages >= len(values)


def is_stage(value: str) -> bool:
    """Whether it has one of the words that states are commonly named with."""
    return bool(_STAGES & set(words_of(value)))


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _name(table: Table, column: Column) -> list[str]:
    """The words of a column's name, without the `id` of a reference to a lookup table."""
    words = words_of(column.name)
    refers = any(key.columns == (column.name,) for key in table.foreign_keys)
    return words[:-1] if refers and words[-1:] in (["id"], ["code"]) else words


def named_so(table: Table, column: Column) -> bool:
    *prefix, last = _name(table, column) or [""]
    return last in _NAMES | _WEAKER_NAMES and not set(prefix) & (_COPIES | _NOT_LIFECYCLES)


def _is_record(table: Table, column: Column) -> bool:
    """Whether the table records what happened, so that its rows never move."""
    words = words_of(table.name) or [""]
    if words[-1] in ("event", "events"):
        # An outbox has events too, but they start in a state.
        return column.default is None
    kept_beside = any(
        words_of(name)[:1] in (["old"], ["from"], ["previous"]) for name in table.columns if column.name in name
    )
    return (
        bool({words[-1], *words_of(table.schema)} & _RECORDS)
        or words[0] in ("audit", "history")
        or any(word.startswith("historical") for word in words)
        or (kept_beside and column.default is None)
    )


def _holds_states(found: StatusColumn, category: str) -> bool:
    if category not in "SEN":
        return False
    name, values = _name(found.table, found.column), found.values
    stages = sum(map(is_stage, values))
    beside = {word for other in found.table.columns for word in words_of(other)}
    if name[-1] in _WEAKER_NAMES:
        return stages >= 2
    if stages:
        return True
    if name[-1] == "state" and (beside & _ADDRESS or (values and all(re.fullmatch("[A-Z]{2}", v) for v in values))):
        return False
    if category == "N":
        codes = [int(value) for value in values if re.fullmatch(r"-?\d+", value)]
        return len(name) == 1 and bool(codes) and max(codes) < 100 and not (beside & _REQUEST and len(codes) < 2)
    if len(name) > 1:
        return name[-1] == "status" and name[:-1] == words_of(found.table.name)
    return name == ["status"] or (any(values) and name == words_of(found.column.name) and len(values) > 1)
