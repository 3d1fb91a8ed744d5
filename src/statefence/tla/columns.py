"""Reads a query's rows as a TLA+ value. The model's own value says which kind is meant."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from statefence.tla.values import Function, Value


def value_of(rows: Sequence[tuple[Any, ...]], like: Value) -> Value:
    cells = [row[0] if len(row) == 1 else list(row) for row in rows]
    if not isinstance(like, frozenset | Function):
        return None if not rows else _cell(cells[0] if len(rows) == 1 else cells, like)
    if isinstance(like, Function) and rows and len(rows[0]) > 1:
        keys, values = _any_of([key for key, _ in like.pairs]), dict(like.pairs)
        pairs = [(_cell(row[0], keys), row[1] if len(row) == 2 else list(row[1:])) for row in rows]
        if len(dict(pairs)) == len(pairs):
            return Function(frozenset((key, _cell(value, values.get(key))) for key, value in pairs))
    if isinstance(like, Function) and not like.is_sequence and len(cells) == 1 and isinstance(cells[0], dict):
        return _cell(cells[0], like)
    return _cell(cells, like)


def _cell(cell: Any, like: Value) -> Value:
    if isinstance(cell, list) and isinstance(like, frozenset):
        return frozenset(_cell(item, _any_of(list(like))) for item in cell)
    parts = dict(like.pairs) if isinstance(like, Function) else {}
    if isinstance(cell, list):
        return Function.sequence(_cell(item, parts.get(index)) for index, item in enumerate(cell, 1))
    if isinstance(cell, dict):
        keys = {str(key): key for key in parts}
        return Function(frozenset((keys.get(k, k), _cell(v, parts.get(keys.get(k)))) for k, v in cell.items()))
    if isinstance(cell, Decimal | float) and cell % 1 == 0:
        return int(cell)
    return cell if cell is None or isinstance(cell, int) else str(cell)


def _any_of(values: list[Value]) -> Value:
    return values[0] if values else None
