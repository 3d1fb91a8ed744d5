"""Works out which rows an event dealt with, and what that means for handles."""

import dataclasses
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

from statefence.postgres.clock import moved
from statefence.steps.attempt import Attempt
from statefence.steps.drivers.parameters import Parameters
from statefence.steps.effect import Move
from statefence.steps.world import Handle, Row, World
from statefence.suite.errors import SuiteError

_SHORTEST_EPOCH = 10**8


def find_own_rows(attempt: Attempt, world: World) -> None:
    """Fills in `own`, `returned` and `superseded`. None of them depends on the order of overlapping events."""
    action, moves, row = attempt.action, attempt.effect.moves, attempt.row
    if row is not None:
        attempt.own = [moves[row]] if row in moves else []
    elif moves and action.kind != "rowless":
        attempt.own = [
            move for move in moves.values() if move.row.lifecycle is action.lifecycle and _is_own(move, attempt)
        ]
    if not (action.grants or action.supersedes):
        return
    if action.grants and _succeeded(attempt):
        attempt.returned = _returned(attempt, world)
        known = {move.row for move in attempt.own}
        attempt.own += [
            moves.get(row) or Move(row, row.state, row.state, row.state, [], changed=False)
            for row in dict(attempt.returned)
            if row not in known and action.kind == "picks"
        ]
    find_superseded(attempt)


def find_superseded(attempt: Attempt) -> None:
    action, row = attempt.action, attempt.row
    own = [move.row for move in attempt.own] if row is None else [row] * (_succeeded(attempt) or bool(attempt.wrote))
    attempt.superseded = [
        handle
        for lifecycle, name in action.supersedes
        for row in (own if lifecycle is action.lifecycle and action.kind != "rowless" else _others(attempt))
        for handle in row.handles
        if row.lifecycle is lifecycle and handle.ref.kind == name and handle.current
    ]


def update_handles(attempt: Attempt, world: World, clocks: Mapping[int, Collection[str]]) -> None:
    for handle in attempt.superseded:
        handle.current = False
    for row, value in attempt.returned:
        name, held = attempt.action.grants or "", attempt.handle
        fields = _fields(value, name).plus(dict(zip(row.lifecycle.key, row.key, strict=True)))
        if held is not None and held.row is row and held.ref.kind == name:
            fields |= {key: value for key, value in held.fields.items() if key not in fields}
        clocked = _clocked(fields, row, clocks.get(row.lifecycle.table.oid, ()))
        attempt.granted.append(world.grant(name, row, fields, clocked))


def age(handle: Handle, distance: timedelta) -> None:
    """Some systems use a time as their fence, so a handle must move when the clock does."""
    if handle.clocked:
        handle.fields = handle.fields.plus({name: moved(handle.fields[name], distance) for name in handle.clocked})


def _is_own(move: Move, attempt: Attempt) -> bool:
    action = attempt.action
    if action.kind == "creates" or move.before is None:
        return action.kind == "creates" and move.before is None
    if move.edges:
        # With its own lifecycle in `moves`, or among its descendants, it may also move rows that it did not pick.
        elsewhere = action.lifecycle in action.moves or (
            action.lifecycle and action.lifecycle in action.lifecycle.descendants
        )
        in_passing = elsewhere and action.lifecycle not in action.closes
        return not in_passing or (move.before in action.sources and move.after in action.targets)
    return move.changed and (not action.targets or move.after in action.targets)


def _succeeded(attempt: Attempt) -> bool:
    """An idempotent repeat only hands back the handle that is already kept."""
    action = attempt.action
    may_be_idle = (action.idempotent and not action.event.shared) or action.event.silent
    return attempt.outcome.status == "ok" and bool(attempt.wrote or not may_be_idle)


def _others(attempt: Attempt) -> list[Row]:
    """The rows on which an event revokes another lifecycle's handle: those that it changed or was told of."""
    rows = [move.row for move in attempt.effect.moves.values() if move.changed]
    return rows + ([attempt.handle.row] if attempt.handle and _succeeded(attempt) else [])


def _returned(attempt: Attempt, world: World) -> list[tuple[Row, Any]]:
    """Unless the grant is shared, a row has one handle at a time: the first that was returned for it."""
    action, values = attempt.action, attempt.outcome.returned
    own = [attempt.row] if attempt.row else [move.row for move in attempt.own]
    found: list[tuple[Row, Any]] = [] if values else [(row, {}) for row in own]
    for value in values:
        row = attempt.row or _row_of(value, attempt, world)
        if row and (row, value) not in found and (action.event.shared or row not in dict(found)):
            found.append((row, value))
    return found


def _row_of(value: Any, attempt: Attempt, world: World) -> Row | None:
    lifecycle, own = attempt.action.lifecycle, attempt.own
    assert lifecycle is not None
    fields = _fields(value, "")
    # A value with no such fields may be the key itself.
    key = lifecycle.key_in(fields, lifecycle.key) or lifecycle.key_in(fields, [""])
    row = world.find(lifecycle, key)
    if len(own) == 1 and row not in attempt.effect.moves and (row is None or len(attempt.outcome.returned) == 1):
        return own[0].row
    if row is None and own and any(field is not None for field in fields.values()):
        problem = f"Cannot tell which row a returned handle is for. Return {', '.join(lifecycle.key)} with it."
        raise SuiteError(attempt.action.place, problem)
    return row


def _fields(value: Any, name: str) -> Parameters:
    """The fields of a row, mapping or object. The value itself goes by the handle's `name`."""
    fields = Parameters()
    if isinstance(value, Mapping):
        fields |= value
    elif hasattr(value, "_asdict"):
        fields |= value._asdict()
    elif dataclasses.is_dataclass(value):
        fields |= {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "__dict__"):
        fields |= {key: item for key, item in vars(value).items() if not key.startswith("_")}
    if not isinstance(value, Mapping):
        fields.source = value
        fields.setdefault(name, value)
    return fields


def _clocked(fields: Parameters, row: Row, columns: Collection[str]) -> tuple[str, ...]:
    if not columns:
        return ()
    times = {_instant(row.values[column]) for column in columns}
    instants = {name: _instant(value) for name, value in fields.items()}
    return tuple(name for name, at in instants.items() if at is not None and (name in columns or at in times))


def _instant(value: Any) -> int | None:
    """A value that could be a time, in a form that can be compared. Clients round fractions of a second."""
    if isinstance(value, str):
        try:
            value = int(value) if value.isdigit() else datetime.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, date):
        at = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        return int(at.replace(tzinfo=at.tzinfo or UTC).timestamp())
    return value if type(value) is int and value > _SHORTEST_EPOCH else None
