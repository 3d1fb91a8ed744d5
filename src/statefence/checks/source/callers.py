"""Holds each restricted constructor, method or function to its named callers."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from statefence.checks.source.inference import is_protocol, types_of
from statefence.checks.source.naming import likely_lifecycle, snake
from statefence.checks.source.program import Outside, Program
from statefence.checks.source.scopes import Scope, last_name
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.findings import Finding
from statefence.suite.load import Suite

_CALL_THEIR_ARGUMENT = ("partial", "map", "starmap", "class_row", "__new__")


def check_callers(program: Program, suite: Suite) -> Iterator[Finding]:
    for index, restriction in enumerate(suite.settings.source.restrict):
        key = ("source", "restrict", index)
        target = _target(restriction.target, program, suite.place(*key, "target"))
        allowed = [
            path for name in restriction.callers for path in _caller(name, program, suite.place(*key, "callers"))
        ]
        if restriction.lifecycle is not None and restriction.lifecycle not in suite.specs:
            raise SuiteError(suite.place(*key, "lifecycle"), unknown("lifecycle", restriction.lifecycle, suite.specs))
        lifecycle = restriction.lifecycle or likely_lifecycle(target.scope.owner or target.scope, suite)
        callers = f"Only {', '.join(restriction.callers)} may." if restriction.callers else "Nothing may."
        for scope in program.scopes:
            if not any(_dotted(scope).startswith(path) for path in allowed):
                for line, doubt in sorted(dict(target.uses(scope)).items()):
                    yield Finding(
                        rule="source/caller",
                        lifecycle=lifecycle,
                        field=scope.path,
                        message=f"{scope.path} calls {restriction.target}. {callers}{doubt}",
                        mend=f'Go through an allowed caller, or add "{scope.path}" to the callers.',
                        place=Place(scope.file.label, line),
                    )


def _dotted(scope: Scope) -> str:
    return f"{scope.path.replace(':', '.')}."


def _caller(name: str, program: Program, place: Place) -> list[str]:
    """The start of the dotted name of all that lies within the caller."""
    if any(module.file.module.startswith(f"{name}.") for module in program.modules):
        return [f"{name}."]
    return [_dotted(scope) for scope in program.named(name, "caller", place)]


def _target(name: str, program: Program, place: Place) -> "_Target":
    path = name.removesuffix(".__init__").removesuffix(".__new__")
    scope = program.named(path, "class, method or function", place)[-1]
    if scope.parent is None:
        raise SuiteError(place, f"'{name}' is a module. Name something in it, as '{name}:Class'.")
    holder = program.named(path.rpartition(".")[0], "class", place)[-1] if scope.owner else None
    return _Target(scope, holder, program)


@dataclass(frozen=True)
class _Target:
    scope: Scope
    cls: Scope | None
    """The class through which a method was named, which may have inherited it."""
    program: Program

    def uses(self, scope: Scope) -> Iterator[tuple[int, str]]:
        """The line of each use in `scope`, with what to tell the reader if it is not certain."""
        for node in scope.nodes:
            if self.scope.is_class:
                if isinstance(node, ast.Call) and any(self._is_class(callee, scope) for callee in _callees(node)):
                    yield node.lineno, ""
            elif self.cls:
                yield from self._method_uses(node, scope, self.cls)
            elif _is_read(node) and self.scope in self.program.resolve(node, scope) and scope is not self.scope:
                yield getattr(node, "lineno", 1), ""

    def _is_class(self, node: ast.expr, scope: Scope) -> bool:
        """The class or a subclass: by name, as `cls`, or as the class of an instance."""
        program = self.program
        found: list[object] = [*program.resolve(node, scope)]
        if isinstance(node, ast.Call) and last_name(node) == "type" and len(node.args) == 1:
            found += types_of(node.args[0], scope, program)
        elif isinstance(node, ast.Attribute) and node.attr == "__class__":
            found += types_of(node.value, scope, program)
        makers = [outer for outer in scope.outward if "classmethod" in outer.decorators and outer.receiver in found]
        found += [maker.owner for maker in makers]
        return any(isinstance(cls, Scope) and cls.is_class and self.scope in program.lineage(cls) for cls in found)

    def _method_uses(self, node: ast.AST, scope: Scope, cls: Scope) -> Iterator[tuple[int, str]]:
        match node:
            case ast.Attribute(receiver, name, ast.Load()) if name == self.scope.name:
                pass
            case ast.Call(ast.Name("getattr"), [receiver, ast.Constant(text), *_]) if text == self.scope.name:
                pass
            case _:
                return
        if scope.name == self.scope.name and scope.owner and cls in self.program.lineage(scope.owner):
            return  # An override that calls the method which it extends has the same callers.
        program = self.program
        named = [symbol for symbol in program.resolve(receiver, scope) if isinstance(symbol, Scope | Outside)]
        kinds = [kind for kind in (*named, *types_of(receiver, scope, program)) if isinstance(kind, Scope | Outside)]
        if any(isinstance(kind, Scope) and self._related(kind, cls) for kind in kinds):
            yield node.lineno, ""
        elif not kinds and snake(last_name(receiver)).rpartition("_")[2] not in self._namesakes:
            yield node.lineno, f" If {ast.unparse(receiver)} is no {cls.name}, an annotation will say so."

    def _related(self, kind: Scope, cls: Scope) -> bool:
        lineage = self.program.lineage
        return kind.is_class and (cls in lineage(kind) or kind in lineage(cls) or is_protocol(kind))

    @cached_property
    def _namesakes(self) -> set[str]:
        """How a variable is usually named that holds some other class with a method of the same name."""
        owners = [cls for cls in self.program.classes if self.program.member(cls, self.scope.name)]
        words = {cls: snake(cls.name).rpartition("_")[2] for cls in owners}
        return set(words.values()) - {words[cls] for cls in owners if self.cls and self._related(cls, self.cls)}


def _is_read(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)


def _callees(call: ast.Call) -> Iterator[ast.expr]:
    yield call.func
    if last_name(call) in _CALL_THEIR_ARGUMENT:
        yield from call.args[:1]
    yield from (keyword.value for keyword in call.keywords if keyword.arg in ("factory", "default_factory"))
