"""Finds, by their shape, the places where an enum may state its transitions."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from statefence.checks.source.inference import is_enum
from statefence.checks.source.naming import is_named_like_a_state, snake
from statefence.checks.source.program import Program
from statefence.checks.source.scopes import Scope, Variable

_MOVE = "move|transition|transit|go|become|change|advance|progress|proceed|switch|turn|reach|enter|lead|precede"
_PREDICATE = re.compile(
    rf"((can|may|allows?|permits?)_({_MOVE})|(is_|has_)?(valid|allowed|legal|permitted)_(transition|move|successor|next)"
    r"|(is_)?(transition|move)_(is_)?(valid|allowed|legal|permitted)|(has|is)_transition)"
    r"(_to|_into)?(_state|_status)?"
)
_SUCCESSORS = re.compile(
    r"(get_)?((allowed|valid|legal|possible|permitted|available)_)?"
    rf"(next(_(states?|status(es)?|phases|stages|steps))?|(successor|transition|target|exit|move)s|"
    rf"(successor|target)_(states|statuses)|transition_(table|map)|(can|may)_({_MOVE})(_to)?)(_from|_of|_for)?"
)
_SURE_TABLE = re.compile(r"transition|successor|next_stat")
_LIKELY_TABLE = re.compile(r"(^|_)(next|moves?|edges|exits|flow|workflow|fsm|machine|lifecycle)($|_)")
_BACKWARD = re.compile(r"(^|_)(prev|previous|predecessors?|sources|reversed?|inverse|forbidden|invalid|illegal)($|_)")


@dataclass(frozen=True)
class Shape:
    """A method or a table that may give an enum's edges. Only its value tells for sure."""

    kind: Literal["predicate", "successors", "table"]
    scope: Scope
    """Where `name` is looked up."""
    name: str


def is_predicate(method: Scope) -> bool:
    states = 2 if {"classmethod", "staticmethod"}.intersection(method.decorators) else 1
    required = [given for given in method.parameters if given.value is None and given is not method.receiver]
    return bool(_PREDICATE.fullmatch(snake(method.name))) and len(required) == states


def find_shapes(program: Program, expected: Collection[Scope]) -> dict[Scope, list[Shape]]:
    """Per enum, its shapes, the most telling first. `expected` are the enums that a spec seems to describe."""
    tables: dict[Scope, list[Shape]] = defaultdict(list)
    for scope in program.scopes:
        for variable in scope.assignments if is_reachable(scope) else ():
            for enum, shape in _tables(variable, program, expected):
                tables[enum].append(shape)
    enums = [cls for cls in dict.fromkeys([*program.classes, *expected, *tables]) if is_enum(cls, program)]
    return {
        enum: [*dict.fromkeys([*_methods(enum, program), *sorted(tables[enum], key=_rank)])]
        for enum in enums
        if any(isinstance(given.node, ast.Name) and given.value and given.name[0] != "_" for given in enum.assignments)
    }


def is_reachable(scope: Scope) -> bool:
    return not any(outer.is_function for outer in scope.outward)


def _rank(table: Shape) -> tuple[bool, int]:
    return not _SURE_TABLE.search(snake(table.name)), len(table.name)


def _methods(enum: Scope, program: Program) -> Iterator[Shape]:
    methods = program.methods(enum)
    yield from (Shape("predicate", enum, method.name) for method in methods if is_predicate(method))
    names = [method.name for method in methods if not is_predicate(method)]
    names += [given.name for method in methods for given in method.assignments if isinstance(given.node, ast.Attribute)]
    yield from (Shape("successors", enum, name) for name in names if _SUCCESSORS.fullmatch(snake(name)))


def _tables(variable: Variable, program: Program, expected: Collection[Scope]) -> Iterator[tuple[Scope, Shape]]:
    scope, name = variable.scope, snake(variable.name)
    if not isinstance(variable.value, ast.Dict | ast.DictComp | ast.Call | ast.Set | ast.List | ast.Tuple | ast.BinOp):
        return
    if _BACKWARD.search(name):
        return
    holders = [scope]
    if isinstance(variable.node, ast.Attribute):
        holders = [found for found in program.resolve(variable.node.value, scope) if isinstance(found, Scope)]
    if _SURE_TABLE.search(name):
        enums = _mentioned(variable, program) or _spelled_out(variable, program)
    else:
        enums = [
            enum
            for enum in _keyed_by(variable, program)
            if _LIKELY_TABLE.search(name) or enum in expected or is_named_like_a_state(enum)
        ]
    yield from ((enum, Shape("table", holder, variable.name)) for enum in enums for holder in holders)


def _enums_in(node: ast.AST | None, scope: Scope, program: Program) -> list[Scope]:
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute)] if node else []
    symbols = [symbol for name in names for symbol in program.resolve(name, scope)]
    classes = [symbol.scope if isinstance(symbol, Variable) else symbol for symbol in symbols]
    return [cls for cls in dict.fromkeys(classes) if isinstance(cls, Scope) and is_enum(cls, program)]


def _mentioned(variable: Variable, program: Program) -> list[Scope]:
    return [enum for node in (variable.value, variable.annotation) for enum in _enums_in(node, variable.scope, program)]


def _keyed_by(variable: Variable, program: Program) -> Iterator[Scope]:
    """The enums whose members the value maps to collections of its members."""
    for mapping in ast.walk(variable.value) if variable.value else ():
        for key, value in zip(mapping.keys, mapping.values, strict=True) if isinstance(mapping, ast.Dict) else ():
            if not isinstance(value, ast.Name | ast.Attribute | ast.Constant):
                keys = _enums_in(key, variable.scope, program)
                yield from (enum for enum in keys if enum in _enums_in(value, variable.scope, program))


def _spelled_out(variable: Variable, program: Program) -> list[Scope]:
    """The enum beside a table that is written with stored values or names: the one that it shares most with."""
    words = _constants(variable.value)
    shared = {
        enum: sum(not words.isdisjoint({given.name, *_constants(given.value)}) for given in enum.assignments)
        for enum in variable.scope.outward[-1].walk()
        if is_enum(enum, program)
    }
    best = max(shared, key=lambda enum: (shared[enum], variable.scope in enum.outward[:2]), default=None)
    return [best] if best and shared[best] > 1 else []


def _constants(node: ast.AST | None) -> set[object]:
    return {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)} if node else set()
