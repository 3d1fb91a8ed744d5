"""The `learn` command."""

from collections.abc import Collection, Iterator

from statefence.draft import learning
from statefence.engine.check import chosen
from statefence.engine.events import Event
from statefence.engine.run import Phase, Plan, Run
from statefence.engine.setup import Setup
from statefence.postgres.cleanup import cleanup
from statefence.suite.errors import CannotRun
from statefence.suite.findings import Note
from statefence.suite.load import Suite


def learn(suite: Suite, command: str, *, lifecycles: Collection[str] = ()) -> Iterator[Event]:
    def plan() -> Plan:
        specs = [spec for name in chosen("lifecycle", lifecycles, suite.specs) if (spec := suite.specs[name]).table]
        if not specs:
            raise CannotRun("No lifecycle has a table, so there are no rows to watch. Name it in the spec's 'table'.")
        with cleanup() as stack:
            setup = Setup(suite, stack)
            yield Note(setup.server.description)
            yield Phase("learn", learning.learn(suite, specs, setup.copy(), command, stack))

    return Run("learn", suite, lifecycles=lifecycles).events(plan())
