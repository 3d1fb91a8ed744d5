"""Points out states that no status column holds: in JSON keys, booleans and nullable timestamps."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from statefence.draft.render import table_name
from statefence.draft.usage import Usage
from statefence.postgres.catalog import Catalog, Column, Connection, Table, literal, quote
from statefence.postgres.definitions import literals, mentions
from statefence.postgres.oids import BOOL, JSON_TYPES, TIME_TYPES
from statefence.postgres.status_columns import is_stage, movable_columns, words_of
from statefence.suite import toml

_KEYS = ("status", "state", "phase", "stage")
_BOOKKEEPING = frozenset({"created", "updated", "modified", "changed", "inserted", "last", "next", "scheduled"})
_INDEXES = "select indrelid, string_agg(pg_get_indexdef(indexrelid), ' ') from pg_index group by indrelid"
_HEAD = """# States that no status column holds

`statefence init` drafted no spec for these. Where one is a lifecycle, write a spec with an `expression` for it.
Nothing reads this file: delete it when you have been through it.
"""


@dataclass(frozen=True)
class Sign:
    table: Table
    column: str
    kind: str
    state: str
    """The state that it may stand for, or the JSON key."""


def hidden_states(conn: Connection, catalog: Catalog, usage: Usage, known: Collection[tuple[Table, str]]) -> list[Sign]:
    """`known` are the columns that a spec accounts for."""
    indexes: dict[int, str] = dict(conn.execute(_INDEXES).fetchall())
    columns = (pair for pair in movable_columns(conn, catalog) if (pair[0], pair[1].name) not in known)
    return [sign for table, column in columns for sign in _signs(table, column, indexes.get(table.oid, ""), usage)]


def hidden_text(catalog: Catalog, signs: Sequence[Sign]) -> str:
    lines = [_HEAD]
    for table, group in groupby(signs, lambda sign: sign.table):
        own = list(group)
        expressions = [f"{quote(sign.column)} ->> {literal(sign.state)}" for sign in own if sign.kind == "JSON key"]
        cases = [
            f"when {quote(sign.column)}{'' if sign.kind == 'boolean' else ' is not null'} then {literal(sign.state)}"
            for sign in reversed(own)
            if sign.kind != "JSON key"
        ]
        expressions += [f"case {' '.join(cases)} else 'new' end"] if cases else []
        block = [toml.comment(f"{sign.column}: {sign.kind}") for sign in own]
        block += [toml.pair("table", table_name(catalog, table)), *(toml.pair("expression", e) for e in expressions)]
        lines += [*(f"    {line}" for line in block), ""]
    return "\n".join(lines)


def _signs(table: Table, column: Column, indexes: str, usage: Usage) -> Iterator[Sign]:
    words = words_of(column.name)
    past = [word for word in words if is_stage(word) or word.endswith("ed")]
    if column.base_oid in JSON_TYPES:
        texts = [indexes, *(check.expression for check in table.checks)]
        written = " ".join(text for text in texts if mentions(text, column.name))
        named = {*literals(f"{written} {column.default or ''}"), *usage.json_keys(table, column, _KEYS)}
        yield from (Sign(table, column.name, "JSON key", key) for key in _KEYS if key in named)
    elif not past or _BOOKKEEPING & set(words):
        return
    elif column.base_oid == BOOL:
        yield from [Sign(table, column.name, "boolean", past[-1])] if past[-1] == words[-1] else []
    elif not column.not_null and (column.base_oid in TIME_TYPES or (words[-1] == "at" and column.type == "bigint")):
        yield Sign(table, column.name, "nullable timestamp", past[-1])
