"""`statefence alerts`"""

from typing import Annotated

import typer

from statefence.cli import options, reporting


def alerts(
    suite: options.SuiteFolder = None,
    down: Annotated[str, typer.Option(metavar="DURATION", help="How long a check may fail before it alerts.")] = "5m",
    stale: Annotated[str, typer.Option(metavar="DURATION", help="How old a check's last answer may be.")] = "15m",
    postgres: options.IdlePostgres = None,
) -> None:
    """Prints Prometheus alert rules for the metrics."""
    from statefence.engine import alerts as engine
    from statefence.suite.load import load_suite

    with reporting.exiting_with_2():
        typer.echo(engine.alerts(load_suite(suite), down=down, stale=stale).encode(), nl=False)
