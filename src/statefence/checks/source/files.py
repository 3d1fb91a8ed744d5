"""Finds and parses the Python files that `[source]` names, and works out the name by which each is imported."""

import ast
import glob
import os
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from importlib.machinery import PathFinder
from os.path import relpath
from pathlib import Path

from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.load import Suite

MAX_FILE_BYTES = 5 << 20
_NEVER_SOURCE = ("__pycache__", "node_modules", "site-packages")
_WAY_OUT = "Mend it, or list the file under 'exclude' in [source]."


@dataclass(frozen=True, eq=False)
class SourceFile:
    path: Path
    label: str
    """The path as the suite's owner writes it."""
    base: Path
    """The folder from which it is imported."""
    tree: ast.Module

    @cached_property
    def module(self) -> str:
        return ".".join(self.path.relative_to(self.base).with_suffix("").parts).removesuffix(".__init__")

    @property
    def package(self) -> str:
        return ".".join(self.path.parent.relative_to(self.base).parts)


def read_files(suite: Suite) -> list[SourceFile]:
    paths = {path for index in range(len(suite.settings.source.paths)) for path in _named(suite, index)}
    trees = {path: parse(path, suite.root) for path in sorted(paths)}
    imported = {name.partition(".")[0] for tree in trees.values() for name in _imports(tree)} - sys.stdlib_module_names
    return [
        SourceFile(path, relpath(path, suite.root), _base(path, suite.root, imported), tree)
        for path, tree in trees.items()
    ]


def parse(path: Path, root: Path) -> ast.Module:
    label = relpath(path, root)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SuiteError(Place(label), f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes. {_WAY_OUT}")
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes(), label)
    except OSError as error:
        raise SuiteError(Place(label), f"Cannot read the file: {error.strerror}.") from None
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        problem = f"{python} cannot parse this: {getattr(error, 'msg', error)}. {_WAY_OUT}"
        raise SuiteError(Place(label, getattr(error, "lineno", None)), problem) from None


def _named(suite: Suite, index: int) -> list[Path]:
    name, root = suite.settings.source.paths[index], suite.root
    matches = [name] if (root / name).exists() else glob.glob(name, root_dir=root, recursive=True)  # noqa: PTH207
    starts = [Path(os.path.normpath(root / match)) for match in matches] or _installed(name, root)
    place = suite.place("source", "paths")
    if not starts:
        near = [relpath(path, root) for path in (root / name).parent.glob("[!.]*")]
        raise SuiteError(place, unknown("file, folder or package", name, sorted(near)))
    found = [path for start in starts for path in _python_files(start) if not _excluded(path, suite)]
    if not found:
        raise SuiteError(place, f"'{name}' holds no Python file that is not excluded. Remove it, or correct it.")
    return found


def _installed(name: str, root: Path) -> list[Path]:
    """Where the package or module `name` is, found without importing it."""
    top, *below = name.split(".")
    if not top.isidentifier() or not (spec := PathFinder.find_spec(top, [str(root), str(root / "src"), *sys.path])):
        return []
    stems = [Path(place, *below) for place in spec.submodule_search_locations or [spec.origin or ""]]
    return [path for stem in stems for path in (stem, Path(f"{stem}.py")) if path.exists()]


def _python_files(start: Path) -> Iterator[Path]:
    if start.is_file() and start.suffix == ".py":
        yield start
    for folder, folders, names in os.walk(start):
        folders[:] = [name for name in folders if _may_hold_source(Path(folder, name))]
        yield from (Path(folder, name) for name in names if name.endswith(".py") and name[0] != ".")


def _may_hold_source(folder: Path) -> bool:
    return folder.name[0] != "." and folder.name not in _NEVER_SOURCE and not (folder / "pyvenv.cfg").exists()


def _excluded(path: Path, suite: Suite) -> bool:
    label = Path(relpath(path, suite.root))
    names = [*label.parts, *(part.as_posix() for part in (label, *label.parents[:-1]))]
    patterns = [Path(pattern).as_posix().removeprefix("**/") for pattern in suite.settings.source.exclude]
    return any(fnmatch(name, form) for pattern in patterns for form in (pattern, f"*/{pattern}") for name in names)


def statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Those of one scope, within its branches too. Far quicker than a walk over every node."""
    for node in body:
        yield node
        if not isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            for block in ("body", "handlers", "cases", "orelse", "finalbody"):
                yield from statements(getattr(node, block, ()))


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in statements(tree.body):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def _base(path: Path, root: Path, imported: Collection[str]) -> Path:
    """A folder with no __init__.py may be a package or hold packages. The code's own imports tell which."""
    folders = [folder for folder in path.parents if not (folder / "__init__.py").exists()]
    inside = [folder for folder in reversed(folders) if folder.is_relative_to(root)]
    for folder in inside:
        if Path(path.relative_to(folder).parts[0]).stem in imported:
            return folder
    if not inside or folders[0] != path.parent:
        return folders[0]
    return root / "src" if path.is_relative_to(root / "src") else inside[0]
