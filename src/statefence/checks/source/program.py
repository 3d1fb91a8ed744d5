"""The code that a suite names, and what each name in it refers to."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os.path import relpath

from statefence.checks.source.files import SourceFile, parse, read_files
from statefence.checks.source.scopes import Import, Scope, Variable
from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.load import Suite

MAX_DEPTH = 40


@dataclass(frozen=True)
class Outside:
    """A dotted name whose code is not read, such as `enum.StrEnum`, or a package with no __init__.py."""

    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


Symbol = Scope | Variable | Outside


class Program:
    def __init__(self, suite: Suite) -> None:
        self.root = suite.root
        self.modules = [Scope(file.tree, file) for file in read_files(suite)]
        self.bases = list(dict.fromkeys([*(module.file.base for module in self.modules), suite.root]))
        self._by_name: dict[str, Scope | None] = {module.file.module: module for module in self.modules}
        self._ancestry: dict[Scope, list[Scope | Outside]] = {}
        self._following: set[object] = set()

    @cached_property
    def scopes(self) -> list[Scope]:
        return [scope for module in self.modules for scope in module.walk()]

    @cached_property
    def classes(self) -> list[Scope]:
        return [scope for scope in self.scopes if scope.is_class]

    def module(self, name: str) -> Scope | None:
        """A module that `[source]` names, or one beside those, which is read only to resolve names."""
        if name not in self._by_name:
            stem = name.replace(".", "/")
            places = ((base / file, base) for base in self.bases for file in (f"{stem}/__init__.py", f"{stem}.py"))
            self._by_name[name] = None
            if found := next((place for place in places if place[0].is_file()), None):
                path, base = found
                file = SourceFile(path, relpath(path, self.root), base, parse(path, self.root))
                self._by_name[name] = Scope(file.tree, file)
        return self._by_name[name]

    def named(self, path: str, kind: str, place: Place) -> list[Scope]:
        """What a setting calls `package.module:Class.method`."""
        found = [symbol for symbol in self.imported(path.replace(":", ".")) if isinstance(symbol, Scope)]
        found = found or [scope for scope in self.scopes if scope.path == path]
        if not found:
            raise SuiteError(place, unknown(kind, path, (scope.path for scope in self.scopes)))
        return found

    def imported(self, path: str) -> list[Symbol]:
        top, *below = path.split(".")
        symbols: list[Symbol] = [self.module(top) or Outside(top)]
        for length, name in enumerate(below, 2):
            # In `package.name.Class`, `name` is the module even if the package binds that name to something else.
            module = self.module(".".join([top, *below][:length])) if length <= len(below) else None
            symbols = [module] if module else [found for symbol in symbols for found in self.member(symbol, name)]
        return symbols

    def resolve(self, node: ast.AST, scope: Scope) -> list[Symbol]:
        """All that a name or a dotted name may refer to. A variable comes with whatever it is an alias of."""
        if isinstance(node, ast.Subscript):
            return [found for found in self.resolve(node.value, scope) if not isinstance(found, Variable)]
        if isinstance(node, ast.Attribute):
            with self.following(node) as first_time:
                holders = self.resolve(node.value, scope) if first_time else []
                return list(dict.fromkeys(found for holder in holders for found in self.member(holder, node.attr)))
        if not isinstance(node, ast.Name):
            return []
        for outer in scope.outward:
            if (outer is scope or not outer.is_class) and (found := self._bound(outer, node.id)):
                return found
        return [Outside(node.id)]

    def member(self, holder: Symbol, name: str) -> list[Symbol]:
        if isinstance(holder, Outside):
            return [self.module(f"{holder.path}.{name}") or Outside(f"{holder.path}.{name}")]
        if isinstance(holder, Variable) or holder.is_function:
            return []
        if holder.is_class:
            return next(filter(None, (self._bound(base, name) for base in self.lineage(holder))), [])
        module = self.module(f"{holder.file.module}.{name}")
        return self._bound(holder, name) or ([module] if module else [])

    def ancestry(self, cls: Scope) -> list[Scope | Outside]:
        """The class and all its bases, each before its own bases."""
        if cls not in self._ancestry:
            self._ancestry[cls] = [cls]
            found: list[Scope | Outside] = [cls]
            for node in getattr(cls.node, "bases", ()):
                for base in self.resolve(node, cls.parent or cls):
                    if isinstance(base, Outside):
                        found.append(base)
                    elif isinstance(base, Scope) and base.is_class and base is not cls:
                        found += self.ancestry(base)
            self._ancestry[cls] = [*reversed(dict.fromkeys(reversed(found)))]
        return self._ancestry[cls]

    def lineage(self, cls: Scope) -> list[Scope]:
        """The part of the ancestry whose code is at hand."""
        return [base for base in self.ancestry(cls) if isinstance(base, Scope)]

    def methods(self, cls: Scope) -> list[Scope]:
        """Its own and those that it inherits."""
        found: list[Scope] = []
        hidden: set[str] = set()
        for base in self.lineage(cls):
            found += [child for child in base.children if child.is_function and child.name not in hidden]
            hidden |= base.bindings.keys()
        return found

    @contextmanager
    def following(self, link: object) -> Iterator[bool]:
        """Whether `link` may be followed: aliases and imports can form circles."""
        if link in self._following or len(self._following) > MAX_DEPTH:
            yield False
            return
        self._following.add(link)
        try:
            yield True
        finally:
            self._following.remove(link)

    def _bound(self, scope: Scope, name: str) -> list[Symbol]:
        if name not in scope.bindings and "*" not in scope.bindings:
            return []
        found: list[Symbol] = []
        with self.following((scope, name)) as first_time:
            if not first_time:
                return []
            for binding in scope.bindings.get(name, ()):
                found += self.imported(binding.path) if isinstance(binding, Import) else [binding]
                if isinstance(binding, Variable) and binding.value:
                    found += self.resolve(binding.value, scope)
            for star in () if found else scope.bindings.get("*", ()):
                if isinstance(star, Import) and (module := self.module(star.path)):
                    found += self._bound(module, name)
        return list(dict.fromkeys(found))
