"""Says, from its text, what a statement means to the scheduler."""

from functools import lru_cache
from typing import Literal

import postgast
from postgast import pg_query_pb2 as nodes

Kind = Literal["free", "begin", "read", "write", "other", "commit", "rollback"]
"""`free` and `begin` touch nothing that another actor could see, so they take no turn. A `write` may write or lock."""

_FREE = [
    f"{kind}_stmt"
    for kind in ("variable_set", "variable_show", "deallocate", "discard", "close_portal", "listen", "unlisten")
]
_WRITES = ("insert_stmt", "update_stmt", "delete_stmt", "merge_stmt")
_ENDS: dict[int, Kind] = {
    nodes.TRANS_STMT_BEGIN: "begin",
    nodes.TRANS_STMT_START: "begin",
    nodes.TRANS_STMT_COMMIT: "commit",
    nodes.TRANS_STMT_ROLLBACK: "rollback",
}
_HOUSEKEEPING = frozenset({"version", "current_schema", "current_setting", "set_config", "pg_advisory_unlock_all"})
_PURE = _HOUSEKEEPING | {"now", "clock_timestamp", "count", "sum", "min", "max", "array_agg", "bool_and", "bool_or"}
_PARSED_BYTES = 100_000


@lru_cache(maxsize=4096)
def classify(text: bytes) -> Kind:
    """What drivers ask when they connect is free too, or a schedule would depend on the state of their pool."""
    if (tree := _parse(text)) is None or len(tree.stmts) > 1:
        return "free" if tree and all(classify(part) == "free" for part in _parts(text, tree)) else "other"
    if not tree.stmts:
        return "free"
    statement = tree.stmts[0].stmt
    kind = statement.WhichOneof("node")
    if kind == "transaction_stmt":
        return _ENDS.get(statement.transaction_stmt.kind, "free")
    if kind != "select_stmt":
        return "free" if kind in _FREE else "write" if kind in _WRITES else "other"
    tables = set(postgast.extract_tables(tree))
    functions = {name.rpartition(".")[2] for name in postgast.extract_functions(tree)}
    if not tables.isdisjoint(("pg_type", "pg_catalog.pg_type")) or (not tables and functions <= _HOUSEKEEPING):
        return "free"
    active = (nodes.LockingClause, nodes.InsertStmt, nodes.UpdateStmt, nodes.DeleteStmt, nodes.IntoClause)
    return (
        "read"
        if functions <= _PURE and not any(isinstance(node, active) for _, node in postgast.walk(tree))
        else "write"
    )


@lru_cache(maxsize=4096)
def split(text: bytes) -> tuple[bytes, ...]:
    """The statements of a simple query; none where it must go to the server as it is."""
    tree = _parse(text)
    parts = _parts(text, tree) if tree else ()
    kinds = [classify(part) for part in parts]
    return () if "other" in kinds or (len(parts) == 1 and kinds != ["write"]) or set(kinds) == {"free"} else parts


def _parse(text: bytes) -> nodes.ParseResult | None:
    try:
        return postgast.parse(text.decode()) if len(text) < _PARSED_BYTES else None
    except (postgast.PgQueryError, ValueError):
        return None


def _parts(text: bytes, tree: nodes.ParseResult) -> tuple[bytes, ...]:
    return tuple(text[each.stmt_location :][: each.stmt_len or None] for each in tree.stmts)
