"""The classes that an annotation admits, and those that a value may have, as far as the code says."""

import ast
from collections.abc import Iterator

from statefence.checks.source.program import Outside, Program, Symbol
from statefence.checks.source.scopes import Scope, Variable, last_name

Type = Scope | Outside | Variable
"""A class, or a type variable."""

_ONE_OF = ("Optional", "Union", "Literal")
_WRAPPERS = ("Annotated", "Final", "ClassVar", "Mapped", "InitVar", "Required", "NotRequired", "Awaitable")
_SAYS_NOTHING = ("Any", "object", "None", "Self", "TypeAlias", "Final", "ClassVar")


def arguments(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def is_type_variable(symbol: Symbol) -> bool:
    return isinstance(symbol, Variable) and symbol.value is not None and last_name(symbol.value) == "TypeVar"


def admitted(node: ast.AST | None, scope: Scope, program: Program) -> Iterator[Type]:
    """The classes that the annotation `node` admits. Those of a container's items are not among them."""
    with program.following(("annotation", node)) as first_time:
        parts = _parts(node, scope, program) if first_time and node else []
        found = [] if parts is None else [kind for part in parts for kind in admitted(part, scope, program)]
        if node and parts is None:
            found = [kind for symbol in program.resolve(node, scope) for kind in _admitted_by(symbol, program)]
    return iter(found)


def types_of(node: ast.AST | None, scope: Scope, program: Program) -> list[Type]:
    """The classes of which the value of `node` may be an instance. None at all means that the code does not say."""
    with program.following(("value", node)) as first_time:
        return list(dict.fromkeys(_types_of(node, scope, program))) if first_time else []


def field_types(cls: Scope, name: str, program: Program) -> list[Type]:
    found: list[Type] = []
    for base in program.lineage(cls):
        found += [kind for variable in base.fields.get(name, ()) for kind in variable_types(variable, program)]
        getters = [child for child in base.children if child.name == name and "property" in "".join(child.decorators)]
        found += [kind for getter in getters for kind in _returned(getter, program)]
    return found


def variable_types(variable: Variable, program: Program) -> list[Type]:
    scope = variable.scope
    if variable is scope.receiver and scope.owner:
        return [scope.owner]
    return [*admitted(variable.annotation, scope, program)] or types_of(variable.value, scope, program)


def _parts(node: ast.AST, scope: Scope, program: Program) -> list[ast.expr] | None:
    """The annotations that `node` is made of, or None where it names a class by itself."""
    if isinstance(node, ast.Constant):
        try:
            return [ast.parse(node.value.strip(), mode="eval").body] if isinstance(node.value, str) else []
        except (SyntaxError, ValueError):
            return []
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.Call):
        bounds = [keyword.value for keyword in node.keywords if keyword.arg == "bound"]
        return [*node.args[1:], *bounds] if last_name(node) in ("TypeVar", "NewType", "TypeAliasType") else []
    if isinstance(node, ast.Subscript):
        names = {symbol.name for symbol in program.resolve(node.value, scope) if isinstance(symbol, Outside)}
        if names.intersection(_ONE_OF):
            return [part for part in arguments(node) if "Literal" not in names or not isinstance(part, ast.Constant)]
        if names.intersection(_WRAPPERS):
            return arguments(node)[:1]
    return None


def _admitted_by(symbol: Symbol, program: Program) -> Iterator[Type]:
    if not isinstance(symbol, Variable):
        if symbol.name not in _SAYS_NOTHING:
            yield symbol
    elif is_enum(symbol.scope, program):
        yield symbol.scope
    else:
        if is_type_variable(symbol):
            yield symbol
        yield from admitted(symbol.value, symbol.scope, program)


def _types_of(node: ast.AST | None, scope: Scope, program: Program) -> Iterator[Type]:
    if isinstance(node, ast.Await):
        yield from types_of(node.value, scope, program)
    elif isinstance(node, ast.IfExp | ast.BoolOp):
        for part in node.values if isinstance(node, ast.BoolOp) else (node.body, node.orelse):
            yield from types_of(part, scope, program)
    elif isinstance(node, ast.Call):
        yield from _made_by(node, scope, program)
    elif isinstance(node, ast.Name | ast.Attribute):
        for symbol in program.resolve(node, scope):
            if isinstance(symbol, Variable):
                yield from [symbol.scope] if is_enum(symbol.scope, program) else variable_types(symbol, program)
        if isinstance(node, ast.Attribute):
            for holder in types_of(node.value, scope, program):
                if isinstance(holder, Scope):
                    yield from field_types(holder, node.attr, program)
    elif isinstance(node, ast.List | ast.Dict | ast.Set | ast.JoinedStr | ast.ListComp | ast.DictComp):
        yield Outside(type(node).__name__)


def _made_by(call: ast.Call, scope: Scope, program: Program) -> Iterator[Type]:
    callees = program.resolve(call.func, scope)
    if isinstance(call.func, ast.Attribute):
        holders = [kind for kind in types_of(call.func.value, scope, program) if isinstance(kind, Scope)]
        callees = [*callees, *(found for holder in holders for found in program.member(holder, call.func.attr))]
    for callee in callees:
        if isinstance(callee, Scope):
            yield from [callee] if callee.is_class else _returned(callee, program)
        elif callee == Outside("super"):
            yield from (outer.owner for outer in scope.outward if outer.owner)
        elif callee == Outside("open"):
            yield Outside("file")


def _returned(function: Scope, program: Program) -> Iterator[Type]:
    returns = getattr(function.node, "returns", None)
    if returns and function.owner and last_name(returns) == "Self":
        return iter([function.owner])
    return admitted(returns, function.parent or function, program)


def is_enum(cls: Scope, program: Program) -> bool:
    """Bases from other libraries are known by their names, as `StrEnum` and `TextChoices` are."""
    bases = (base.name for base in program.ancestry(cls) if isinstance(base, Outside)) if cls.is_class else ()
    return any(name.endswith(("Enum", "Choices")) for name in bases)


def is_protocol(cls: Scope) -> bool:
    return any(last_name(base) == "Protocol" for base in getattr(cls.node, "bases", ()))
