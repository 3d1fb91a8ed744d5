"""`statefence mutate`"""

from typing import Annotated

import typer

from statefence.cli import options, reporting


def mutate(
    suite: options.SuiteFolder = None,
    only: options.Only = None,
    lifecycle: Annotated[
        list[str] | None, typer.Option("--lifecycle", metavar="A,B", help="Only the mutants of these lifecycles.")
    ] = None,
    mutant: Annotated[
        list[str] | None,
        typer.Option("--mutant", metavar="NAME", help="Only this mutant; * stands for any text. May be repeated."),
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the mutants, and try none.")] = False,
    postgres: options.Postgres = None,
    seed: options.Seed = None,
    fail_fast: options.FailFast = False,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """Weakens the system one piece at a time, and lists what the gate fails to notice."""
    from statefence.engine import mutate as engine
    from statefence.suite.load import load_suite

    reporting.report(
        lambda: engine.mutate(
            load_suite(suite, postgres=postgres),
            only=options.names(only),
            lifecycles=options.names(lifecycle),
            names=mutant or (),
            seed=seed,
            fail_fast=fail_fast,
            listing=listing,
        ),
        json=json,
        junit=junit,
        html=html,
    )
