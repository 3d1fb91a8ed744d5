"""A release's schema, built on a scratch server one migration at a time."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import postgast

from statefence.live.inventory import Inventory, read_inventory
from statefence.live.keys import Unique, read_uniques
from statefence.postgres.catalog import Catalog
from statefence.postgres.migrate import run_migrate
from statefence.postgres.restore import run_script
from statefence.postgres.scripts import Script, read_scripts
from statefence.postgres.server import Database, Server
from statefence.suite.load import Suite

MOST_PENDING = 50
"""Files before the last so many are taken to have been applied."""

_TYPES = """
select oid, format_type(oid, -1), array(select enumlabel::text from pg_enum where enumtypid = t.oid)
from pg_type t where oid = any(%s::oid[])
"""


@dataclass(frozen=True)
class Stage:
    """The schema after one more file, or after `migrate`."""

    name: str
    inventory: Inventory
    fills: frozenset[tuple[str, str | None]] = frozenset()
    """The columns that it updates, and with None the tables that it inserts into, by bare name."""


@dataclass(frozen=True)
class Release:
    stages: tuple[Stage, ...]
    catalog: Catalog
    types: Mapping[int, tuple[str, list[str]]]
    """The name of each column's base type, and its labels."""
    uniques: Mapping[tuple[int, str], Unique]

    @property
    def inventory(self) -> Inventory:
        return self.stages[-1].inventory


def build_release(server: Server, suite: Suite) -> Release:
    scripts, database = read_scripts(suite), server.create_database()
    stages = []
    for script in scripts if server.shared else ():
        script.refuse_roles()
    for left, script in zip(range(len(scripts), 0, -1), scripts, strict=True):
        run_script(script, database)
        if left <= MOST_PENDING + 1:
            stages.append(Stage(script.file, _inventory(database), frozenset(_fills(script))))
    if suite.settings.migrate:
        run_migrate(suite.settings.migrate, suite, database)
        stages.append(Stage("the migration", _inventory(database)))
    with database.connect() as conn:
        catalog = Catalog.read(conn)
        oids = {column.base_oid for table in catalog.tables.values() for column in table.columns.values()}
        types = {oid: (name, labels) for oid, name, labels in conn.execute(_TYPES, [list(oids)])}
        uniques = read_uniques(conn, catalog.tables)
    server.drop(database)
    return Release(tuple(stages), catalog, types, uniques)


def _inventory(database: Database) -> Inventory:
    with database.connect() as conn:
        return read_inventory(conn)


def _fills(script: Script) -> Iterator[tuple[str, str | None]]:
    for command in script.statements:
        if re.match(r"(?i)(update|insert|with)\b", command.text):
            with suppress(postgast.PgQueryError):
                tree = postgast.parse(command.text)
                for update in postgast.find_nodes(tree, postgast.pg_query_pb2.UpdateStmt):
                    yield from ((update.relation.relname, each.res_target.name) for each in update.target_list)
                for insert in postgast.find_nodes(tree, postgast.pg_query_pb2.InsertStmt):
                    yield insert.relation.relname, None
