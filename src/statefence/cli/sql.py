"""`statefence sql`"""

from typing import Annotated

import typer

from statefence.cli import options, reporting


def sql(
    suite: options.SuiteFolder = None,
    lifecycle: options.Lifecycles = None,
    not_valid: Annotated[
        bool, typer.Option("--not-valid", help="For large tables: add CHECKs NOT VALID, commit, then VALIDATE.")
    ] = False,
    bare: Annotated[
        bool, typer.Option("--no-transaction", help="Leave out BEGIN and COMMIT, for a tool that adds its own.")
    ] = False,
    postgres: options.Postgres = None,
    seed: options.IdleSeed = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """Prints the migration for what the specs promise and the schema lacks. Its findings are what it cannot mend."""
    from statefence.engine import sql as engine
    from statefence.suite.load import load_suite

    reporting.report(
        lambda: engine.sql(
            load_suite(suite, postgres=postgres),
            lambda text: typer.echo(text.encode(), nl=False),
            lifecycles=options.names(lifecycle),
            not_valid=not_valid,
            transaction=not bare,
        ),
        json=json,
        junit=junit,
        html=html,
        stderr=True,
    )
