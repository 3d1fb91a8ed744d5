"""Where users' code runs: its threads, its application, and the address that it knows the database by."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from statefence.postgres.database import Database
from statefence.steps.action import Action
from statefence.steps.attempt import Attempt
from statefence.steps.drivers.actor import Actor
from statefence.steps.drivers.call import CallDriver
from statefence.steps.drivers.http import HttpDriver
from statefence.steps.drivers.outcome import Outcome
from statefence.steps.imports import forget, importing_from
from statefence.steps.wire.proxy import Proxy
from statefence.suite.load import Suite

if TYPE_CHECKING:
    from statefence.steps.drivers.app import Application

ALONE = -1
"""The actor that runs events one at a time. Its `conn` goes straight to the server."""


class Stage:
    """Code keeps the address that it is first given, so where races will follow, that is the proxy's from the start."""

    def __init__(self, suite: Suite, database: Database, stack: ExitStack, *, races: bool) -> None:
        self._suite, self._direct = suite, database
        events = [event for spec in suite.specs.values() for event in spec.events.values()]
        self.runs_code = any(event.call or event.http for event in events)
        self.proxy = Proxy(database) if races and self.runs_code else None
        if self.proxy:
            stack.callback(self.proxy.close)
        self.database = database.at(*self.proxy.address) if self.proxy else database
        self.url = self.database.url
        self.wounded = False
        """A connection of the code's own has been cut, and may still be in its pool."""
        self.stalls = 0
        """How often an actor has had to wait for another inside its own process."""
        self._actors: dict[int, Actor] = {}
        stack.enter_context(self.database.as_default())
        stack.enter_context(importing_from(suite.root))
        stack.callback(self.dismiss)
        self._app: Application | None = None
        if any(event.http for event in events):
            from statefence.steps.drivers import app

            self._app = app.Application(suite, self.database)
            stack.callback(self._app.close)

    def open(self) -> None:
        """Starts the application, which may change the database as it comes up."""
        if self._app:
            self._app.ensure_running()

    def start(self, attempt: Attempt, number: int) -> Actor:
        driver = attempt.action.driver
        if (actor := self._actors.get(number)) is None:
            actor = self._actors[number] = self._cast(number)
        if isinstance(driver, CallDriver):
            actor.start(partial(actor.call, driver, driver.bind(attempt.parameters, self.url)))
        else:
            assert isinstance(driver, HttpDriver) and self._app
            self._app.ensure_running()
            actor.start(partial(self._app.send, driver, driver.request(attempt.parameters)))
        return actor

    def perform(self, attempt: Attempt) -> Outcome:
        """Runs a `call` or `http` event with nothing beside it."""
        if self.proxy:
            self.proxy.in_event = True
        try:
            outcome = self.start(attempt, ALONE).outcome(self._suite.settings.timeout) or self.give_up(ALONE)
        finally:
            if self.proxy:
                self.proxy.in_event = False
        return self.redacted(outcome)

    def redacted(self, outcome: Outcome) -> Outcome:
        return replace(outcome, detail=self.database.redact(outcome.detail)) if outcome.detail else outcome

    def give_up(self, number: int, waits: str = "") -> Outcome:
        """Leaves an actor that does not return to itself."""
        actor = self._actors.pop(number)
        actor.close()
        seconds = self._suite.settings.timeout
        return Outcome(
            "hung",
            detail=f"{waits or f'It was still waiting after {seconds:g} s'}{actor.whereabouts(self._suite.root)}.",
        )

    def dismiss(self) -> None:
        """Ends the threads, and with them the connections that code keeps per thread."""
        while self._actors:
            self._actors.popitem()[1].close()

    def restart(self, actions: Iterable[Action]) -> None:
        """What a supervisor does for code that does not recover from a lost connection."""
        self.dismiss()
        forget(self._suite.root)
        for action in actions:
            if isinstance(action.driver, CallDriver):
                action.driver.load()
        if self._app:
            self._app.restart()

    def _cast(self, number: int) -> Actor:
        if number == ALONE or self.proxy is None:
            return Actor(self._direct)
        return Actor(self.proxy.pinned(number), self.proxy.wake)
