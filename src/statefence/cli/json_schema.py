"""`statefence json-schema`"""

import json
from typing import Annotated, Literal

import typer


def json_schema(of: Annotated[Literal["spec", "settings"], typer.Argument(metavar="spec|settings")]) -> None:
    """Prints the JSON Schema of a spec or of the settings, for completion in an editor."""
    from statefence.suite.json_schema import schema_of
    from statefence.suite.settings import Settings
    from statefence.suite.spec import Spec

    typer.echo(json.dumps(schema_of(Spec if of == "spec" else Settings), indent=2))
