"""Holds each of the four writers to the contract that statefence ships."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from hypothesis import settings

from models.writer.blue_green import BlueGreenWriter
from models.writer.contract import Dataset, Document, Outcome, RunContext
from models.writer.direct import DirectWriter
from models.writer.files import FileWriter
from models.writer.in_place import InPlaceWriter
from statefence.contracts import WriterContract

quick = settings(WriterContract.TestCase.settings, max_examples=5, stateful_step_count=4)


class _Reference(WriterContract):
    lifecycles = ("writer_run",)

    def dataset(self, source):
        return Dataset(source)

    def outcome(self, name):
        return Outcome(name)

    def context(self, context):
        return RunContext(context.run_id, context.started_at, context.selected_sources)


class _OnPostgres(_Reference):
    def __init__(self):
        super().__init__()
        self.conn = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
        self.reader = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)

    def teardown(self):
        super().teardown()
        self.conn.close()
        self.reader.close()


class _Locked(_OnPostgres):
    drops_unselected = True
    single_flight = True

    def item(self, source, key, value):
        return Document(key, value)

    def lapse_lock(self):
        self.conn.execute("update writer_lock set leased_until = now() - interval '1 second'")


@quick
class BlueGreen(_Locked):
    abort_keeps = "everything"

    def writer(self):
        return BlueGreenWriter(self.conn, "search")

    def live(self):
        return self.reader.execute("select source, id, body from blue_green_live")


@quick
class InPlace(_Locked):
    abort_keeps = "unwritten"

    def writer(self):
        return InPlaceWriter(self.conn, "objects")

    def live(self):
        return self.reader.execute("select source, id, body from in_place_document")


@quick
class Direct(_OnPostgres):
    abort_keeps = "unwritten"

    def writer(self):
        return DirectWriter(self.conn)

    def live(self):
        return [item for (items,) in self.reader.execute("select items from direct_dataset") for item in items]


@quick
class Files(_Reference):
    abort_keeps = "unwritten"

    def __init__(self):
        super().__init__()
        self.temporary = TemporaryDirectory()
        self.folder = Path(self.temporary.name)

    def writer(self):
        return FileWriter(self.folder, json.dumps, json.loads)

    def live(self):
        return [item for path in self.folder.glob("*.lines") for item in self.writer().read(Dataset(path.stem))]

    def leftovers(self):
        return [path.name for path in self.folder.glob("*.tmp")]

    def teardown(self):
        super().teardown()
        self.temporary.cleanup()
