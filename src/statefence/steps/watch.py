"""Rules about the data as it stands: implied columns, children and invariants."""

import json
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from psycopg.pq.abc import PGresult

from statefence.postgres import changelog
from statefence.postgres.catalog import Catalog, Connection, quote
from statefence.postgres.channel import Channel, Request, failure
from statefence.steps.action import Action
from statefence.steps.attempt import Attempt
from statefence.steps.drivers.parameters import Bound, Parameters, Signature, bind
from statefence.steps.effect import Effect, Move
from statefence.steps.lifecycle import Link
from statefence.steps.reads import Reads, reads_of
from statefence.steps.system import System
from statefence.steps.world import Row, World
from statefence.suite import sql
from statefence.suite.errors import Place, SuiteError
from statefence.suite.findings import Finding, Table
from statefence.suite.invariants import Invariant

SAMPLE_ROWS = 3
_NO_PARAMETERS = Signature({}, complete=True)


@dataclass(frozen=True, eq=False)
class Watched:
    invariant: Invariant
    request: Request
    reads: Reads


Answers = Mapping[Watched, PGresult]
_NONE: Answers = MappingProxyType({})


class Watch:
    def __init__(self, system: System, conn: Connection, channel: Channel, world: World) -> None:
        self._system, self._channel, self._world = system, channel, world
        self.reported: set[Hashable] = set()
        """What has been found in this walk. A walk goes on past a waived finding, which later steps did not cause."""
        with conn.transaction():
            self.invariants = [_watched(conn, system.catalog, each) for each in system.suite.invariants]
            self._must_close = {link: _must_close(conn, link) for link in system.links if link.spec.when}
            self._reasons = {link: _reason(conn, link) for link in system.links if link.spec.reason}
        self.likely: dict[Action, list[Watched]] = {}
        """The invariants that each event last made due."""
        self._constant = [watched for watched in self.invariants if not watched.invariant.settles]
        self._near: dict[frozenset[int], list[Watched]] = {}

    def after(self, effect: Effect, attempt: Attempt | None, known: Answers = _NONE) -> list[Finding]:
        """What `effect` has broken, among the rules that must hold at every commit. `known` need not be asked again."""
        findings: list[Finding] = []
        for move in effect.moves.values():
            row = move.row
            findings += self._implied(row)
            if not row.is_open:
                findings += self.orphans([row]) if row.lifecycle.children else ()
                findings += self._reason(move, effect, attempt) if row.lifecycle.parents else ()
            elif row.lifecycle.parents:
                findings += self._orphans([(link, row) for link in row.lifecycle.parents if not link.closed_by])
        tables = frozenset([change.table for change in effect.changes])
        if (near := self._near.get(tables)) is None:
            near = self._near[tables] = [watched for watched in self._constant if watched.reads.any_of(tables)]
        due = near and [watched for watched in near if watched.reads.altered_by(effect.changes)]
        if attempt:
            self.likely[attempt.action] = due
        if due:
            findings += self._broken(due, known)
        if not (findings and attempt):
            return findings
        return [replace(finding, event=attempt.action.short) for finding in findings]

    def standing(self, rows: Iterable[Row], settled: str | None = None) -> list[Finding]:
        """What is broken now: among the rules that wait for the event `settled`, or else among the others."""
        rows = list(rows)
        findings = [] if settled else [finding for row in rows for finding in self._implied(row)]
        findings += self.orphans(rows, settled)
        return [*findings, *self._broken([w for w in self.invariants if w.invariant.settles == settled])]

    def orphans(self, parents: Iterable[Row], closed_by: str | None = None) -> Iterator[Finding]:
        return self._orphans(self._children([row for row in parents if not row.is_open], closed_by))

    def deliveries(self, tables: Collection[int]) -> list[str]:
        """The events that some rule about `tables` waits for."""
        events = [w.invariant.settles for w in self.invariants if w.reads.any_of(tables)]
        events += [link.closed_by for link in self._system.links if link.parent.table.oid in tables]
        return [event for event in dict.fromkeys(events) if event]

    def _is_news(self, *what: Hashable) -> bool:
        known = what in self.reported
        self.reported.add(what)
        return not known

    def _implied(self, row: Row) -> Iterator[Finding]:
        lifecycle, state = row.lifecycle, row.state
        for null, implied in ((False, lifecycle.stored.set), (True, lifecycle.stored.null)):
            for column in implied.get(state, ()) if row.exists else ():
                if lifecycle.is_null(row.image, column) != null and self._is_news(row.ref, state, column):
                    yield Finding(
                        rule="walk/implied-column",
                        lifecycle=lifecycle.name,
                        column=column,
                        state=state,
                        place=lifecycle.spec.place("implies", state),
                        message=f"{row} is {state}, but its {column} is {'set' if null else 'NULL'}.",
                        mend=f"{'Clear' if null else 'Set'} {column} in the statement that writes the state.",
                    )

    def _children(self, parents: list[Row], closed_by: str | None) -> list[tuple[Link, Row]]:
        links = {link: None for parent in parents for link in parent.lifecycle.children if link.closed_by == closed_by}
        return [(link, row) for link in links for row in self._world.rows(link.child) if row.is_open]

    def _orphans(self, children: Iterable[tuple[Link, Row]]) -> Iterator[Finding]:
        for link, child in children:
            parent = self._world.parent(child, link)
            if parent is None or parent.state not in link.parent.terminal:
                continue
            if link.spec.when and not self._ask(self._must_close[link], parent, child.key)[0]:
                continue
            if self._is_news(child.ref, link.parent.name, link.index):
                how = f"by {link.closed_by}" if link.closed_by else "in the transaction that ends the parent"
                yield Finding(
                    rule="walk/open-child",
                    lifecycle=link.parent.name,
                    place=link.parent.spec.place("children", link.index),
                    message=f"{parent} is {parent.state}, but its child {child} is still {child.state}.",
                    mend=f"Close the children {how}, and lock the parent while adding one.",
                )

    def _reason(self, move: Move, effect: Effect, attempt: Attempt | None) -> Iterator[Finding]:
        child = move.row
        if not (move.edges and child.exists) or move.start in child.lifecycle.terminal:
            return
        for link in filter(self._reasons.__contains__, child.lifecycle.parents):
            query, column = self._reasons[link]
            parent = self._world.parent(child, link)
            if parent is None or parent.is_open or column not in link.child.stored.set.get(child.state, ()):
                continue
            delivered = attempt is not None and attempt.action.name == link.closed_by
            ended_now = parent in effect.moves and effect.moves[parent].edges
            ended_itself = attempt is not None and attempt.action.lifecycle is link.child and _is_own(child, attempt)
            if not (delivered or (ended_now and not ended_itself)):
                continue
            [reason], carried = self._ask(query, parent), child.values[column]
            if reason is not None and str(reason) != str(carried):
                yield Finding(
                    rule="walk/child-reason",
                    lifecycle=link.parent.name,
                    column=column,
                    place=link.parent.spec.place("children", link.index, "reason"),
                    message=f"{parent} ended for {reason!r}, but closed {child} with the {column} {carried!r}.",
                    mend="Close the children with the parent's reason.",
                )

    def _ask(self, bound: Bound, parent: Row, key: tuple[Any, ...] = ()) -> list[Any]:
        request = bound.request(self._channel, Parameters(), (json.dumps(parent.values), *key))
        return changelog.values(answered(self._channel.exchange([request])[0], bound.place))

    def _broken(self, due: list[Watched], known: Answers = _NONE) -> Iterator[Finding]:
        if asked := [watched for watched in due if watched not in known]:
            known = {**known, **dict(zip(asked, self._channel.exchange([w.request for w in asked]), strict=True))}
        for watched in due:
            invariant = watched.invariant
            result = answered(known[watched], invariant.place)
            if not result.ntuples:
                continue
            if any([self._is_news(invariant.name, result.get_value(row, 0)) for row in range(result.ntuples)]):  # noqa: C419
                sample = changelog.values(result)[:SAMPLE_ROWS]
                cells = tuple(
                    tuple("NULL" if value is None else str(value) for value in row.values()) for row in sample
                )
                after = f" once {invariant.settles} is drained" if invariant.settles else ""
                yield Finding(
                    rule="walk/invariant",
                    lifecycle=invariant.lifecycle,
                    invariant=invariant.name,
                    place=invariant.place,
                    message=f"{invariant.description.rstrip('.')}{after} ({invariant.name}).",
                    mend="Mend the last step, so that the query returns no row.",
                    rows=result.ntuples,
                    evidence=(Table(cells, header=tuple(sample[0])),),
                )


