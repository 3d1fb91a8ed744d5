"""Asks the database what an event found and what it did, in as few round trips as it can."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from psycopg.pq.abc import PGresult

from statefence.postgres import changelog
from statefence.postgres.catalog import Connection
from statefence.postgres.changelog import DRAIN, KEEP, KEPT, Change
from statefence.postgres.channel import CHECK_NOW, COMMIT, ROLLBACK, Channel, Request, failure
from statefence.postgres.deferred import Deferred
from statefence.steps.action import Action, Condition
from statefence.steps.attempt import Attempt, When
from statefence.steps.drivers.sql import SqlDriver
from statefence.steps.lifecycle import Key
from statefence.steps.watch import Answers, Watch, Watched, answered


class Sight(NamedTuple):
    changes: list[Change]
    invariants: Answers
    """Those that were asked along with the log."""


_NOTHING = Sight([], {})


class Witness:
    """With no other actor about, a transaction sees what its commit will show, once its deferred checks have run.

    So an `sql` event that is likely to apply goes in one batch with our questions, and its end with the next batch.
    """

    def __init__(
        self, conn: Connection, channel: Channel, watch: Watch, actions: Iterable[Action], deferred: Deferred
    ) -> None:
        self._channel, self._watch = channel, watch
        self._before_the_log, self._looks_early = [CHECK_NOW] if deferred.any else [], not deferred.may_write
        # Code may write at any time, on any connection, and only the table shows that.
        alone = all(isinstance(action.driver, SqlDriver) and action.driver.is_plain for action in actions)
        self._log = KEPT if alone and self._looks_early and changelog.can_be_kept(conn) else DRAIN
        if self._log is KEPT:
            channel.run(KEEP)

    def asks_on_the_way(self, action: Action) -> bool:
        """Whether `run` asks the event's `when` itself."""
        plain = isinstance(action.driver, SqlDriver) and action.driver.is_plain
        return plain and action.condition is not None and action.condition.of != "new row"

    def when(self, attempt: Attempt) -> When:
        """Asks the event's `when` now. One about a new row holds for no key until there is one."""
        if (condition := attempt.action.condition) is None:
            return True
        keys = [move.row.key for move in attempt.own] if condition.of == "new row" else [_key(attempt)]
        requests = [condition.bound.request(self._channel, attempt.parameters, key) for key in keys]
        holds = [_read(condition, attempt, result) for result in (self._channel.exchange(requests) if keys else ())]
        return (
            frozenset(key for key, it in zip(keys, holds, strict=True) if it) if condition.of == "new row" else holds[0]
        )

    def look(self, action: Action, *, expecting: bool) -> Sight:
        """After an event that ran elsewhere. With `expecting`, it has probably changed something."""
        likely = self._watch.likely.get(action, ()) if expecting else ()
        return self._sight(self._channel.exchange([DRAIN, *[watched.request for watched in likely]]), likely, DRAIN)

    def run(self, driver: SqlDriver, attempt: Attempt) -> Sight:
        channel, action = self._channel, attempt.action
        early = driver.is_plain and self._looks_early
        eager = early and (attempt.row is None or attempt.allowed(attempt.situation))
        likely = self._watch.likely.get(action, ())
        dialogue = driver.dialogue(channel, attempt.parameters, eager=eager)
        condition = action.condition if self.asks_on_the_way(action) else None
        sight, after = _NOTHING, None
        try:
            batch = next(dialogue)
            while True:
                if batch[-1] is ROLLBACK:
                    channel.end_later(ROLLBACK)
                    results: list[PGresult] = []
                elif batch[-1] is COMMIT:
                    results, sight = self._commit(after, likely) if early else self._commit_first()
                else:
                    head = [condition.bound.request(channel, attempt.parameters, _key(attempt))] if condition else []
                    looks = eager and driver.is_last(batch)
                    tail = self._questions(likely) if looks else []
                    results = channel.exchange(head + batch + tail)
                    if condition:
                        attempt.situation = attempt.situation._replace(when=_read(condition, attempt, results.pop(0)))
                    condition, after = None, results[len(batch) :]
                batch = dialogue.send(results)
        except StopIteration as stop:
            attempt.outcome = stop.value
            return sight

    def _questions(self, likely: Sequence[Watched]) -> list[Request]:
        return [*self._before_the_log, self._log, *[watched.request for watched in likely]]

    def _commit(self, after: list[PGresult] | None, likely: Sequence[Watched]) -> tuple[list[PGresult], Sight]:
        after, checked = after or self._channel.exchange(self._questions(likely)), len(self._before_the_log)
        try:
            refused = checked and failure(after[:1])
            return after[:1], _NOTHING if refused else self._sight(after[checked:], likely, self._log)
        finally:
            self._channel.end_later(ROLLBACK if failure(after) else COMMIT)

    def _commit_first(self) -> tuple[list[PGresult], Sight]:
        committed, log = self._channel.exchange([COMMIT, DRAIN])
        return [committed], _NOTHING if failure([committed]) else self._sight([log], (), DRAIN)

    def _sight(self, results: list[PGresult], likely: Sequence[Watched], log: Request) -> Sight:
        """`results` are of `log`, and of the `likely` invariants."""
        if failure(results):
            if error := failure(results[:1]):
                raise error
            for watched, result in zip(likely, results[1:], strict=True):
                answered(result, watched.invariant.place)
        changes = changelog.kept(results[0], self._channel) if log is KEPT else changelog.changes(results[0])
        return Sight(changes, dict(zip(likely, results[1:], strict=True)))


def _key(attempt: Attempt) -> Key:
    return attempt.row.key if attempt.row else ()


def _read(condition: Condition, attempt: Attempt, result: PGresult) -> When:
    result = answered(result, condition.bound.place)
    if condition.of == "all rows" and attempt.action.lifecycle:
        return frozenset(map(attempt.action.lifecycle.key_from, changelog.values(result)))
    return result.ntuples > 0
