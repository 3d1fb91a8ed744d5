"""`statefence tla`"""

from pathlib import Path
from typing import Annotated

import typer

from statefence.cli import options, reporting


def tla(
    models: Annotated[list[str] | None, typer.Argument(metavar="[MODEL]...", help="Default: all in tla/.")] = None,
    suite: options.SuiteFolder = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, help="The limit of one TLC run.")] = 120,
    memory: Annotated[int, typer.Option(metavar="MB", min=16, help="The heap of one TLC run.")] = 1024,
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, max=64, help="TLC runs at once.")] = None,
    traces: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the unfenced models' counterexamples there, as traces.")
    ] = None,
    install: Annotated[bool, typer.Option("--install", help="Only download the official TLC to the cache.")] = False,
    postgres: options.Postgres = None,
    seed: options.IdleSeed = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """Checks the TLA+ models with TLC, and replays those that have a mapping on the real code."""
    if install:
        _install()
        return
    from statefence.engine import tla as engine
    from statefence.suite.load import load_suite

    reporting.report(
        lambda: engine.tla(
            load_suite(suite, postgres=postgres, needs_specs=False),
            models or (),
            seconds=timeout,
            megabytes=memory,
            workers=workers,
            traces=traces,
            seed=seed,
        ),
        json=json,
        junit=junit,
        html=html,
    )


def _install() -> None:
    from statefence.tla.tools import install_jar

    with reporting.exiting_with_2():
        typer.echo(f"TLC is at {install_jar()}")
