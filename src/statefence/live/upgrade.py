"""What changes between two releases' specs, and would break while old and new servers run together."""

from collections.abc import Iterator

from statefence.suite.findings import Finding, Table
from statefence.suite.load import Suite
from statefence.suite.spec import Spec

Edge = tuple[str, str]


def check_upgrade(previous: Suite, suite: Suite) -> Iterator[Finding | Table]:
    harmless: list[tuple[str, str]] = []
    by_place = {_place(spec): spec for spec in previous.specs.values()}
    for spec in (spec for spec in suite.specs.values() if spec.table):
        old = by_place.get(_place(spec)) or previous.specs.get(spec.name)
        if old is None or old.table is None or (_place(old) != _place(spec) and _is_kept(old, suite)):
            harmless.append((spec.name, "The lifecycle is new."))
            continue
        for change in _changes(old, spec):
            if isinstance(change, Finding):
                yield change
            else:
                harmless.append((spec.name, change))
    if harmless:
        yield Table(tuple(harmless), title="Changes that old and new servers can share")


def _changes(old: Spec, new: Spec) -> Iterator[Finding | str]:
    """States are told apart by their stored values, which is all that the other release sees."""
    if _place(old) != _place(new):
        message = f"The state moves from {_where(old)} to {_where(new)}, so each release misses what the other writes."
        yield _finding(new, "state-moved", message, "Write both for one release, and read the new one in the next.")
    recoded = [name for name, value in new.stored.items() if old.stored.get(name, value) != value]
    for name in recoded:
        message = f"{name} was stored as {old.stored[name]} and is now {new.stored[name]}, so each release misreads it."
        yield _finding(new, "state-recoded", message, "Keep the stored value.")
    for name in _only_in(new, old):
        if name in _written(new):
            message = f"New servers write the state {name}, which old servers cannot read."
            yield _finding(new, "state-added", message, "Ship a release that only reads it first.")
        else:
            yield f"The state {name} is added, and nothing writes it yet."
    for name in _only_in(old, new):
        if name in _written(old):
            message = f"Old servers write the state {name}, which new servers cannot read."
            yield _finding(
                new, "state-removed", message, "Ship a release that still reads it, and no longer writes it."
            )
        else:
            yield f"The state {name} is removed, and nothing wrote it."
    yield from _edge_changes(old, new)


def _edge_changes(old: Spec, new: Spec) -> Iterator[Finding | str]:
    for start, end in _edges_only_in(new, old):
        if new.states[start] in _ended(old):
            message = f"New servers take {start} -> {end}, while old servers rely on {start} being terminal."
            yield _finding(new, "edge-added", message, "Ship a release that expects this edge, and then take it.")
        else:
            yield f"The edge {start} -> {end} is added."
    for start, end in _edges_only_in(old, new):
        if old.states[start] in _ended(new) or new.guard == "edges":
            why = "new servers rely on its start being terminal" if new.guard == "none" else "the new guard refuses it"
            message = f"Old servers take {start} -> {end}, while {why}."
            yield _finding(new, "edge-removed", message, "Ship a release that no longer takes it, and then forbid it.")
        else:
            yield f"The edge {start} -> {end} is removed, and no guard refuses it."


def _only_in(one: Spec, other: Spec) -> list[str]:
    values = set(other.stored.values())
    return [name for name, value in one.stored.items() if value not in values and name not in other.stored]


def _edges_only_in(one: Spec, other: Spec) -> list[Edge]:
    """Those between states that both know."""
    known, theirs = set(other.states.values()), {(other.states[a], other.states[b]) for a, b in other.edges}
    stored = {edge: (one.states[edge[0]], one.states[edge[1]]) for edge in one.edges if edge[0] != edge[1]}
    return sorted(edge for edge, values in stored.items() if values not in theirs and known.issuperset(values))


def _written(spec: Spec) -> set[str]:
    """A spec without events says nothing of what is written, so everything may be."""
    created = (state for event in spec.events.values() for state in event.creates)
    return {*spec.initial, *created, *(b for a, b in spec.edges if a != b)} if spec.events else set(spec.states)


def _ended(spec: Spec) -> set[str]:
    return {spec.states[state] for state in spec.terminal}


def _place(spec: Spec) -> tuple[str, str | None]:
    table = (spec.table or "").replace('"', "").lower().removeprefix("public.")
    return table, spec.column and spec.column.strip('"').lower()


def _is_kept(old: Spec, suite: Suite) -> bool:
    return any(_place(spec) == _place(old) for spec in suite.specs.values())


def _where(spec: Spec) -> str:
    return f"{spec.table}.{spec.column}" if spec.column else f"an expression on {spec.table}"


def _finding(spec: Spec, what: str, message: str, mend: str) -> Finding:
    return Finding(rule=f"live/{what}", lifecycle=spec.name, message=message, mend=mend, place=spec.place("states"))
