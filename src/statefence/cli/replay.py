"""`statefence replay`"""

from pathlib import Path
from typing import Annotated

import typer

from statefence.cli import options, reporting


def replay(
    traces: Annotated[list[Path], typer.Argument(metavar="TRACE...", help="Files that a run saved.")],
    suite: options.SuiteFolder = None,
    postgres: options.Postgres = None,
    seed: options.IdleSeed = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """Runs saved failures again."""
    from statefence.engine import traces as engine
    from statefence.suite.load import load_suite

    reporting.report(
        lambda: engine.replay(load_suite(suite or engine.suite_of(traces[0]), postgres=postgres), traces),
        json=json,
        junit=junit,
        html=html,
    )
