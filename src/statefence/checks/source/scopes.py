"""A module, class or function, and the names that it binds."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from statefence.checks.source.files import SourceFile, statements
from statefence.suite.errors import Place

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.ClassDef | Function


@dataclass(frozen=True)
class Import:
    """The dotted name that an import binds."""

    path: str


@dataclass(frozen=True, eq=False)
class Variable:
    """A parameter, or one assignment to a name or an attribute."""

    scope: "Scope"
    name: str
    node: ast.expr | ast.arg
    annotation: ast.expr | None = None
    value: ast.expr | None = None


@dataclass(frozen=True, eq=False)
class Scope:
    node: ast.Module | Definition
    file: SourceFile
    parent: "Scope | None" = None

    @property
    def name(self) -> str:
        return "" if isinstance(self.node, ast.Module) else self.node.name

    @cached_property
    def qualname(self) -> str:
        return ".".join(scope.name for scope in reversed(self.outward[:-1]))

    @property
    def path(self) -> str:
        """As the settings write it: `package.module:Class.method`."""
        return f"{self.file.module}:{self.qualname}".rstrip(":")

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, Function)

    @cached_property
    def outward(self) -> list["Scope"]:
        """This scope, then each that encloses it."""
        return [self, *(self.parent.outward if self.parent else ())]

    @property
    def owner(self) -> "Scope | None":
        """The class of which this is a method."""
        return self.parent if self.is_function and self.parent and self.parent.is_class else None

    @property
    def decorators(self) -> list[str]:
        return [last_name(decorator) for decorator in getattr(self.node, "decorator_list", ())]

    def place(self) -> Place:
        return Place(self.file.label, getattr(self.node, "lineno", None))

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """What runs in this scope: not the bodies of the classes and functions that it defines."""
        nodes: list[ast.AST] = []
        waiting: list[ast.AST] = [*reversed(self.node.body)]
        while waiting:
            nodes.append(node := waiting.pop())
            if isinstance(node, Definition):
                waiting += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt)]
            elif not isinstance(node, ast.Name | ast.Constant):
                waiting += reversed([*ast.iter_child_nodes(node)])
        return nodes

    @cached_property
    def children(self) -> list["Scope"]:
        return [Scope(node, self.file, self) for node in statements(self.node.body) if isinstance(node, Definition)]

    def walk(self) -> Iterator["Scope"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def parameters(self) -> list[Variable]:
        """Each with its default as its value. `*args` and `**kwargs` have an empty tuple."""
        if not isinstance(self.node, Function):
            return []
        args = self.node.args
        positional = [*args.posonlyargs, *args.args]
        defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
        pairs: list[tuple[ast.arg, ast.expr | None]] = [*zip([*positional, *args.kwonlyargs], defaults, strict=True)]
        pairs += [(arg, ast.Tuple([], ast.Load())) for arg in (args.vararg, args.kwarg) if arg]
        return [Variable(self, arg.arg, arg, arg.annotation, default) for arg, default in pairs]

    @property
    def receiver(self) -> Variable | None:
        """A method's `self` or `cls`."""
        return self.parameters[0] if self.owner and self.parameters and "staticmethod" not in self.decorators else None

    @cached_property
    def assignments(self) -> list[Variable]:
        given: dict[ast.AST, tuple[ast.expr | None, ast.expr | None]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Assign):
                given |= dict.fromkeys(node.targets, (None, node.value))
            elif isinstance(node, ast.AnnAssign | ast.NamedExpr):
                given[node.target] = getattr(node, "annotation", None), node.value
            elif isinstance(node, ast.withitem) and node.optional_vars:
                given[node.optional_vars] = None, node.context_expr
            elif type(node).__name__ == "TypeAlias":  # The `type` statement, which Python 3.11 lacks.
                given[vars(node)["name"]] = None, vars(node)["value"]
        return [
            Variable(self, last_name(node), node, *given.get(node, (None, None)))
            for node in self.nodes
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
        ]

    @cached_property
    def bindings(self) -> dict[str, list["Scope | Variable | Import"]]:
        """Every binding of each name, whichever branch makes it. `*` lists the modules imported whole."""
        bindings: dict[str, list[Scope | Variable | Import]] = defaultdict(list)
        own: list[Scope | Variable] = [*self.parameters, *self.assignments, *self.children]
        for named in own:
            if not isinstance(named.node, ast.Attribute):
                bindings[named.name].append(named)
        for node in statements(self.node.body):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    bindings[alias.asname or top].append(Import(alias.name if alias.asname else top))
            elif isinstance(node, ast.ImportFrom):
                package = self.file.package.rsplit(".", node.level - 1)[0] if node.level else ""
                for alias in node.names:
                    path = ".".join(filter(None, (package, node.module, alias.name.strip("*"))))
                    bindings[alias.asname or alias.name].append(Import(path))
        return dict(bindings)

    @cached_property
    def fields(self) -> dict[str, list[Variable]]:
        """What a class declares in its body, and what its methods assign to `self`."""
        fields: dict[str, list[Variable]] = defaultdict(list)
        for variable in self.assignments:
            fields[variable.name].append(variable)
        for method in self.children:
            for variable in method.assignments:
                if method.receiver and is_attribute_of(variable.node, method.receiver.name):
                    fields[variable.name].append(variable)
        return dict(fields)


def last_name(node: ast.AST) -> str:
    """`c`, for each of `c`, `a.b.c`, `a.c()` and `a.c[0]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def is_attribute_of(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == name
