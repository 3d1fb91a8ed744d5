"""Opens a table for probing, part by part."""

from collections.abc import Iterator
from contextlib import contextmanager

from statefence.postgres.catalog import Catalog, Connection
from statefence.postgres.probe.parts import read_parts
from statefence.postgres.probe.rows import Workshop
from statefence.postgres.probe.sandbox import open_sandbox
from statefence.postgres.probe.shapes import Shapes, varied_columns
from statefence.postgres.probe.subject import Subject


@contextmanager
def open_table(conn: Connection, catalog: Catalog, subject: Subject, timeout: float = 20) -> Iterator[list[Shapes]]:
    """The shapes of each kind of part, to put to the questions of `contents` and `moves`. Nothing is left behind."""
    with open_sandbox(conn, catalog, timeout) as sandbox:
        workshop = Workshop(sandbox, subject.by_table)
        parts: list[Shapes] = []
        for part in read_parts(conn, catalog, subject.table, varied_columns(subject)):
            parts.append(Shapes(workshop, subject, part, parts))
        yield parts
