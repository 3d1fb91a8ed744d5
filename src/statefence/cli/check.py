"""`statefence check`"""

from statefence.cli import options, reporting


def check(
    suite: options.SuiteFolder = None,
    only: options.Only = None,
    lifecycle: options.Lifecycles = None,
    postgres: options.Postgres = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    fail_fast: options.FailFast = False,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """The CI gate. Its phases are graph, source, schema, table, walk and race."""
    from statefence.engine import check as engine
    from statefence.suite.load import load_suite

    reporting.report(
        lambda: engine.check(
            load_suite(suite, postgres=postgres),
            only=options.names(only),
            lifecycles=options.names(lifecycle),
            seed=seed,
            workers=workers,
            fail_fast=fail_fast,
        ),
        json=json,
        junit=junit,
        html=html,
    )
