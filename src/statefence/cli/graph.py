"""`statefence graph`"""

from typing import Annotated

import typer

from statefence.cli import options, reporting


def graph(
    lifecycles: Annotated[list[str] | None, typer.Argument(metavar="[LIFECYCLE]...", help="Default: all.")] = None,
    suite: options.SuiteFolder = None,
    postgres: options.IdlePostgres = None,
) -> None:
    """Prints lifecycles as a Mermaid state diagram."""
    from statefence.report.mermaid import diagram
    from statefence.suite.errors import CannotRun, unknown
    from statefence.suite.load import load_suite

    with reporting.exiting_with_2():
        specs = load_suite(suite).specs
        for name in lifecycles or ():
            if name not in specs:
                raise CannotRun(unknown("lifecycle", name, specs))
        typer.echo(diagram([specs[name] for name in dict.fromkeys(lifecycles or specs)]).encode(), nl=False)
