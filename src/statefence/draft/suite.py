"""Drafts the specs that a suite lacks, from a scratch database that holds its schema."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from statefence.draft import render
from statefence.draft.columns import Candidate, find_columns
from statefence.draft.findings import HIDDEN_STATES
from statefence.draft.hidden import Sign, hidden_states, hidden_text
from statefence.draft.lookups import copy_edges, copy_states, edge_tables, lookup_of
from statefence.draft.sketch import Sketch, sketch
from statefence.draft.usage import Usage
from statefence.postgres.catalog import Catalog, Connection, Table
from statefence.postgres.definitions import columns_in
from statefence.postgres.status_columns import movable_columns
from statefence.suite import findings
from statefence.suite.errors import CannotRun
from statefence.suite.files import TomlFile
from statefence.suite.findings import Note, Progress
from statefence.suite.load import MAX_SPECS
from statefence.suite.spec import Spec

SHOWN = 20
Told = Note | Progress | findings.Table


@dataclass
class Drafter:
    root: Path
    conn: Connection
    usage: Usage
    files: dict[str, str] = field(default_factory=dict)
    """The new files, by their paths in the suite."""
    state_rows: dict[Table, str] = field(default_factory=dict)
    """SQL for the rows that were copied, and that the saved schema needs."""

    def __post_init__(self) -> None:
        self._catalog = Catalog.read(self.conn)

    def draft(self, *, copies_states: bool) -> Iterator[Told]:
        """`copies_states` is for a schema that was saved without its rows."""
        catalog = self._catalog
        found = self._with_state_rows() if copies_states else list(find_columns(self.conn, catalog, self.usage))
        existing = [path for path in (self.root / "specs").rglob("[!.]*") if path.suffix.lower() == ".toml"]
        described, unreadable = self._described(existing)
        named = _named(
            [each for each in found if (each.table, each.column.name) not in described], existing, unreadable
        )
        if len(existing) + len(named) > MAX_SPECS:
            raise CannotRun(f"A suite has at most {MAX_SPECS} specs. Draft from a part of the schema, with --schema.")
        sketches = {}
        for done, (name, each) in enumerate(named.items()):
            yield Progress(name, done, len(named))
            sketches[name] = sketch(self.conn, catalog, each)
        children = _children(sketches)
        self.files = {f"specs/{n}.toml": render.spec_text(catalog, s, children[n]) for n, s in sketches.items()}
        yield from _summary(sketches)
        if not sketches and not existing:
            self.files["specs/lifecycle.toml"] = render.NO_LIFECYCLE
        if not sketches:
            yield Note(f"No status column was found{' that lacks a spec' if existing else ''}.")
        for drafted in sketches.values():
            implied = (name for kinds in drafted.implied.values() for names in kinds.values() for name in names)
            described |= {(drafted.found.table, name) for name in implied}
        yield from self._point_out(hidden_states(self.conn, catalog, self.usage, described))

    def _with_state_rows(self) -> list[Candidate]:
        """A lookup table's rows are needed to tell whether it lists states. They are saved only if it does."""
        conn, catalog, usage = self.conn, self._catalog, self.usage
        lookups = (lookup_of(catalog, *pair) for pair in movable_columns(conn, catalog))
        by_table = {lookup.table: lookup for lookup in lookups if lookup}
        copied = {table: copy_states(conn, usage, lookup) for table, lookup in by_table.items()}
        found = list(find_columns(conn, catalog, usage))
        for each in found:
            if lookup := lookup_of(catalog, each.table, each.column):
                self.state_rows[lookup.table] = copied[lookup.table]
        moving = {each.table for each in found}
        for each in found:
            for table, source in edge_tables(conn, catalog, each.table, each.column):
                if table not in moving and not self.state_rows.get(table):
                    self.state_rows[table] = copy_edges(conn, catalog, usage, table, source, {*each.listed, *each.met})
        return found

    def _described(self, paths: list[Path]) -> tuple[set[tuple[Table, str]], set[str]]:
        """The columns that the specs in `paths` account for, and the names of the specs that do not tell."""
        columns, unreadable = set(), {path.stem.lower() for path in paths}
        for path in paths:
            with suppress(CannotRun):
                stored = self._catalog.locate(Spec.from_file(path.stem, TomlFile.read(path, self.root)))
                names = [stored.column.name] if stored.column else [*columns_in(stored.state, stored.table)]
                names += [name for each in (*stored.set.values(), *stored.null.values()) for name in each]
                columns |= {(stored.table, name) for name in names}
                unreadable.discard(path.stem.lower())
        return columns, unreadable

    def _point_out(self, signs: list[Sign]) -> Iterator[Told]:
        if not signs:
            return
        if not (self.root / HIDDEN_STATES).exists():
            self.files[HIDDEN_STATES] = hidden_text(self._catalog, signs)
        rows = [
            (str(s.table), f"{s.column} ->> '{s.state}'" if s.kind == "JSON key" else s.column, s.kind) for s in signs
        ]
        yield _table(rows, ("table", "column", "kind"), f"States may also hide here (see {HIDDEN_STATES})")


def _named(found: list[Candidate], existing: list[Path], unreadable: set[str]) -> dict[str, Candidate]:
    """An existing file that bears a lifecycle's name, and cannot be read, is taken to be the user's start on it."""
    per_table = Counter(each.table for each in found)
    namesakes = Counter(table.name for table in per_table)
    taken, named = {path.stem.lower() for path in existing}, {}
    for each in found:
        table = each.table
        parts = [table.schema] * (namesakes[table.name] > 1 and not table.visible) + [table.name]
        parts += [each.column.name] * (per_table[table] > 1)
        if (wanted := "_".join(map(render.plain_name, parts))) not in unreadable:
            named[render.free_name(wanted, taken)] = each
    return named


def _children(sketches: Mapping[str, Sketch]) -> Mapping[str, list[render.Child]]:
    parents = {each.found.table.oid: (name, each.key) for name, each in reversed([*sketches.items()])}
    children: dict[str, list[render.Child]] = defaultdict(list)
    for name, each in sketches.items():
        for key in each.found.table.foreign_keys:
            parent, parent_key = parents.get(key.target, ("", ()))
            via = dict(zip(key.target_columns, key.columns, strict=True))
            if key.target != each.found.table.oid and via.keys() == set(parent_key):
                children[parent].append((name, [via[column] for column in parent_key]))
    return children


def _summary(sketches: Mapping[str, Sketch]) -> Iterator[Told]:
    rows = [
        (name, f"{s.found.table}.{s.found.column.name}", ", ".join(s.names.values()) or "unknown", s.guard)
        for name, s in sketches.items()
    ]
    if rows:
        yield _table(rows, ("lifecycle", "column", "states", "guard"), "Drafted in specs/")


def _table(rows: Sequence[tuple[str, ...]], header: tuple[str, ...], title: str) -> findings.Table:
    more = [(f"and {len(rows) - SHOWN:,} more",)] if len(rows) > SHOWN else []
    return findings.Table((*rows[:SHOWN], *more), header, title)
