"""Evaluates enums and their transitions. It runs as a script in a child process, as it runs the user's code.

Reads one JSON request from stdin, and writes one line of JSON for each enum in it.
"""

import asyncio
import importlib
import inspect
import json
import os
import sys
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import reduce
from typing import Any

Edge = tuple[Any, Any]
"""Members, or whatever stands in their place."""


class NoTransitions(Exception):
    """The value is something else than a statement of transitions."""


class Raised(Exception):
    """The contract's own code raised."""


def member(enum: type[Enum], value: Any) -> Any:
    """The member that `value` spells, or else `value`. In an enum's body a member may still be a (value, label)."""
    plain = not isinstance(value, Enum | bool)
    spelt = (state for state in enum if plain and _stored(value) in (_stored(state.value), state.name))
    return next(spelt, value)


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, Enum | str)


def members(enum: type[Enum], value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        values = members(enum, value.values())
        return values if all(isinstance(state, enum) for state in values) else members(enum, value.keys())
    return [member(enum, item) for item in (value if is_collection(value) else [value]) if item is not None]


def table_edges(enum: type[Enum], table: Any) -> list[Edge]:
    """From {old: [new]}, {old: {event: new}}, {(old, event): new} or [(old, new)]. An old state of None is creation."""
    table = table.value if isinstance(table, Enum) else table
    rows = list(table.items() if isinstance(table, Mapping) else table if is_collection(table) else ())
    if not all(isinstance(row, tuple | list) and len(row) == 2 for row in rows):
        raise NoTransitions
    olds = [member(enum, old[0] if type(old) is tuple else old) for old, _ in rows]
    edges = [
        (old, new) for old, row in zip(olds, rows, strict=True) for new in members(enum, row[1]) if old is not None
    ]
    if not any(isinstance(old, enum) and isinstance(new, enum) and old is not new for old, new in edges):
        raise NoTransitions
    return edges


def call(function: Any, *states: Enum) -> Any:
    """Calls a method with as many of the last `states` as it requires. The first may be bound to it already."""
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(required) > len(states):
        raise NoTransitions
    given = list(zip(required, states[len(states) - len(required) :], strict=True))
    named = {p.name: state for p, state in given if p.kind is p.KEYWORD_ONLY}
    value = function(*(state for p, state in given if p.name not in named), **named)
    return asyncio.run(value) if inspect.iscoroutine(value) else value


def method_edges(enum: type[Enum], kind: str, name: str, states: list[Enum]) -> list[Edge]:
    answers: dict[Enum, Any] = {}
    for old in states:
        try:
            value = getattr(old, name)
            if kind == "predicate":
                answers[old] = [new for new in states if call(value, old, new)]
            else:
                answers[old] = call(value, old) if callable(value) else value
        except (NoTransitions, NameError, ImportError):
            raise
        except Exception as error:
            raise Raised(f"raised {error!r} for {old.name}") from None
    if kind == "predicate":
        return [(old, new) for old in states for new in answers[old]]
    if not any(map(is_collection, answers.values())):
        raise NoTransitions
    one_table = isinstance(answers[states[0]], Mapping) and all(got == answers[states[0]] for got in answers.values())
    return table_edges(enum, answers[states[0]] if one_table else answers)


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
            edges = (
                table_edges(enum, find(module, qualname)) if kind == "table" else method_edges(enum, kind, name, states)
            )
        except NoTransitions:
            continue
        except Raised as error:
            return answer | {"edges": [], "through": name, "fault": str(error)}
        if strangers := [state for edge in edges for state in edge if not isinstance(state, enum)]:
            return answer | {"edges": [], "through": name, "fault": f"names {strangers[0]!r}, which is no member"}
        return answer | {"edges": [(old.name, new.name) for old, new in edges], "through": name}
    return answer


def _stored(value: Any) -> str:
    value = value[0] if isinstance(value, tuple) and value else value
    return str(value).lower() if isinstance(value, bool) else str(value)


def from_excerpt(job: dict[str, Any]) -> dict[str, Any]:
    name = job["enum"][0]
    namespace = {"__name__": name, "__package__": job["package"], "__file__": job["file"]}
    exec(compile(job["excerpt"], job["file"], "exec", dont_inherit=True), namespace)
    if getattr(sys.modules.get(name), "__file__", None) == job["file"]:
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
