import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from statefence.postgres.database import Database
from statefence.postgres.template import build_template
from statefence.suite.load import load_suite


@dataclass(frozen=True)
class Live:
    """A database that stands for production. `url` logs in as a role that has only SELECT."""

    root: Path
    database: Database
    reader: Database

    @property
    def url(self):
        return self.reader.url

    @property
    def args(self):
        return "--suite", self.root, "--db", self.url

    def run(self, text):
        with self.database.connect() as conn:
            conn.execute(text)

    def ask(self, query):
        with self.database.connect() as conn:
            return conn.execute(query).fetchall()


@pytest.fixture(scope="session")
def reader(server):
    name, password = f"reader_{secrets.token_hex(4)}", f"s3cret/{secrets.token_hex(6)}"
    database = server.create_database()
    with database.connect() as conn:
        conn.execute("set password_encryption = md5")
        conn.execute(f"create role {name} login password '{password}' in role pg_read_all_data")
    server.drop(database)
    return name, password


@pytest.fixture
def live(server, reader):
    """Builds a suite's schema, and runs `then` in it."""
    made = []

    def build(root, then=""):
        made.append(build_template(server, load_suite(root)))
        built = Live(root, made[-1], replace(made[-1], user=reader[0], password=reader[1]))
        built.run(then)
        return built

    yield build
    for database in made:
        server.drop(database)


@pytest.fixture
def small(write_suite):
    """A suite from a schema, specs by name, and any other files."""

    def write(schema, files=None, **specs):
        written = {"statefence.toml": 'schema = ["migrations/*.sql"]\n', "migrations/1.sql": schema}
        return write_suite(written | {f"specs/{name}.toml": text for name, text in specs.items()} | (files or {}))

    return write


@pytest.fixture(scope="session")
def series():
    """Reads Prometheus text: series(text)["invariant_up", "name"], with label values in the order of their names."""

    def parse(text):
        return {
            (sample.name.removeprefix("statefence_"), *(v for _, v in sorted(sample.labels.items()))): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    return parse


@pytest.fixture(scope="session")
def counts():
    """A report's findings, as the rows that break each rule."""

    def read(ran, undecided=0):
        assert (len(ran.report["undecided"]), ran.report["error"]) == (undecided, None), ran.out
        return {finding.get("invariant") or finding["rule"]: finding.get("rows") for finding in ran.report["findings"]}

    return read
