"""Says, from its text, what a statement means to the scheduler."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import postgast
from postgast import pg_query_pb2 as nodes

Kind = Literal["free", "begin", "read", "write", "other", "commit", "rollback"]
"""`free` and `begin` touch nothing that another actor could see. A `write` may write or lock."""
WORK: tuple[Kind, ...] = ("read", "write", "other")
COMMITTING: tuple[Kind, ...] = ("commit", "other")

_FREE = [
    f"{kind}_stmt"
    for kind in ("variable_set", "variable_show", "deallocate", "discard", "close_portal", "listen", "unlisten")
]
_WRITES = [
    f"{kind}_stmt"
    for kind in ("insert", "update", "delete", "merge", "call", "do", "execute", "notify", "constraints_set")
]
_ENDS: dict[int, Kind] = {
    nodes.TRANS_STMT_BEGIN: "begin",
    nodes.TRANS_STMT_START: "begin",
    nodes.TRANS_STMT_COMMIT: "commit",
    nodes.TRANS_STMT_ROLLBACK: "rollback",
}
_TYPE_CATALOGS = frozenset({"pg_type", "pg_range", "pg_enum", "pg_extension"})
_HOUSEKEEPING = frozenset({"version", "current_schema", "current_setting", "set_config", "pg_advisory_unlock_all"})
_PURE = _HOUSEKEEPING | {"now", "clock_timestamp", "count", "sum", "min", "max", "array_agg", "bool_and", "bool_or"}
_ACTIVE = (nodes.LockingClause, nodes.InsertStmt, nodes.UpdateStmt, nodes.DeleteStmt, nodes.MergeStmt, nodes.IntoClause)
_PARSED_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class _Like:
    """Clients that write values into their SQL seldom send one text twice, and walking a tree takes a millisecond."""

    shape: bytes
    text: bytes = field(compare=False)


def shape(text: bytes) -> bytes:
    """`text` without its literal values."""
    return _shape(text) if len(text) < _PARSED_BYTES else text[:100]


def classify(text: bytes) -> Kind:
    """What drivers ask when they connect is free too, or a schedule would depend on the state of their pool."""
    return _classify(_Like(_shape(text), text)) if len(text) < _PARSED_BYTES else "other"


def split(text: bytes) -> tuple[bytes, ...]:
    """The statements of a simple query; none where it must go to the server as it is."""
    if (kind := classify(text)) == "write":
        return (text,)
    return _split(text) if kind == "other" and len(text) < _PARSED_BYTES else ()


@lru_cache(maxsize=1024)
def _shape(text: bytes) -> bytes:
    try:
        return postgast.normalize(text.decode()).encode()
    except (postgast.PgQueryError, ValueError):
        return text


@lru_cache(maxsize=1024)
def _classify(like: _Like) -> Kind:
    if (tree := _parse(like.text)) is None:
        return "other"
    if len(tree.stmts) != 1:
        return "free" if all(classify(part) == "free" for part in _parts(like.text, tree)) else "other"
    statement = tree.stmts[0].stmt
    kind = statement.WhichOneof("node")
    if kind == "transaction_stmt":
        return _ENDS.get(statement.transaction_stmt.kind, "free")
    if kind != "select_stmt":
        return "free" if kind in _FREE else "write" if kind in _WRITES else "other"
    tables, functions = set(), set()
    for _, node in postgast.walk(statement):
        if isinstance(node, _ACTIVE):
            return "write"
        if isinstance(node, nodes.RangeVar):
            tables.add(node.relname if node.schemaname in ("", "pg_catalog") else f"{node.schemaname}.{node.relname}")
        elif isinstance(node, nodes.FuncCall):
            functions.add(node.funcname[-1].string.sval)
    if not tables.isdisjoint(_TYPE_CATALOGS) or (not tables and functions <= _HOUSEKEEPING):
        return "free"
    return "read" if functions <= _PURE else "write"


@lru_cache(maxsize=256)
def _split(text: bytes) -> tuple[bytes, ...]:
    """LOCK and the like would be refused outside BEGIN, where the server puts a block round a query that is whole."""
    if (tree := _parse(text)) is None or any(each.stmt.HasField("copy_stmt") for each in tree.stmts):
        return ()
    parts, in_block = _parts(text, tree), False
    for kind in map(classify, parts):
        if kind == "other" and not in_block:
            return ()
        in_block = kind == "begin" or (in_block and kind not in ("commit", "rollback"))
    return parts


def _parse(text: bytes) -> nodes.ParseResult | None:
    try:
        return postgast.parse(text.decode())
    except (postgast.PgQueryError, ValueError):
        return None


def _parts(text: bytes, tree: nodes.ParseResult) -> tuple[bytes, ...]:
    return tuple(text[each.stmt_location :][: each.stmt_len or None] for each in tree.stmts)
