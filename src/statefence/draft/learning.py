"""Runs a team's own tests with the change log on, and compares the edges that they take with the specs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from statefence.draft.probing import Edge
from statefence.draft.render import events_text
from statefence.draft.tap import Tap
from statefence.postgres import changelog
from statefence.postgres.catalog import Catalog, Connection
from statefence.postgres.changelog import DRAIN, Change
from statefence.postgres.database import Database
from statefence.postgres.migrate import TAIL_LINES, run_command
from statefence.steps.effect import absorb, transactions
from statefence.steps.lifecycle import Lifecycle
from statefence.steps.world import DELETED, World
from statefence.suite import toml
from statefence.suite.findings import Finding, Result, Table, Undecided
from statefence.suite.load import Suite
from statefence.suite.spec import Spec

OnTable = Mapping[int, Sequence[Lifecycle]]

_WATCHED = f"select tgrelid from pg_trigger where tgname = '{changelog.TRIGGER}'"
_USE_OURS = (
    "The tests must use the database that DATABASE_URL or the PG* variables name, as it is: "
    "they may not make one of their own, or create its tables again."
)


@dataclass
class Seen:
    edges: Counter[Edge] = field(default_factory=Counter)
    starts: Counter[str] = field(default_factory=Counter)


def learn(suite: Suite, specs: Sequence[Spec], database: Database, command: str, stack: ExitStack) -> Iterator[Result]:
    with database.connect() as conn:
        on_table = _start_log(conn, specs)
    tap = Tap(database, stack)
    status, output = run_command(command, Path.cwd(), tap.database)
    with database.connect() as conn:
        watched = {oid for (oid,) in conn.execute(_WATCHED)}
        result = conn.execute(DRAIN[0].text).pgresult if watched else None
        kept = changelog.changes(result) if result else []
    positions = {change.position for change in kept}
    committed = _seen(on_table, kept)
    undone = _seen(on_table, [change for change in tap.changes if change.position not in positions])
    filed = suite.filed_under(None)
    if status:
        tail = "\n".join(database.redact(output).splitlines()[-TAIL_LINES:])
        yield Undecided(filed, f"The tests failed with exit status {status}, so edges may be missing.\n{tail}".strip())
    elif not (committed or undone) or not watched >= on_table.keys():
        yield Undecided(filed, f"Changes to the lifecycles' rows were not seen. {_USE_OURS}")
    for spec in specs if committed or undone else ():
        # Where tests commit their moves, one that was rolled back is a move that the code gave up on.
        own, rest = committed[spec.name], undone[spec.name]
        yield from _compare(spec, *((own, rest) if own.edges or not rest.edges else (rest, Seen())))


def _start_log(conn: Connection, specs: Sequence[Spec]) -> OnTable:
    catalog = Catalog.read(conn)
    marks: dict[int, list[str]] = defaultdict(list)
    on_table: dict[int, list[Lifecycle]] = defaultdict(list)
    for stored in map(catalog.locate, specs):
        on_table[stored.table.oid].append(Lifecycle(conn, stored, marks[stored.table.oid]))
    logged = {oid: table for oid, table in catalog.tables.items() if (table.root or oid) in on_table}
    changelog.install(conn, Catalog(logged), marks)
    return dict(on_table)


def _seen(on_table: OnTable, changes: list[Change]) -> dict[str, Seen]:
    seen: dict[str, Seen] = defaultdict(Seen)
    world = World({lifecycle: () for lifecycles in on_table.values() for lifecycle in lifecycles})
    for transaction in transactions(changes) if changes else ():
        for move in absorb(world, on_table, transaction).moves.values():
            own = seen[move.row.lifecycle.name]
            own.edges.update(edge for edge in move.edges if edge[1] != DELETED)
            own.starts.update([move.start] if move.before is None else [])
        world.reset()
    return seen


def _compare(spec: Spec, seen: Seen, undone: Seen) -> Iterator[Result]:
    def named(state: str) -> str:
        return state if state in spec.states else state.removeprefix("'").removesuffix("'")

    outside = [edge for edge in seen.edges if edge not in spec.edges]
    # The log shows no move that keeps the state.
    untaken = sorted(edge for edge in spec.edges - seen.edges.keys() if edge[0] != edge[1])
    rows = [(f"-> {named(s)}", f"{n:,}", "" if s in spec.initial else "not initial") for s, n in seen.starts.items()]
    rows += [
        (" -> ".join(map(named, edge)), f"{count:,}", "outside the spec" * (edge in outside))
        for edge, count in seen.edges.items()
    ]
    rows += [(" -> ".join(edge), "0", "in the spec, never taken") for edge in untaken]
    rows += [(" -> ".join(map(named, edge)), "0", "rolled back") for edge in undone.edges if edge not in seen.edges]
    if rows:
        yield Table(tuple(rows), ("edge", "times", ""), f"Edges of {spec.name}")
    if outside:
        edges = [(named(old), named(new)) for old, new in outside]
        met = dict.fromkeys([*seen.starts, *(state for edge in outside for state in edge)])
        lacking = [named(state) for state in met if state not in spec.states and state != "NULL"]
        also = f", and {toml.value(lacking)} to 'states'" if lacking else ""
        proposed = events_text([edge for edge in edges if "NULL" in spec.states or "NULL" not in edge], spec.events)
        yield Finding(
            rule="draft/unlisted-edge",
            lifecycle=spec.name,
            message=f"The tests take edges that the spec lacks: {', '.join(map(' -> '.join, edges))}.",
            mend=f"Mend the code, or else add these events{also}. Leave out what only a fixture does.\n\n{proposed}",
            place=spec.place("events"),
        )
