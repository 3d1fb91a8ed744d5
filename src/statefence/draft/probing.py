"""What a table does to probe rows: which states it stores, what they imply, and which moves it refuses."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import permutations

from statefence.draft.columns import Candidate
from statefence.postgres.candidates import candidate_values, fresh_values
from statefence.postgres.catalog import Catalog, Connection
from statefence.postgres.definitions import read_type
from statefence.postgres.probe.contents import accepts_column, accepts_state, accepts_value
from statefence.postgres.probe.moves import accepts_move
from statefence.postgres.probe.shapes import Shapes
from statefence.postgres.probe.subject import Subject
from statefence.postgres.probe.table import open_table
from statefence.postgres.probe.trials import Answer, Firing
from statefence.suite.spec import MAX_STATES

MOST_GUARDED_STATES = 40
"""Above it, the moves are too many to try."""
Edge = tuple[str, str]


@dataclass(frozen=True)
class Probed:
    states: tuple[str, ...]
    closed: bool
    """Whether the table is known to accept no other."""
    starts: tuple[str, ...] = ()
    """The states that an INSERT may have, where a trigger refuses the others."""
    implied: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)
    moves: Mapping[Edge, str] = field(default_factory=dict)
    """The verdict on each move. Empty where no trigger could refuse one."""


def probe(conn: Connection, catalog: Catalog, found: Candidate, key: tuple[str, ...]) -> Probed:
    states = tuple(dict.fromkeys([*found.listed, *found.met]))[:MAX_STATES]
    subject = Subject(table=found.table, column=found.column.name, states=states, key=key)
    nearby = _nearby(conn, catalog, found)
    fresh, tried = fresh_values(conn, found.column, [*states, *nearby])[:2], set(states)
    enum = bool(read_type(conn, found.column.base_oid).labels)
    # A guard may let a row into a state only from one that has just been found.
    while True:
        with open_table(conn, catalog, subject) as parts:
            kept = [s for s in subject.states if _verdict(parts, partial(accepts_state, state=s)) != "refused"]
            strays = {_verdict(parts, partial(accepts_value, value=value)) for value in fresh}
            if "accepted" in strays:
                kept, more = [state for state in kept if state in found.met], []
            else:
                untried = (value for value in nearby if value not in tried)
                more = [v for v in untried if _verdict(parts, partial(accepts_value, value=v)) == "accepted"]
            tried |= set(more)
            if (settled := tuple([*kept, *more][:MAX_STATES])) == subject.states:
                states = tuple(sorted(settled, key=float)) if found.numeric else settled
                closed = enum or (any(part.rows for part in parts) and strays <= {"refused"})
                closed = closed and 0 < len(states) < MAX_STATES
                probed = Probed(states, closed, _starts(parts, states), _implied(parts, states), _moves(parts, states))
                break
        subject = replace(subject, states=settled)
    return replace(probed, moves=_with_controls(conn, catalog, subject, probed.moves))


def _with_controls(conn: Connection, catalog: Catalog, subject: Subject, moves: Mapping[Edge, str]) -> dict[Edge, str]:
    """Asks again about the undecided moves, now that those which were accepted can serve as controls."""
    accepted = frozenset(edge for edge, verdict in moves.items() if verdict == "accepted")
    undecided = [edge for edge, verdict in moves.items() if verdict == "undecided"]
    if not (accepted and undecided):
        return dict(moves)
    with open_table(conn, catalog, replace(subject, edges=accepted)) as parts:
        return {**moves, **{edge: _judged(parts, edge) for edge in undecided}}


def _nearby(conn: Connection, catalog: Catalog, found: Candidate) -> list[str]:
    values = candidate_values(conn, catalog, found.table, found.column)
    codes = [int(value) for value in values] if found.numeric else []
    if codes and max(codes) - min(codes) < MAX_STATES:
        return [str(code) for code in range(min(codes), max(codes) + 1)]
    return values[: 2 * MAX_STATES]


def _verdict(parts: Iterable[Shapes], ask: Callable[[Shapes, Firing], Answer]) -> str:
    """What any part accepts, the table accepts."""
    verdicts = {ask(part, part.trials.enabled).verdict for part in parts}
    return "accepted" if "accepted" in verdicts else "refused" if verdicts == {"refused"} else "undecided"


def _holding(parts: Sequence[Shapes], state: str) -> list[Shapes]:
    return [part for part in parts if state in part.rows]


def _judged(parts: Sequence[Shapes], edge: Edge) -> str:
    old, new = edge
    return _verdict(_holding(parts, old), partial(accepts_move, old=old, new=new))


def _starts(parts: Sequence[Shapes], states: Sequence[str]) -> tuple[str, ...]:
    def inserted(state: str) -> bool:
        return any(part.trials.run(part.insert(state), part.trials.enabled) is None for part in _holding(parts, state))

    starts = tuple(filter(inserted, states))
    return starts if len(starts) < len(states) and all(_holding(parts, state) for state in states) else ()


def _implied(parts: Sequence[Shapes], states: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """Asks about the nullable columns that share a CHECK with the state."""
    implied: dict[str, dict[str, list[str]]] = {state: {} for state in states}
    for part in parts[:1]:
        table, own = part.subject.table, part.subject.column
        beside = {name for check in part.part.leaf.checks if own in check.columns for name in check.columns} - {own}
        for column in (name for name, column in table.columns.items() if name in beside and not column.not_null):
            for kind, null in (("set", True), ("null", False)):
                ask = partial(accepts_column, column=column, null=null)
                asked = {s: _verdict(_holding(parts, s), partial(ask, state=s)) for s in states}
                for state in (state for state, verdict in asked.items() if verdict == "refused"):
                    implied[state].setdefault(kind, []).append(column)
    return {state: kinds for state, kinds in implied.items() if kinds}


def _moves(parts: Sequence[Shapes], states: Sequence[str]) -> dict[Edge, str]:
    watched = any(trigger.enabled and trigger.on_update for part in parts for trigger in part.trials.triggers)
    edges = permutations(states, 2) if watched and len(states) <= MOST_GUARDED_STATES else ()
    return {edge: _judged(parts, edge) for edge in edges}
