"""`statefence init`"""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from statefence.cli import options, reporting


def init(
    db: Annotated[
        str | None, typer.Option("--db", metavar="URL", help="A database, which is only read. Its schema is saved.")
    ] = None,
    schema: Annotated[
        list[str] | None, typer.Option("--schema", metavar="FILE", help="A SQL file, folder or glob. May be repeated.")
    ] = None,
    migrate: Annotated[
        str | None, typer.Option("--migrate", metavar="CMD", help="A command that migrates DATABASE_URL.")
    ] = None,
    example: Annotated[bool, typer.Option("--example", help="Copy the reference suite.")] = False,
    waive: Annotated[bool, typer.Option("--waive", help="Run the gate, and add a waiver for each finding.")] = False,
    owner: Annotated[
        str | None, typer.Option("--owner", metavar="NAME", help="Who answers for the waivers. Default: your login.")
    ] = None,
    suite: Annotated[
        Path | None, typer.Option("--suite", metavar="DIR", help="The folder to write into. Default: the current one.")
    ] = None,
    postgres: options.Postgres = None,
    seed: options.Seed = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """Drafts a suite from a database, schema files or migrations. It overwrites no file."""
    from statefence.engine import init as engine

    sources = engine.Sources(db, schema or (), migrate, example)
    reporting.report(
        lambda: engine.init(suite, sources, postgres=postgres, waive_as=_owner(owner) if waive else None, seed=seed),
        json=json,
        junit=junit,
        html=html,
    )


def _owner(given: str | None) -> str:
    try:
        return getpass.getuser() if given is None else given
    except (KeyError, OSError):  # A container's user may have no name.
        return "unassigned"
