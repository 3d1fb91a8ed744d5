"""`statefence walk`"""

from typing import Annotated

import typer

from statefence.cli import options, reporting


def walk(
    length: Annotated[str, typer.Option("--for", metavar="TIME", help="How long to run, as 90s, 30m or 8h.")] = "10m",
    suite: options.SuiteFolder = None,
    only: options.Only = None,
    lifecycle: options.Lifecycles = None,
    postgres: options.Postgres = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="This run's part in a CI matrix.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    fail_fast: options.FailFast = False,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """The nightly run: phases walk and race, until the time is up."""
    from statefence.engine.night import night
    from statefence.suite.load import load_suite

    reporting.report(
        lambda: night(
            load_suite(suite, postgres=postgres),
            length,
            only=options.names(only),
            lifecycles=options.names(lifecycle),
            seed=seed,
            workers=workers,
            shard=shard,
            scheduler=scheduler,
            fail_fast=fail_fast,
        ),
        json=json,
        junit=junit,
        html=html,
    )
