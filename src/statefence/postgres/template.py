"""Builds the database that every other one in a run is a copy of."""

import subprocess

from statefence.postgres.server import Database, Server
from statefence.suite.files import read_text
from statefence.suite.load import Suite


def build_template(server: Server, suite: Suite) -> Database:
    template = server.create_database()
    for pattern in suite.settings.schema_:
        for path in sorted(suite.root.glob(pattern)):
            with template.connect() as conn:
                conn.execute(read_text(path, suite.root).encode())
    if suite.settings.migrate:
        subprocess.run(suite.settings.migrate, shell=True, check=True, cwd=suite.root, env=template.child_environment())
    return template
