"""Evaluates enums and their transitions. It runs as a script in a child process, as it runs the user's code.

Reads one JSON request from stdin, and writes one line of JSON for each enum in it.
"""

import importlib
import inspect
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import reduce
from typing import Any

Edge = tuple[Enum, Enum]


class NoTransitions(Exception):
    """The value is something else than states of this enum."""


class Raised(Exception):
    """The contract's own code raised."""


def member(enum: type[Enum], value: Any) -> Enum:
    if isinstance(value, enum):
        return value
    for candidate in enum if not isinstance(value, Enum | bool) else ():
        # In the body of a Django enum a member is still its (value, label) pair.
        if candidate.value == value or value in (candidate.name, (candidate.value, getattr(candidate, "label", None))):
            return candidate
    raise NoTransitions


def members(enum: type[Enum], value: Any) -> list[Enum]:
    if isinstance(value, Mapping):
        try:
            return members(enum, value.keys())
        except NoTransitions:
            return members(enum, value.values())
    if isinstance(value, Enum | str) or not isinstance(value, Iterable):
        return [] if value is None else [member(enum, value)]
    return [member(enum, item) for item in value]


def table_edges(enum: type[Enum], table: Any) -> Iterator[Edge]:
    """From {old: [new]}, {old: {event: new}}, {(old, event): new} or [(old, new)]."""
    table = table.value if isinstance(table, Enum) else table
    rows = list(table.items() if isinstance(table, Mapping) else table if isinstance(table, Iterable) else ())
    if not rows or not all(isinstance(row, tuple | list) and len(row) == 2 for row in rows):
        raise NoTransitions
    if isinstance(table, Mapping) and all(type(new) is str and type(old) is not tuple for old, new in rows):
        raise NoTransitions
    for old, new in rows:
        yield from ((member(enum, old[0] if type(old) is tuple else old), state) for state in members(enum, new))


def call(function: Any, *states: Enum) -> Any:
    """Calls a method with as many of the last `states` as it requires. The first may be bound to it already."""
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(required) > len(states):
        raise NoTransitions
    given = list(zip(required, states[len(states) - len(required) :], strict=True))
    named = {p.name: state for p, state in given if p.kind is p.KEYWORD_ONLY}
    return function(*(state for p, state in given if p.name not in named), **named)


def method_edges(enum: type[Enum], kind: str, name: str, states: list[Enum]) -> list[Edge]:
    edges: list[Edge] = []
    collections = False
    for old in states:
        try:
            value = getattr(old, name)
            if kind == "predicate":
                edges += [(old, new) for new in states if call(value, old, new)]
                continue
            value = call(value, old) if callable(value) else value
        except (NoTransitions, NameError, ImportError):
            raise
        except Exception as error:
            raise Raised(f"{name} raised {error!r} for {old.name}") from None
        whole_table = isinstance(value, Mapping) and not any(isinstance(new, Enum | str) for new in value.values())
        if whole_table and inspect.isroutine(getattr(enum, name, None)) and inspect.ismethod(getattr(enum, name)):
            return list(table_edges(enum, value))
        collections |= isinstance(value, Iterable) and not isinstance(value, Enum | str)
        edges += [(old, new) for new in members(enum, value)]
    if kind == "successors" and not collections:
        raise NoTransitions
    return edges


def describe(job: dict[str, Any], modules: dict[str, dict[str, Any]]) -> dict[str, Any]:
    def find(module: str, qualname: str) -> Any:
        first, *rest = qualname.split(".")
        return reduce(getattr, rest, modules[module][first])

    enum = find(*job["enum"])
    tables = {qualname.rpartition(".")[2] for kind, _, qualname in job["shapes"] if kind == "table"}
    states = [state for state in enum if state.name not in tables]
    answer: dict[str, Any] = {"members": {state.name: _stored(state.value) for state in states}}
    for kind, module, qualname in job["shapes"]:
        name = qualname.rpartition(".")[2]
        try:
            found = table_edges(enum, find(module, qualname)) if kind == "table" else None
            edges = list(found or method_edges(enum, kind, name, states))
        except NoTransitions:
            continue
        except Raised as error:
            return answer | {"edges": [], "through": name, "raised": str(error)}
        return answer | {"edges": [(old.name, new.name) for old, new in edges], "through": name}
    return answer


def _stored(value: Any) -> str:
    value = value[0] if isinstance(value, tuple) and value else value
    return str(value).lower() if isinstance(value, bool) else str(value)


def from_excerpt(job: dict[str, Any]) -> dict[str, Any]:
    name = job["enum"][0]
    namespace = {"__name__": name, "__package__": job["package"], "__file__": job["file"]}
    exec(compile(job["excerpt"], job["file"], "exec", dont_inherit=True), namespace)
    if name in sys.modules:
        raise ImportError("The module is loaded, so there are two copies of the enum.")
    return describe(job, {name: namespace})


def from_import(job: dict[str, Any]) -> dict[str, Any]:
    if os.environ.get("DJANGO_SETTINGS_MODULE"):
        importlib.import_module("django").setup()
    names = [job["enum"][0], *(module for _, module, _ in job["shapes"])]
    return describe(job, {name: vars(importlib.import_module(name)) for name in names})


def answer(job: dict[str, Any]) -> dict[str, Any]:
    failure = ""
    for way in (from_excerpt, from_import) if job["excerpt"] else (from_import,):
        try:
            return way(job)
        except (Exception, SystemExit) as error:
            failure = f"{type(error).__name__}: {error}"
    return {"failure": failure}


def main() -> None:
    request = json.load(sys.stdin)
    sys.path[:0] = request["path"]
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        for job in request["jobs"]:
            print(json.dumps(answer(job)), file=answers, flush=True)
    os._exit(0)  # Threads that the user's modules started would hold up an ordinary exit.


if __name__ == "__main__":
    main()
