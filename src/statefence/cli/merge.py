"""`statefence merge`"""

from pathlib import Path
from typing import Annotated

import typer

from statefence.cli import options, reporting


def merge(
    reports: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="Files that --json wrote.")],
    suite: options.SuiteFolder = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
) -> None:
    """Joins the reports of several shards into one."""
    from statefence.report.merge import merged
    from statefence.suite.load import load_suite

    reporting.report(lambda: merged(load_suite(suite), reports), json=json, junit=junit, html=html)
