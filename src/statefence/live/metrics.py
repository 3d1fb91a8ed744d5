"""The latest outcomes on each database, as Prometheus metrics. Labels come from the suite, and never from rows."""

import threading
import time
from collections.abc import Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily

from statefence.live.counts import Blind, Census, Count, Outcome
from statefence.live.rules import Rule, suite_rules
from statefence.live.survey import Subject
from statefence.suite.load import Suite

_HELP = {
    "invariant_violations": "Rows that break the rule. Absent while the rule cannot be checked.",
    "invariant_up": "1 if the last check of the rule gave a count.",
    "invariant_duration_seconds": "How long the last check took. The rules of one table share a query.",
    "invariant_last_success_timestamp_seconds": "When a check last gave a count.",
    "lifecycle_rows": "Rows in each declared state.",
    "lifecycle_oldest_open_age_seconds": "The age of the oldest row that has not ended, or 0.",
    "lifecycle_up": "1 if the rows of the lifecycle were counted at the last attempt.",
}

Sample = tuple[str, dict[str, str], float]


class Board:
    """Threads post outcomes to it, while scrapes read it."""

    def __init__(self, suite: Suite, databases: Sequence[str]) -> None:
        self.subjects: list[Subject] = [*(name for name, s in suite.specs.items() if s.table), *suite_rules(suite)]
        self._labelled = len(databases) > 1
        self._lock = threading.Lock()
        self._latest: dict[tuple[str, Subject], Outcome | None] = {
            (database, subject): None for database in databases for subject in self.subjects
        }
        self._succeeded: dict[tuple[str, Subject], float] = {}

    def post(self, database: str, outcome: Outcome) -> bool:
        """Says whether it is news: a failure that differs from the last outcome."""
        match outcome:
            case Count(rule=subject) | Census(lifecycle=subject) | Blind(subject=subject):
                key = database, subject
        with self._lock:
            before, self._latest[key] = self._latest[key], outcome
            if not isinstance(outcome, Blind):
                self._succeeded[key] = time.time()
                return False
        return not isinstance(before, Blind) or before.problem != outcome.problem

    def collect(self) -> list[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"statefence_{name}", text) for name, text in _HELP.items()}
        with self._lock:
            for (database, subject), outcome in self._latest.items():
                if isinstance(subject, Rule):
                    samples = _of_rule(subject, outcome, self._succeeded.get((database, subject)))
                else:
                    samples = _of_lifecycle(subject, outcome)
                for name, labels, value in samples:
                    where = {"database": database} if self._labelled else {}
                    families[name].add_sample(families[name].name, labels | where, value)
        return [family for family in families.values() if family.samples]


def _of_rule(rule: Rule, outcome: Outcome | None, succeeded: float | None) -> Iterator[Sample]:
    labels = {"invariant": rule.name}
    yield "invariant_up", labels, isinstance(outcome, Count)
    if isinstance(outcome, Count):
        yield "invariant_violations", labels, outcome.rows
    if isinstance(outcome, Count | Blind):
        yield "invariant_duration_seconds", labels, round(outcome.seconds, 6)
    if succeeded is not None:
        yield "invariant_last_success_timestamp_seconds", labels, succeeded


def _of_lifecycle(name: str, outcome: Outcome | None) -> Iterator[Sample]:
    labels = {"lifecycle": name}
    yield "lifecycle_up", labels, isinstance(outcome, Census)
    if isinstance(outcome, Census):
        yield from (("lifecycle_rows", labels | {"state": state}, rows) for state, rows in outcome.rows.items())
        if outcome.oldest is not None:
            yield "lifecycle_oldest_open_age_seconds", labels, outcome.oldest
