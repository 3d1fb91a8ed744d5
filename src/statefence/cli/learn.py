"""`statefence learn`"""

import shlex
from typing import Annotated

import typer

from statefence.cli import options, reporting


def learn(
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND...", help="Your test command: in quotes, or after --.")
    ],
    suite: options.SuiteFolder = None,
    lifecycle: options.Lifecycles = None,
    postgres: options.Postgres = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """Runs your tests on a scratch database, and compares the edges that they take with the specs."""
    from statefence.engine import learn as engine
    from statefence.suite.load import load_suite

    line = command[0] if len(command) == 1 else shlex.join(command)
    reporting.report(
        lambda: engine.learn(load_suite(suite, postgres=postgres), line, lifecycles=options.names(lifecycle)),
        json=json,
        junit=junit,
        html=html,
    )
