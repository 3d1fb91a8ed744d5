"""What a suite's SQL says, read with PostgreSQL's own parser."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import postgast
from postgast import pg_query_pb2 as nodes

_NAME = re.compile(r"[^\W\d]\w*")
_ENDS_OPERAND = {nodes.IDENT, nodes.ICONST, ord(")"), ord("]")}
COMMENTS = {nodes.SQL_COMMENT, nodes.C_COMMENT}


class BadSql(ValueError):
    """SQL that cannot be used. `line` counts from the start of the text."""

    def __init__(self, problem: str, line: int = 1) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Statement:
    """SQL whose `:name` parameters have become `$n`. Each use of a name has a number, and so a type, of its own."""

    text: str
    parameters: tuple[str, ...] = ()
    written: str = ""


def statements(text: str) -> tuple[Statement, ...]:
    """The statements of an event's `sql`."""
    found = tuple(_numbered(part) for part in _split(text))
    for statement in found:
        if parse(statement.text).stmts[0].stmt.HasField("transaction_stmt"):
            raise BadSql(
                "An event's statements already run in one transaction. Remove BEGIN, COMMIT and savepoints; "
                "choose an isolation level with SET TRANSACTION."
            )
    if not found:
        raise BadSql("The SQL is empty. Write a statement.")
    return found


def expression(text: str) -> Statement:
    """One SQL expression, in brackets so that it can be written into a query."""
    depth = 0
    for token in _tokens(text):
        depth += (token.token == ord("(")) - (token.token == ord(")"))
        if depth < 0 or token.token == ord(";"):
            raise BadSql("This must be one SQL expression, with balanced brackets and no semicolon.")
    bracketed = _numbered(f"({text}\n)")
    parse(f"select {bracketed.text}")
    return bracketed


def one_select(text: str) -> str:
    """The only statement of `text`, without its semicolon. It must be a SELECT that neither writes nor locks."""
    tree = parse(text)
    if len(tree.stmts) != 1 or not tree.stmts[0].stmt.HasField("select_stmt"):
        raise BadSql("An invariant is exactly one SELECT, which returns the rows that break the rule.")
    for kind in (nodes.InsertStmt, nodes.UpdateStmt, nodes.DeleteStmt, nodes.MergeStmt, nodes.IntoClause):
        if any(postgast.find_nodes(tree, kind)):
            raise BadSql("An invariant only reads. Remove the part that writes.")
    if any(postgast.find_nodes(tree, nodes.LockingClause)):
        raise BadSql("An invariant takes no row locks. Remove FOR UPDATE or FOR SHARE.")
    if any(postgast.find_nodes(tree, nodes.ParamRef)):
        raise BadSql("An invariant takes no parameters. Write the value in its place.")
    return _split(text)[0]


def relations(text: str) -> tuple[str, ...]:
    """The unqualified names of the relations that a query reads, in order of appearance."""
    return tuple(dict.fromkeys(name[-1] for name in qualified_relations(parse(text))))


def qualified_relations(tree: nodes.ParseResult) -> list[tuple[str, ...]]:
    found = sorted(postgast.find_nodes(tree, nodes.RangeVar), key=lambda node: node.location)
    return [(node.schemaname, node.relname) if node.schemaname else (node.relname,) for node in found]


def without_comments(text: str) -> str:
    data = text.encode()
    with suppress(postgast.PgQueryError, ValueError):
        for token in reversed(postgast.scan(text).tokens):
            if token.token in COMMENTS:
                data = data[: token.start] + b" " + data[token.end :]
    return data.decode()


def parse(text: str) -> nodes.ParseResult:
    try:
        return postgast.parse(text)
    except postgast.PgQueryError as error:
        raise _bad(error, text) from None


def _bad(error: postgast.PgQueryError, text: str) -> BadSql:
    return BadSql(f"This is not valid SQL: {error.message}.", text.count("\n", 0, max(error.cursorpos, 1)) + 1)


def _tokens(text: str) -> list[nodes.ScanToken]:
    if "\0" in text:
        raise BadSql("SQL cannot hold a NUL character. Remove it.")
    try:
        return [token for token in postgast.scan(text).tokens if token.token not in COMMENTS]
    except postgast.PgQueryError as error:
        raise _bad(error, text) from None


def _split(text: str) -> list[str]:
    data = text.encode()
    parts: list[list[nodes.ScanToken]] = [[]]
    for token in _tokens(text):
        if token.token == ord(";"):
            parts.append([])
        else:
            parts[-1].append(token)
    return [data[part[0].start : part[-1].end].decode() for part in parts if part]


def _numbered(text: str) -> Statement:
    data, tokens = text.encode(), _tokens(text)
    if any(token.token == nodes.PARAM for token in tokens):
        raise BadSql("Write parameters by name, as :id, and not as $1.")
    names: list[str] = []
    pieces: list[str] = []
    done, subscripts, after_operand = 0, 0, False
    for token, following in pairwise(tokens):
        subscripts += (token.token == ord("[")) - (token.token == ord("]"))
        word = data[following.start : following.end].decode()
        is_slice = subscripts > 0 and after_operand
        if token.token == ord(":") and token.end == following.start and _NAME.fullmatch(word) and not is_slice:
            names.append(word)
            pieces += [data[done : token.start].decode(), f" ${len(names)}"]
            done = following.end
        after_operand = token.token in _ENDS_OPERAND
    return Statement("".join(pieces) + data[done:].decode(), tuple(names), text)
