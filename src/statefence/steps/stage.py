"""Where users' code runs: its threads, its application, and the address that it knows the database by."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from statefence.postgres.catalog import Connection
from statefence.postgres.database import Database
from statefence.postgres.deferred import Deferred
from statefence.steps.action import Action
from statefence.steps.attempt import Attempt
from statefence.steps.copies import Copy, keeps_a_connection
from statefence.steps.drivers.actor import Actor, cancel_tasks
from statefence.steps.drivers.call import CallDriver
from statefence.steps.drivers.http import HttpDriver
from statefence.steps.drivers.outcome import Outcome
from statefence.steps.imports import forget, importing_from
from statefence.steps.locks import end_transactions
from statefence.steps.wire.proxy import Proxy
from statefence.steps.wire.spares import schema_can_tell
from statefence.suite.errors import SuiteError
from statefence.suite.load import Suite

if TYPE_CHECKING:
    from statefence.steps.drivers.fleet import Fleet

ALONE = -1
"""The actor that runs events one at a time. Its `conn` goes straight to the server."""
LISTENING = 0.05
LINGER = 0.25
"""How long code that has answered may take to end a transaction in which it wrote."""


class Stage:
    """Code keeps the address that it is first given, so where races will follow, that is the proxy's from the start."""

    def __init__(self, suite: Suite, database: Database, stack: ExitStack, *, races: bool) -> None:
        self._suite, self._direct = suite, database
        serves = any(event.http for spec in suite.specs.values() for event in spec.events.values())
        # What an application's statements do shows only on the wire.
        self.proxy = Proxy(database) if serves or (races and suite.runs_code) else None
        stack.callback(cancel_tasks)
        if self.proxy:
            stack.callback(self.proxy.close)
        self.database = database.at(*self.proxy.address) if self.proxy else database
        self.url = self.database.url
        self.wounded = False
        """A connection of the code's own has been cut, and the code may still be holding on to it."""
        self.defers = False
        """Whether deferred triggers get a turn before each commit."""
        self.stalls = 0
        """How often an actor has had to wait for another inside its own process."""
        self._actors: dict[int, Actor] = {}
        self._copies: dict[int, Copy] = {}
        self._apart = self._listened = False
        self._connected = False
        """The last event reached the database, so new modules would not mend its error."""
        stack.enter_context(self.database.as_default())
        stack.enter_context(importing_from(suite.root))
        stack.callback(self.dismiss)
        self.fleet: Fleet | None = None
        if serves:
            from statefence.steps.drivers import fleet

            self.fleet = fleet.Fleet(suite, self.database)
            stack.callback(self.fleet.close)

    def open(self) -> None:
        """Starts the application, which may change the database as it comes up."""
        if self.fleet:
            self.fleet.ensure_running()

    def study(self, conn: Connection, deferred: Deferred) -> None:
        """Call once the schema is whole. Sessions are used again unless it, or the suite's own SQL, could tell."""
        self.defers = deferred.own and not deferred.may_write
        events = [event for spec in self._suite.specs.values() for event in spec.events.values()]
        texts = [text for event in events for text in (*event.sql, event.when or "")]
        texts += [spec.expression or "" for spec in self._suite.specs.values()]
        texts += [invariant.query for invariant in self._suite.invariants]
        if self.proxy:
            self.proxy.defers, self.proxy.spares.allowed = self.defers, not schema_can_tell(conn, texts)

    def prepare(self, attempts: Sequence[Attempt]) -> None:
        """Does before an overlap whatever needs the database, since the proxy will stand still during it."""
        self.open()
        self._connected = False
        if not self._listened and self.proxy and any(each.pinned is None for each in list(self.proxy.connections)):
            # What comes now, with no event running, is known for background work before it can be given a turn.
            time.sleep(LISTENING)
            self._listened = True
        connecting = []
        for number, attempt in enumerate(attempts):
            if isinstance(driver := attempt.action.driver, CallDriver):
                if number not in self._actors:
                    self._apart = self._apart or keeps_a_connection(self._suite.root)
                    connecting.append(actor := self._actor(number))
                    actor.start(partial(actor.connect, driver))
                if self._apart:
                    self._copies.setdefault(number, Copy(self._suite.root)).of(driver)
        for actor in connecting:
            actor.outcome(None)

    def start(self, attempt: Attempt, number: int) -> Actor:
        driver, actor = attempt.action.driver, self._actor(number)
        if isinstance(driver, CallDriver):
            driver = self._copies[number].of(driver) if number in self._copies else driver
            actor.start(partial(actor.call, driver, driver.bind(attempt.parameters, self.url)))
        else:
            assert isinstance(driver, HttpDriver) and self.fleet
            actor.start(partial(self.fleet.of(number).send, driver, driver.request(attempt.parameters)))
        return actor

    def perform(self, attempt: Attempt) -> Outcome:
        """Runs a `call` or `http` event with nothing beside it."""
        self.open()
        if proxy := self.proxy:
            proxy.in_event, proxy.statements, proxy.error = True, 0, ""
        try:
            outcome = self.start(attempt, ALONE).outcome(self._suite.settings.timeout) or self.give_up(attempt, ALONE)
            if proxy and isinstance(attempt.action.driver, HttpDriver):
                deadline = time.monotonic() + LINGER
                while any(each.unsettled for each in proxy.connections) and time.monotonic() < deadline:
                    time.sleep(0.0005)
        finally:
            if proxy:
                proxy.in_event = False
        self._connected = bool(proxy and proxy.statements) and not outcome.disconnected
        return self.told(attempt, outcome, proxy.error if proxy else "")

    def told(self, attempt: Attempt, outcome: Outcome, sqlstate: str) -> Outcome:
        """`outcome` as it may be shown. `sqlstate` is that of the event's last statement."""
        if isinstance(driver := attempt.action.driver, HttpDriver):
            outcome = driver.explained(outcome, sqlstate)
        return replace(outcome, detail=self.database.redact(outcome.detail)) if outcome.detail else outcome

    def is_busy(self) -> bool:
        """Whether users' code is computing, or waiting for a processor or a login, as far as the system tells."""
        if self.proxy and not all(connection.ready for connection in self.proxy.connections):
            return True
        ours = str(threading.get_native_id())
        for pid in (os.getpid(), *(self.fleet.pids if self.fleet else ())):
            with suppress(OSError):
                for thread in Path(f"/proc/{pid}/task").iterdir():
                    if thread.name != ours and (thread / "stat").read_bytes().rpartition(b") ")[2][:1] in b"RD":
                        return True
        return False

    def give_up(self, attempt: Attempt, number: int, waits: str = "", backends: list[int] | None = None) -> Outcome:
        """Says where an actor that does not return is waiting, and takes from it what could hold others up."""
        actor = self._actors[number]
        waits = waits or f"It was still waiting after {self._suite.settings.timeout:g} s"
        detail = f"{waits}{actor.whereabouts(self._suite.root)}."
        actor.abandon()
        self.dismiss(number)
        detail += end_transactions(self._direct, backends)
        if self.fleet and isinstance(attempt.action.driver, HttpDriver):
            detail += f"\nThe application's log ends:\n{self.fleet.of(number).tail()}"
            self.fleet.of(number).stop()
        self.wounded = True
        return Outcome("hung", detail=detail)

    def dismiss(self, *numbers: int) -> None:
        """Ends these actors, or all, and with them the connections that code keeps per thread."""
        for number in numbers or list(self._actors):
            self._copies.pop(number, None)
            if actor := self._actors.pop(number, None):
                actor.close()

    def restart(self, actions: Iterable[Action]) -> None:
        """What a supervisor does for code that does not recover from a lost connection."""
        self.dismiss()
        if not self._connected:
            earlier = forget(self._suite.root)
            try:
                _load(actions := list(actions))
            except SuiteError:  # Some code can be imported only once in a process.
                forget(self._suite.root)
                sys.modules.update(earlier)
                _load(actions)
        if self.fleet:
            self.fleet.restart()

    def _actor(self, number: int) -> Actor:
        if number not in self._actors:
            proxy = None if number == ALONE else self.proxy
            self._actors[number] = Actor(proxy.pinned(number), proxy.wake) if proxy else Actor(self._direct)
        return self._actors[number]


def _load(actions: Iterable[Action]) -> None:
    for action in actions:
        if isinstance(action.driver, CallDriver):
            action.driver.load()
