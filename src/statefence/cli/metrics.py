"""`statefence metrics`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from statefence.cli import options, reporting


def metrics(
    db: options.Databases = None,
    listen: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Serve the metrics. Default host: 127.0.0.1.")
    ] = None,
    textfile: Annotated[Path | None, typer.Option(metavar="FILE", help="Replace this file, atomically.")] = None,
    interval: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0.05, max=options.DAY, help="With --listen, the pause between rounds."),
    ] = 30,
    suite: options.SuiteFolder = None,
    timeout: options.Timeout = 30,
    lock_timeout: options.LockTimeout = 2,
    postgres: options.IdlePostgres = None,
) -> None:
    """Prints or serves Prometheus metrics of a live database. Exits with 2 if a check gave no answer."""
    from statefence.engine.metrics import Exporter
    from statefence.postgres.readonly import Limits, live_databases
    from statefence.suite.load import load_suite

    if listen is not None and textfile:
        raise typer.BadParameter("Give either --listen or --textfile.")
    with reporting.exiting_with_2():
        exporter = Exporter(load_suite(suite), live_databases(db or [], Limits(timeout, lock_timeout)), reporting.tell)
        if listen is not None:
            with suppress(KeyboardInterrupt):
                exporter.serve(listen, interval)
            return
        exporter.check_once()
        if textfile:
            exporter.write(textfile)
        else:
            typer.echo(exporter.text().encode(), nl=False)
    raise typer.Exit(0 if exporter.complete else 2)
