"""Finds the methods and property setters that take a lifecycle value, and the fields that hold one."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from statefence.checks.source.inference import (
    Type,
    admitted,
    arguments,
    field_types,
    is_protocol,
    is_type_variable,
    variable_types,
)
from statefence.checks.source.naming import snake
from statefence.checks.source.program import Outside, Program
from statefence.checks.source.scopes import Scope, Variable, is_attribute_of, last_name

_SETTER = re.compile(r"set(?!tle|tling|ting|_?up($|_)|back)_?(?P<field>.*)")


@dataclass(frozen=True)
class Field:
    cls: Scope
    name: str
    """Without leading underscores, so that a property and the attribute behind it are one field."""

    def __str__(self) -> str:
        return f"{self.cls.qualname}.{self.name}"

    @property
    def path(self) -> str:
        return f"{self.cls.path}.{self.name}"


@dataclass(frozen=True)
class Setter:
    field: Field
    method: Scope
    takes: Scope


@dataclass(frozen=True)
class Setters:
    program: Program
    lifecycles: Mapping[Scope, str]
    """The classes whose instances are lifecycle values."""

    def declared(self) -> Iterator[Setter]:
        """Each setter once: on the first class that is read in which it takes a lifecycle value."""
        checked = {module.file for module in self.program.modules}
        for cls in self.program.classes:
            for setter in self.of(cls):
                bases = [base for base in self.program.lineage(cls)[1:] if base.file in checked]
                inherited = (other for base in bases for other in self.of(base))
                if all((other.method, other.takes) != (setter.method, setter.takes) for other in inherited):
                    yield setter

    def of(self, cls: Scope) -> Iterator[Setter]:
        """Its own and those that it inherits."""
        if cls in self.lifecycles or is_protocol(cls):
            return
        for method, default in self._candidates(cls):
            for parameter in method.parameters:
                if parameter is not method.receiver:
                    stored = [*_stored_in(parameter)]
                    field = Field(cls, default if "setter" in method.decorators else next(iter(stored), default))
                    taken = self._taken(parameter, cls) or (self.held(field) if stored else [])
                    if not taken and not parameter.annotation and len(method.parameters) == 2:
                        taken = self.held(field)
                    yield from (Setter(field, method, enum) for enum in taken[:1])

    def fields(self, cls: Scope) -> set[Field]:
        names = [name for base in self.program.lineage(cls) for name in base.fields]
        names += [method.name for method in self.program.methods(cls) if "property" in method.decorators]
        names += [default for _, default in self._candidates(cls)]
        return {Field(cls, name.lstrip("_")) for name in names}

    def held(self, field: Field) -> list[Scope]:
        """The lifecycles whose values the field holds: by its type, or as in `CharField(choices=Status.choices)`."""
        program, names = self.program, (field.name, f"_{field.name}", f"__{field.name}")
        kinds: list[object] = [
            kind for name in names for kind in self._bound(field_types(field.cls, name, program), field.cls)
        ]
        for variable in (found for base in program.lineage(field.cls) for found in base.assignments):
            if variable.name in names and isinstance(variable.value, ast.Call):
                kinds += [
                    symbol for node in ast.walk(variable.value) for symbol in program.resolve(node, variable.scope)
                ]
        return self._lifecycles(kinds)

    def _candidates(self, cls: Scope) -> Iterator[tuple[Scope, str]]:
        """Each method that looks like a setter, with the field that its name suggests."""
        for method in self.program.methods(cls):
            if "setter" in method.decorators:
                yield method, method.name.lstrip("_")
            elif method.name.startswith("set") and (match := _SETTER.fullmatch(snake(method.name))):
                yield method, match["field"] or "value"
        for base in self.program.lineage(cls):
            for variable in base.assignments:
                if isinstance(call := variable.value, ast.Call) and last_name(call) == "property":
                    named = [*call.args[1:2], *(keyword.value for keyword in call.keywords if keyword.arg == "fset")]
                    found = [symbol for node in named for symbol in self.program.resolve(node, base)]
                    yield from ((method, variable.name) for method in found if isinstance(method, Scope))

    def _taken(self, parameter: Variable, cls: Scope) -> list[Scope]:
        """By its annotation or default, or because the method passes it to `Status(...)` or `isinstance`."""
        method = parameter.scope
        kinds: list[object] = [*admitted(parameter.annotation, method.parent or method, self.program)]
        kinds += self._bound(variable_types(parameter, self.program), cls)
        for call in (node for node in method.nodes if isinstance(node, ast.Call)):
            if call.args and isinstance(call.args[0], ast.Name) and call.args[0].id == parameter.name:
                converter = call.args[-1] if last_name(call) == "isinstance" else call.func
                kinds += self.program.resolve(converter, method)
        return self._lifecycles(kinds)

    def _bound(self, kinds: Iterable[Type], cls: Scope) -> list[Type]:
        """`kinds`, and what the bases of `cls` bind the type variables among them to."""
        found = list(kinds)
        for heir in reversed(self.program.lineage(cls)):
            outer = heir.parent or heir
            for node in (base for base in getattr(heir.node, "bases", ()) if isinstance(base, ast.Subscript)):
                for base in (base for base in self.program.resolve(node, outer) if isinstance(base, Scope)):
                    for variable, argument in zip(self._type_parameters(base), arguments(node), strict=False):
                        found[:0] = admitted(argument, outer, self.program) if variable in found else ()
        return found

    def _type_parameters(self, cls: Scope) -> list[object]:
        if own := getattr(cls.node, "type_params", ()):
            return [Outside(parameter.name) for parameter in own]
        bases = sorted(getattr(cls.node, "bases", ()), key=lambda base: last_name(base) not in ("Generic", "Protocol"))
        names = [node for base in bases if isinstance(base, ast.Subscript) for node in arguments(base)]
        symbols = [symbol for node in names for symbol in self.program.resolve(node, cls.parent or cls)]
        return [symbol for symbol in dict.fromkeys(symbols) if is_type_variable(symbol)]

    def _lifecycles(self, kinds: Iterable[object]) -> list[Scope]:
        return [kind for kind in kinds if isinstance(kind, Scope) and kind in self.lifecycles]


def _stored_in(parameter: Variable) -> Iterator[str]:
    """The fields to which its method assigns the parameter, its `.value`, or its conversion to an enum."""
    receiver = parameter.scope.receiver
    for given in parameter.scope.assignments:
        value = given.value.args[0] if isinstance(given.value, ast.Call) and given.value.args else given.value
        value = value.value if isinstance(value, ast.Attribute) and value.attr in ("value", "name") else value
        is_parameter = isinstance(value, ast.Name) and value.id == parameter.name
        if receiver and is_parameter and is_attribute_of(given.node, receiver.name):
            yield given.name.lstrip("_")
