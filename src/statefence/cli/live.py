"""The options that the commands for live databases share."""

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
