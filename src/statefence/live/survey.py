"""Puts rules to one live database. One that cannot be judged is reported as that, and the others go on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter

from statefence.live.counts import Blind, Census, Count, Outcome
from statefence.live.keys import KeyRejects
from statefence.live.queries import count_rows, open_children
from statefence.live.rules import OpenChild, Rule, Written
from statefence.live.scan import Rejects, Scan
from statefence.live.view import View, read_outline
from statefence.postgres.catalog import Stored, Table
from statefence.postgres.readonly import CannotLook, LiveDatabase, Unreachable
from statefence.suite.errors import CannotRun, SuiteError
from statefence.suite.load import Suite

Subject = Rule | str
"""A rule to count, or the name of a lifecycle to take a census of."""
Queried = Written | OpenChild | KeyRejects
"""A rule that takes a query of its own."""

RULES_PER_SCAN = 500
"""A query has at most 1,664 columns, and a rule takes three."""


class Survey:
    """With `samples`, counts come with some of their rows, and there is no census."""

    def __init__(self, database: LiveDatabase, suite: Suite, view: View | None = None, *, samples: bool) -> None:
        self._database, self._suite, self._samples = database, suite, samples
        self._view = view
        self._unreachable: Unreachable | None = None

    def outcomes(self, subjects: Sequence[Subject]) -> Iterator[Outcome]:
        """One for each subject."""
        scans: dict[Table, list[Subject]] = {}
        for subject in subjects:
            if not isinstance(subject, Queried):
                try:
                    table = subject.table if isinstance(subject, Rejects) else self._stored(_lifecycle(subject)).table
                    scans.setdefault(table, []).append(subject)
                except CannotRun as error:
                    yield self._blind(subject, error)
        for table, together in scans.items():
            for start in range(0, len(together), RULES_PER_SCAN):
                yield from self._scan(table, together[start : start + RULES_PER_SCAN])
        for subject in subjects:
            if isinstance(subject, Queried):
                began = perf_counter()
                try:
                    yield self._query(subject)
                except CannotRun as error:
                    yield self._blind(subject, error, perf_counter() - began)

    def _seen(self) -> View:
        if self._unreachable:  # Or each rule would wait for a connection of its own.
            raise self._unreachable
        if self._view is None:
            with self._database.read() as conn:
                self._view = View(read_outline(conn))
        return self._view

    def _stored(self, lifecycle: str) -> Stored:
        """An implied column that is missing stops only its own rule."""
        spec = self._suite.specs[lifecycle]
        return replace(self._seen().catalog.locate(spec.model_copy(update={"implies": {}})), spec=spec)

    def _scan(self, table: Table, subjects: Sequence[Subject]) -> list[Outcome]:
        began, rules = perf_counter(), [each for each in subjects if isinstance(each, Rule)]
        names = dict.fromkeys(_lifecycle(each) for each in subjects if not isinstance(each, Rejects))
        try:
            view, lifecycles = self._seen(), [self._stored(name) for name in names]
            with self._database.read() as conn:
                scan, counted = Scan(conn, view, table, lifecycles), [s for s in subjects if isinstance(s, str)]
                found: Iterator[Count | Census]
                found = scan.with_samples(rules) if self._samples else scan.with_census(rules, counted)
                return list(found)
        except CannotRun as error:
            if len(subjects) > 1 and _is_about_sql(error):
                return [outcome for subject in subjects for outcome in self._scan(table, [subject])]
            return [self._blind(subject, error, perf_counter() - began) for subject in subjects]

    def _query(self, rule: Queried) -> Count:
        view = self._seen()
        if isinstance(rule, KeyRejects):
            return self._count(rule, rule.query)
        if isinstance(rule, OpenChild):
            entry = rule.parent.children[rule.index]
            parent, child = self._stored(rule.lifecycle), self._stored(entry.spec)
            guesses = view.rests_on(parent.state, parent.table)
            guesses += view.rests_on(" ".join([child.state, *entry.via, entry.when or ""]), child.table)
            return replace(self._count(rule, open_children(view, rule, parent, child)), guesses=guesses)
        query = rule.invariant.query
        try:
            return self._count(rule, query)
        except CannotLook as error:
            if not _is_about_sql(error) or not (shadowed := view.shadowed(query)):
                raise
        return replace(self._count(rule, shadowed), guesses=view.rests_on(query))

    def _count(self, rule: Rule, query: str) -> Count:
        with self._database.read() as conn:
            return count_rows(conn, rule, query, samples=self._samples)

    def _blind(self, subject: Subject, error: CannotRun, seconds: float = 0) -> Blind:
        if isinstance(error, Unreachable):
            self._unreachable = error
        return Blind(subject, error.problem if isinstance(error, SuiteError) else str(error), seconds)


def _lifecycle(subject: Subject) -> str:
    return subject if isinstance(subject, str) else subject.lifecycle


def _is_about_sql(error: CannotRun) -> bool:
    """Whether one rule's text can be the cause, where a lock, a timeout or a missing right would stop them all."""
    state = (error.sqlstate or "") if isinstance(error, CannotLook) else ""
    return isinstance(error, SuiteError) or (
        state.startswith(("21", "22", "25", "3F", "42", "P0")) and state != "42501"
    )
