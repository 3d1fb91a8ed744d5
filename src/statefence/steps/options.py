"""The ways in which an event can be sent, given the rows and handles that exist."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import Any

from statefence.steps.action import Action
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.step import Fresh, Send
from statefence.steps.world import Handle, Row, World

MAX_COMBINATIONS = 24
"""Past this many, each value of each argument is still tried, though not with every other."""
ROWS_PER_ARGUMENT = 4


def handles_for(action: Action, row: Row | None, world: World) -> list[Handle]:
    """The kept handles, current or not, that `action` can hold while it names `row`."""
    assert action.holds is not None
    owner, name = action.holds
    if row is not None and owner is row.lifecycle:
        return [handle for handle in row.handles if handle.ref.kind == name]
    kept = [handle for handle in world.handles.get(name, ()) if handle.row.lifecycle is owner]
    if row is None or (related := _related(row, owner, world)) is None:
        return kept
    own = [handle for handle in kept if handle.row in related]
    # Where `when` speaks of the handle, it also says what to expect of one that belongs elsewhere.
    return [*(handle for handle in kept if handle not in own), *own] if action.when_reads_handle else own


def rows_for(action: Action, name: str, handle: Handle | None, world: World) -> Sequence[Row]:
    """The rows that a row argument can take. The first one of a held handle's lifecycle is that handle's row."""
    lifecycle = action.row_args[name]
    is_first = name == next(arg for arg, other in action.row_args.items() if other is lifecycle)
    if handle is not None and is_first and handle.row.lifecycle is lifecycle is not action.lifecycle:
        return [handle.row]
    return [row for row in world.in_play[lifecycle] if row.exists]


def variants(
    action: Action, row: Row | None, handle: Handle | None, world: World, about: Row | None = None
) -> Iterator[Send]:
    """`action` with each choice of arguments. With `about`, the first that can take that row does."""
    domains: list[Sequence[Any]] = []
    for number, name in enumerate(action.event.args, 1):
        if name in action.row_args:
            rows = sorted(rows_for(action, name, handle, world), key=lambda row: row.is_open)
            if about and about in rows:
                rows, about = [about], None
            domains.append([row.ref for row in reversed(rows[-ROWS_PER_ARGUMENT:])])
        else:
            domains.append(action.choices.get(name) or [Fresh(action.fresh_args[name], world.fresh + number)])
    for values in _combinations(domains):
        args = tuple(zip(action.event.args, values, strict=True))
        yield Send(action.name, row.ref if row else None, handle.ref if handle else None, args)


def allowed_sends(action: Action, rows: Sequence[Row] | None, world: World, about: Row | None = None) -> Iterator[Send]:
    """The sends, with current handles, that `from` allows on one of `rows`, or else on any row."""
    targets: Sequence[Row | None] = [None]
    if action.kind == "names" and action.lifecycle:
        targets = list(world.in_play[action.lifecycle] if rows is None else rows)
    elif action.kind == "picks" and rows is not None and not any(row.state in action.sources for row in rows):
        return
    for row in targets:
        held = [handle for handle in handles_for(action, row, world) if handle.current] if action.holds else [None]
        for handle in held[-ROWS_PER_ARGUMENT:]:
            for send in variants(action, row, handle, world, about):
                # An earlier one may have been sent meanwhile.
                if (row is None or row.state in action.sources) and (handle is None or handle.current):
                    yield send


def forbidden_sends(actions: Iterable[Action], row: Row, world: World) -> Iterator[Send]:
    """One send of each event that `from` or a superseded handle forbids on `row`."""
    for action in actions:
        if action.kind == "names":
            kept = handles_for(action, row, world) if action.holds else [None]
            stale = [handle for handle in kept if handle and not handle.current]
            for handle in dict.fromkeys(stale[:1] + stale[-1:]) if row.state in action.sources else kept[-1:]:
                yield from islice(variants(action, row, handle, world), 1)


def _combinations(domains: list[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    total = prod(map(len, domains))
    if total <= MAX_COMBINATIONS:
        return product(*domains)
    firsts = [domain[0] for domain in domains]
    singly = ((*firsts[:at], value, *firsts[at + 1 :]) for at, domain in enumerate(domains) for value in domain)
    return iter(dict.fromkeys([*singly, *islice(product(*domains), 0, 10_000, max(1, min(total, 10_000) // 11))]))


def _related(row: Row, owner: Lifecycle, world: World) -> list[Row] | None:
    """The rows of `owner` that `row` belongs to or has; None where no spec and no foreign key ties the two."""
    if row.lifecycle in owner.descendants:
        return list(world.ancestors(row))
    if owner in row.lifecycle.descendants or any(target is row.lifecycle for target, _ in owner.references):
        return [other for other in world.playing(owner) if row in (*world.ancestors(other), *world.referred(other))]
    return [other for other in world.referred(row) if other.lifecycle is owner] or None
