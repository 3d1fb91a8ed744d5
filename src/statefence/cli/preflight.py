"""`statefence preflight`"""

from typing import Annotated

import typer

from statefence.cli import options, reporting


def preflight(
    db: options.Databases = None,
    release: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The version. A stable one may have no setter waivers.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="REVISION|DIR", help="The previous release: a git revision, or a folder.")
    ] = None,
    suite: options.SuiteFolder = None,
    only: options.Only = None,
    timeout: options.Timeout = 60,
    lock_timeout: options.LockTimeout = 2,
    settle: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, max=options.DAY, help="The wait for rules that hold eventually.")
    ] = 5,
    postgres: options.Postgres = None,
    seed: options.IdleSeed = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """Can this release go out? Its phases are release, upgrade, schema, rows and invariants."""
    from statefence.engine import preflight as engine
    from statefence.postgres.readonly import Limits
    from statefence.suite.load import load_suite

    reporting.report(
        lambda: engine.preflight(
            load_suite(suite, postgres=postgres),
            db or [],
            limits=Limits(timeout, lock_timeout),
            settle=settle,
            only=options.names(only),
            against=against,
            version=release,
        ),
        json=json,
        junit=junit,
        html=html,
    )
