"""Builds the database that every other one in a run is a copy of."""

from collections.abc import Sequence
from contextlib import suppress

import psycopg

from statefence.postgres.migrate import run_migrate
from statefence.postgres.restore import run_script
from statefence.postgres.scripts import Script, read_scripts
from statefence.postgres.server import Database, Server
from statefence.suite.errors import CannotRun
from statefence.suite.load import Suite


def build_template(server: Server, suite: Suite, scripts: Sequence[Script] | None = None) -> Database:
    """Runs the schema files, then `migrate`. Pass `scripts` where `read_scripts` has read the files already."""
    scripts = read_scripts(suite) if scripts is None else scripts
    if server.shared:
        for script in scripts:
            script.refuse_roles()
    template = server.create_database()
    try:
        for script in scripts:
            run_script(script, template)
        if suite.settings.migrate:
            run_migrate(suite.settings.migrate, suite, template)
    except (CannotRun, psycopg.Error) as error:
        with suppress(CannotRun):
            server.drop(template)
        if isinstance(error, CannotRun):
            raise
        raise CannotRun(f"Cannot use the scratch database: {template.redact(str(error))}") from None
    return template