def answered(result: PGresult, place: Place) -> PGresult:
    """`result`, unless the suite's SQL at `place` failed."""
    if error := failure([result]):
        raise SuiteError(place, f"This SQL failed during a walk: {error}. Make it hold for any data.")
    return result


def _is_own(row: Row, attempt: Attempt) -> bool:
    return row is attempt.row or attempt.action.kind == "picks"


def _watched(conn: Connection, catalog: Catalog, invariant: Invariant) -> Watched:
    text = f"select to_json(offender.*) from (\n{invariant.query}\n) offender"
    bound = bind(conn, sql.Statement(text), _NO_PARAMETERS, invariant.place)
    return Watched(invariant, (bound.query, None), reads_of(conn, catalog, invariant.query))


def _on_parent(link: Link, expression: str) -> str:
    """`expression` on a parent that is passed as JSON, since it may have been deleted."""
    table = link.parent.table
    source = f"json_populate_record(null::{table.sql}, $1) {quote(table.name)}"
    return f"select to_json((select {expression} from (select {quote(table.name)}.*) parent)) from {source}"


def _must_close(conn: Connection, link: Link) -> Bound:
    child, when = link.child, sql.expression(link.spec.when or "")
    place = link.parent.spec.place("children", link.index, "when")
    _NO_PARAMETERS.check(when.parameters, place)
    row = f"select from {child.table.sql} {quote(child.table.name)} where {when.text} and {child.key_matches(2)}"
    return bind(conn, sql.Statement(_on_parent(link, f"exists ({row})")), _NO_PARAMETERS, place, 1 + len(child.key))


def _reason(conn: Connection, link: Link) -> tuple[Bound, str]:
    assert link.spec.reason is not None
    place, reason = link.parent.spec.place("children", link.index, "reason"), sql.expression(link.spec.reason.parent)
    _NO_PARAMETERS.check(reason.parameters, place)
    bound = bind(conn, sql.Statement(_on_parent(link, reason.text)), _NO_PARAMETERS, place, 1)
    return bound, link.child.table.column(link.spec.reason.child, place).name
