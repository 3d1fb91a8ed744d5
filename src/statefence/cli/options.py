"""The options that commands share."""

from contextvars import ContextVar
from pathlib import Path
from typing import Annotated

import typer

DAY = 86400

# A suite that cannot be loaded has no root, yet its mistake must be found from the repository's.
named_suite: ContextVar[Path | None] = ContextVar("suite", default=None)


def _remember_suite(folder: Path | None) -> Path | None:
    named_suite.set(folder)
    return folder


SuiteFolder = Annotated[
    Path | None,
    typer.Option(
        "--suite", metavar="DIR", callback=_remember_suite, help="The suite. Default: the nearest settings file upward."
    ),
]
Postgres = Annotated[
    str | None,
    typer.Option(
        "--postgres", metavar="WHERE", help="Where scratch databases are made: auto, container, local or a URL."
    ),
]
Seed = Annotated[int | None, typer.Option("--seed", metavar="N", help="One seed gives one run. Default: a new one.")]
JsonFile = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Also write the report as JSON.")]
JunitFile = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Also write it as JUnit XML.")]
HtmlFile = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write it as one HTML page.")]
Only = Annotated[list[str] | None, typer.Option("--only", metavar="A,B", help="The phases to run. Default: all.")]
Lifecycles = Annotated[
    list[str] | None, typer.Option("--lifecycle", metavar="A,B", help="The lifecycles to check. Default: all.")
]
Workers = Annotated[
    int | None, typer.Option("--workers", metavar="N", min=1, max=64, help="Processes that explore at once.")
]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Stop at the first finding.")]

Databases = Annotated[
    list[str] | None,
    typer.Option("--db", metavar="URL", help="A database, which is only read. Repeatable. Default: STATEFENCE_DB."),
]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", min=0.001, max=DAY, help="How long one query may run.")]
LockTimeout = Annotated[
    float, typer.Option(metavar="SECONDS", min=0.001, max=DAY, help="How long one query may wait for a lock.")
]

# For commands whose results they do not change, so that a script can pass them along with the other shared options.
IdleSeed = Annotated[int | None, typer.Option("--seed", hidden=True)]
IdlePostgres = Annotated[str | None, typer.Option("--postgres", hidden=True)]


def names(values: list[str] | None) -> list[str]:
    """An option that may be repeated, or hold several names with commas between them."""
    return [name.strip() for value in values or () for name in value.split(",")]
