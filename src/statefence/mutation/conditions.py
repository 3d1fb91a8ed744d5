"""Mutants of an event's SQL: each conjunct of each WHERE, and each locking clause, removed in turn."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from textwrap import shorten
from typing import Any, NamedTuple

import postgast
from postgast import pg_query_pb2 as nodes

from statefence.mutation.mutant import Mutant
from statefence.suite import sql, toml
from statefence.suite.spec import Spec

LONGEST_NAME = 40
_CLOCKS = {"now", "clock_timestamp", "statement_timestamp", "transaction_timestamp"}


class Cut(NamedTuple):
    kind: str
    """`where` or `lock`."""
    text: str
    part: Any
    """The node that is removed."""
    rest: str
    """The statement without it."""


def event_mutants(spec: Spec) -> Iterator[Mutant]:
    for name, event in spec.events.items():
        statements = [statement for text in event.sql for statement in sql.statements(text)]
        seen = Counter[str]()
        for index, statement in enumerate(statements):
            for cut in cuts(statement):
                title = f"{cut.kind}:{spec.name}.{name}:{shorten(cut.text, LONGEST_NAME, placeholder=' ...')}"
                seen[title] += 1
                texts = tuple(cut.rest if at == index else each.written for at, each in enumerate(statements))
                events = {**spec.events, name: event.model_copy(update={"sql": texts})}
                where = f"statement {index + 1} of {name}" if len(statements) > 1 else name
                yield Mutant(
                    name=title if seen[title] == 1 else f"{title} #{seen[title]}",
                    lifecycle=spec.name,
                    place=spec.place("events", name, "sql"),
                    what=f"this {'lock' if cut.kind == 'lock' else 'condition'} in {where}",
                    text=cut.text,
                    mend=_for_lock(cut) if cut.kind == "lock" else _for_condition(spec, name, statement, cut),
                    spec=spec.model_copy(update={"events": events}),
                )


def cuts(statement: sql.Statement) -> Iterator[Cut]:
    tree = sql.parse(statement.text)
    for position, node in enumerate(_nodes(tree)):
        for index, part in enumerate(_conjuncts(_where(node))):
            smaller = deepcopy(tree)
            _drop_conjunct(_nodes(smaller)[position], index)
            shown = sql.parse("select where true")
            shown.stmts[0].stmt.select_stmt.where_clause.CopyFrom(part)
            yield Cut("where", _text(shown, statement).removeprefix("SELECT WHERE "), part, _text(smaller, statement))
        for index, part in enumerate(getattr(node, "locking_clause", ()) if type(node) is nodes.SelectStmt else ()):
            smaller = deepcopy(tree)
            del _nodes(smaller)[position].locking_clause[index]
            shown = sql.parse("select")
            shown.stmts[0].stmt.select_stmt.locking_clause.append(part)
            yield Cut("lock", _text(shown, statement).removeprefix("SELECT "), part, _text(smaller, statement))


def _nodes(tree: nodes.ParseResult) -> list[Any]:
    return [node for _, node in postgast.walk(tree)]


def _where_field(node: Any) -> str | None:
    """The WHERE of `ON CONFLICT (...) WHERE` only names an index, and decides nothing."""
    if isinstance(node, nodes.FuncCall):
        return "agg_filter"
    has_one = isinstance(node, nodes.SelectStmt | nodes.UpdateStmt | nodes.DeleteStmt | nodes.OnConflictClause)
    return "where_clause" if has_one else None


def _where(node: Any) -> Any:
    field = _where_field(node)
    return getattr(node, field) if field and node.HasField(field) else None


def _conjuncts(condition: Any) -> list[Any]:
    if condition is None:
        return []
    if condition.HasField("bool_expr") and condition.bool_expr.boolop == nodes.AND_EXPR:
        return [part for argument in condition.bool_expr.args for part in _conjuncts(argument)]
    return [condition]


def _drop_conjunct(node: Any, index: int) -> None:
    kept = [deepcopy(part) for at, part in enumerate(_conjuncts(_where(node))) if at != index]
    if not kept:
        node.ClearField(_where_field(node))
    elif len(kept) == 1:
        _where(node).CopyFrom(kept[0])
    else:
        _where(node).CopyFrom(nodes.Node(bool_expr=nodes.BoolExpr(boolop=nodes.AND_EXPR, args=kept)))


def _text(tree: nodes.ParseResult, statement: sql.Statement) -> str:
    """As a spec would have it, with parameters by name."""
    text = postgast.deparse(tree)
    data = text.encode()
    for token in reversed(postgast.scan(text).tokens):
        if token.token == nodes.PARAM:
            name = statement.parameters[int(data[token.start + 1 : token.end]) - 1]
            gap = " " * data[: token.start].endswith(b":")  # In a slice, two colons would be a cast.
            data = data[: token.start] + f"{gap}:{name}".encode() + data[token.end :]
    return data.decode()


def _for_lock(cut: Cut) -> str:
    return (
        "No overlap that was tried broke a rule without it. Add an invariant, or [[children]], for what goes wrong "
        "when another event changes the row between this read and the commit; or raise [budget] schedules."
        + " SKIP LOCKED also saves waiting, which no rule measures."
        * ("SKIP LOCKED" in cut.text)
    )


def _for_condition(spec: Spec, name: str, statement: sql.Statement, cut: Cut) -> str:
    event = spec.events[name]
    columns = list(dict.fromkeys(c.fields[-1].string.sval for c in postgast.find_nodes(cut.part, nodes.ColumnRef)))
    used = {statement.parameters[each.number - 1] for each in postgast.find_nodes(cut.part, nodes.ParamRef)}
    calls = {call.funcname[-1].string.sval for call in postgast.find_nodes(cut.part, nodes.FuncCall)}
    if columns == [spec.column] and not used:
        return (
            "Another condition may imply it. If it is the database that refuses a row in another state, take that "
            f"error from 'refusals'; otherwise add an invariant for the rows that {name} would then write."
        )
    when = cut.text if event.when is None else f"({' '.join(event.when.split())}) and {cut.text}"
    mends = [f"Add when = {toml.value(when)} to the event, in terms of its own row."]
    if calls & _CLOCKS or any(postgast.find_nodes(cut.part, nodes.SQLValueFunction)):
        mends += [f"Add '{column}' to 'clock', if it is a time." for column in columns if column not in spec.clock]
    for parameter in sorted(used & event.args.keys()):
        if values := event.args[parameter].values:
            mends += [f"Add to args.{parameter}, beside {', '.join(map(repr, values))}, a value that makes it false."]
    if len(mends) == 1 and event.when is not None:
        mends += [f"If 'when' says so already, add an event or a value in 'args' that makes {cut.text} false."]
    return " ".join(mends)
