"""Turns what was probed into a lifecycle, keeping what is known apart from what is guessed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from statefence.draft.columns import Candidate
from statefence.draft.probing import Edge, Probed, probe
from statefence.postgres.catalog import Catalog, Connection
from statefence.postgres.status_columns import words_of
from statefence.suite.spec import Guard, Guess

_FIRST = frozenset({"new", "created", "draft", "pending", "queued", "todo", "ready", "open"})
_LAST = frozenset(
    {"done", "finished", "complete", "completed", "succeeded", "success", "successful", "failed", "cancelled"}
    | {"canceled", "aborted", "expired", "closed", "deleted", "rejected", "refunded", "revoked", "archived", "purged"}
)
_UNIQUE = """
select array(select attname::text from unnest(indkey[:indnkeyatts - 1]) with ordinality k (number, position)
             join pg_attribute on (attrelid, attnum) = (indrelid, number) order by position)
from pg_index where indrelid = %s and indisunique and indpred is null and indexprs is null order by indnkeyatts, 1
"""


@dataclass(frozen=True)
class Sketch:
    """States are stored values, as text."""

    found: Candidate
    key: tuple[str, ...]
    names: Mapping[str, str]
    """The name of each state."""
    initial: tuple[str, ...]
    terminal: tuple[str, ...]
    guard: Guard
    implied: Mapping[str, Mapping[str, list[str]]]
    edges: tuple[Edge, ...]
    refused: tuple[Edge, ...]
    """Moves that a trigger refuses, beyond what `guard` promises."""
    guesses: Mapping[Guess, str]
    """What each guess rests on."""


def sketch(conn: Connection, catalog: Catalog, found: Candidate) -> Sketch:
    guesses: dict[Guess, str] = {}
    key = _unique_key(conn, found)
    probed = probe(conn, catalog, found, key)
    if not key:
        key, guesses["key"] = _likely_key(found), "the columns' names"
    if not probed.closed:
        guesses["states"] = "the default, the rows, and what indexes, CHECKs and triggers compare"
    names = _names(found, probed.states)
    edges = _listed_edges(probed)
    initial, basis = _initial(found, probed, names, edges)
    if basis:
        guesses["initial"] = basis
    terminal = _sealed(probed)
    likely = () if edges else tuple(state for state in _called(names, _LAST) if state not in initial)
    if not terminal or not set(likely) <= set(terminal):
        guesses["terminal"] = "the states that a trigger keeps rows in" if terminal else "the states' names"
    guard: Guard = "edges" if edges and "undecided" not in probed.moves.values() else "terminal" if terminal else "none"
    if edges:
        guesses["events"] = "probing the guard"
    refused = tuple(e for e, verdict in probed.moves.items() if verdict == "refused" and e[0] not in terminal)
    return Sketch(
        found, key, names, initial, terminal or likely, guard, probed.implied, edges, () if edges else refused, guesses
    )


def _initial(
    found: Candidate, probed: Probed, names: Mapping[str, str], edges: Sequence[Edge]
) -> tuple[tuple[str, ...], str]:
    """With what it rests on, unless it is known."""
    if probed.starts:
        agrees = found.default in (None, *probed.starts)
        return probed.starts, "" if agrees else "what a trigger lets a probe row start in"
    if found.default is not None and found.default in names:
        return (found.default,), "the column's default"
    sources = {old for old, _ in edges} - {new for _, new in edges}
    if sources:
        return tuple(state for state in names if state in sources), "the guard, which lets no move lead there"
    return _called(names, _FIRST)[:1], "the states' names"


def _exits(probed: Probed, state: str) -> set[str]:
    return {probed.moves.get((state, new), "accepted") for new in probed.states if new != state}


def _sealed(probed: Probed) -> tuple[str, ...]:
    """The states that no row can leave. A trigger that lets no row move at all wants something that probes lack."""
    sealed = tuple(state for state in probed.states if _exits(probed, state) == {"refused"})
    return sealed if "accepted" in probed.moves.values() else ()


def _listed_edges(probed: Probed) -> tuple[Edge, ...]:
    """The moves of a guard that lists what it allows. One that only forbids a few says nothing about the rest."""
    exits = [_exits(probed, state) for state in probed.states]
    choosy = sum({"accepted", "refused"} <= each for each in exits)
    free = exits.count({"accepted"})
    allowed = tuple(edge for edge, verdict in probed.moves.items() if verdict == "accepted")
    refused = list(probed.moves.values()).count("refused")
    return allowed if choosy and free <= 1 and 3 * refused > len(probed.moves) else ()


def _called(names: Mapping[str, str], words: Collection[str]) -> tuple[str, ...]:
    return tuple(state for state, name in names.items() if "_".join(words_of(name)) in words)


def _names(found: Candidate, states: Sequence[str]) -> dict[str, str]:
    plain = {state: f"code_{state}" if found.numeric else state or "(empty)" for state in states}
    looked_up = {state: found.names.get(state, name) for state, name in plain.items()}
    return looked_up if len(set(looked_up.values())) == len(states) else plain


def _unique_key(conn: Connection, found: Candidate) -> tuple[str, ...]:
    table = found.table
    if table.primary_key:
        return table.primary_key
    keys = (tuple(names) for (names,) in conn.execute(_UNIQUE, [table.oid]))
    steady = (key for key in keys if found.column.name not in key and all(table.columns[n].not_null for n in key))
    return next(steady, ())


def _likely_key(found: Candidate) -> tuple[str, ...]:
    others = [column for column in found.table.columns.values() if column is not found.column and not column.generated]
    own = [c for c in others if c.identity or "nextval(" in (c.default or "") or c.name.lower() in ("id", "uuid")]
    referring = [column for column in others if words_of(column.name)[-1:] == ["id"]]
    return tuple(column.name for column in own[:1] or referring or others[:1] or [found.column])
