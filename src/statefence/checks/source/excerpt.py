"""Cuts from a module just the statements that build an enum and its table, so that the rest need not run."""

import ast
import copy
from collections.abc import Collection, Iterator

from statefence.checks.source.scopes import Definition, Function, Scope


def excerpt(module: Scope, names: Collection[str], holders: Collection[Scope]) -> str | None:
    """The source of what `names` need. Of each class in `holders` only a shell is kept, with no base to set up.

    None where the code imports as it runs: that import could bring a second copy of the enum.
    """
    shells = {holder.node for holder in holders}
    statements = [*_statements(module.node.body, shells)]
    binds = {statement: _bound(statement) for statement in statements}
    own = {name for statement in statements if not _only_imports(statement) for name in binds[statement]}
    functions = {node.name: _mentioned(node) for node in statements if isinstance(node, Function)}
    changes = {statement: _may_change(statement, functions) & own for statement in statements}
    needed = {*names, "*", "annotations"}
    kept: set[ast.stmt] = set()
    while more := [found for found in statements if found not in kept and needed & (binds[found] | changes[found])]:
        kept.update(more)
        needed.update(*map(_mentioned, more))
    definitions = (node for statement in kept for node in ast.walk(statement) if isinstance(node, Function))
    if any(isinstance(node, ast.Import | ast.ImportFrom) for function in definitions for node in ast.walk(function)):
        return None
    return ast.unparse(ast.Module(_keep(module.node.body, kept, shells), []))


def _statements(body: list[ast.stmt], shells: Collection[ast.AST]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.ClassDef) and statement in shells:
            yield from _statements(statement.body, shells)
        elif not (isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)):
            yield statement


def _keep(body: list[ast.stmt], kept: Collection[ast.stmt], shells: Collection[ast.AST]) -> list[ast.stmt]:
    found: list[ast.stmt] = []
    for statement in body:
        if isinstance(statement, ast.ClassDef) and statement in shells:
            shell = copy.copy(statement)
            shell.bases, shell.keywords, shell.decorator_list = [], [], []
            shell.body = _keep(statement.body, kept, shells) or [ast.Pass()]
            found.append(shell)
        elif statement in kept:
            found.append(statement)
    return found


def _only_imports(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, Definition):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _mentioned(node: ast.AST) -> set[str]:
    """Attributes count too, since they may name something in a shell."""
    parts = [part for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute)]
    return {part.id if isinstance(part, ast.Name) else part.attr for part in parts}


def _may_change(statement: ast.stmt, functions: dict[str, set[str]]) -> set[str]:
    """The names whose values it may alter: by itself, or through the module's functions that it calls."""
    if isinstance(statement, Definition):
        decorators = [node for part in ast.walk(statement) for node in getattr(part, "decorator_list", ())]
        names = {name for decorator in decorators for name in _mentioned(decorator)}.intersection(functions)
    elif isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        names = {name for target in targets if not isinstance(target, ast.Name) for name in _mentioned(target)}
    else:
        names = _mentioned(statement)
    while more := {name for called in names.intersection(functions) for name in functions[called]} - names:
        names |= more
    return names
