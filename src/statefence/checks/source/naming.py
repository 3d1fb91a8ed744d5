"""What the name of a class says about its lifecycle."""

import re

from statefence.checks.source.scopes import Scope
from statefence.suite.load import Suite

STATE_WORDS = frozenset({"state", "states", "status", "statuses", "phase", "stage", "lifecycle"})


def snake(name: str) -> str:
    return "_".join(
        re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name))
    ).lower()


def subjects(scope: Scope) -> list[str]:
    """What it may be about, the likeliest first: `review_batch`, for ReviewBatchStatus and for ReviewBatch.Status."""
    names = [snake(scope.qualname), snake(scope.name), *(snake(outer.name) for outer in scope.outward[1:-1])]
    plain = STATE_WORDS | {"enum", "choices"}
    stems = ["_".join(word for word in name.split("_") if word not in plain) for name in names]
    modules = [] if any(stems) and scope.is_class else reversed(scope.file.module.split("."))
    return [name for name in dict.fromkeys([names[0], *stems, *modules]) if name]


def specs_named_after(scope: Scope, suite: Suite) -> list[str]:
    """The specs whose name or table is the likeliest subject that any has."""
    for subject in subjects(scope):
        by_name = [name for name in suite.specs if _alike(name, subject)]
        tables = {name: spec.table.rpartition(".")[2] for name, spec in suite.specs.items() if spec.table}
        if found := by_name or [name for name, table in tables.items() if _alike(table, subject)]:
            return found
    return []


def likely_lifecycle(scope: Scope, suite: Suite) -> str:
    """The name under which to file what concerns `scope`, whether or not a spec has that name."""
    own = subjects(scope)
    return next(
        iter(specs_named_after(scope, suite)), own[min(1, len(own) - 1)] if is_named_like_a_state(scope) else own[0]
    )


def is_named_like_a_state(scope: Scope) -> bool:
    return not STATE_WORDS.isdisjoint(snake(scope.qualname).split("_"))


def _alike(one: str, other: str) -> bool:
    return snake(one).replace("_", "").removesuffix("s") == snake(other).replace("_", "").removesuffix("s")
