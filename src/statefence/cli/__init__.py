"""The command line. Each command parses its options, runs the engine, and hands the events to reporters."""

import signal
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from statefence.cli import (
    alerts,
    check,
    graph,
    init,
    json_schema,
    learn,
    merge,
    metrics,
    mutate,
    preflight,
    replay,
    sql,
    tla,
    walk,
)

app = typer.Typer(
    help="Finds out whether the status columns in a PostgreSQL database behave as their owners believe.",
    epilog="Exit status: 0 nothing found; 1 findings; 2 could not run, or could not decide.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    init.init,
    learn.learn,
    check.check,
    walk.walk,
    merge.merge,
    replay.replay,
    mutate.mutate,
    tla.tla,
    preflight.preflight,
    metrics.metrics,
    alerts.alerts,
    sql.sql,
    graph.graph,
    json_schema.json_schema,
):
    app.command()(command)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"statefence {version('statefence')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As it is under nohup.
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app()
