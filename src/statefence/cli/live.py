"""What the commands for live databases share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

DAY = 86400

Databases = Annotated[
    list[str] | None,
    typer.Option("--db", metavar="URL", help="A database, which is only read. Repeatable. Default: STATEFENCE_DB."),
]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", min=0.001, max=DAY, help="How long one query may run.")]
LockTimeout = Annotated[
    float, typer.Option(metavar="SECONDS", min=0.001, max=DAY, help="How long one query may wait for a lock.")
]


def tell(line: str) -> None:
    from statefence.report.text import printable

    typer.echo(printable(line), err=True)


@contextmanager
def exiting_with_2() -> Iterator[None]:
    """For a command that has no report to put an error in."""
    from statefence.suite.errors import CannotRun

    try:
        yield
    except CannotRun as error:
        tell(f"error: {error}")
        raise typer.Exit(2) from None
