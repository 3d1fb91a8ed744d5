"""The reference pipeline, from end to end, over each of its four writers."""

import json
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from models.writer.batches import BATCH_SIZE
from models.writer.blue_green import BlueGreenWriter
from models.writer.contract import Dataset, Document, Outcome
from models.writer.direct import DirectWriter
from models.writer.files import FileWriter
from models.writer.in_place import InPlaceWriter
from models.writer.pipeline import Pipeline
from models.writer.stages import copy

MIGRATIONS = Path(__file__).parents[2] / "models" / "migrations"
SOURCES = ("https://example.org/é/../a", "b", "c")


@pytest.fixture
def conn(database):
    with database.connect() as conn:
        for path in (*MIGRATIONS.glob("0001_*.sql"), *sorted(MIGRATIONS.glob("002?_*.sql"))):
            conn.execute(path.read_text(encoding="utf-8"))
        yield conn


@pytest.fixture(params=["blue/green", "in place", "files", "direct"])
def destination(request, conn, tmp_path):
    """A writer, how to make its payload, and how to read one dataset as bodies by id."""

    def select(query):
        return lambda source: dict(conn.execute(f"{query} where source = %s", [source]).fetchall())

    files = FileWriter(tmp_path / "out", json.dumps, json.loads)
    pairs = "select item ->> 0, item ->> 1 from direct_dataset, jsonb_array_elements(items) item"
    return {
        "blue/green": (BlueGreenWriter(conn, "d"), Document, select("select id, body from blue_green_live")),
        "in place": (InPlaceWriter(conn, "d"), Document, select("select id, body from in_place_document")),
        "files": (files, lambda *pair: pair, lambda source: dict(files.read(Dataset(source)))),
        "direct": (DirectWriter(conn), lambda *pair: pair, select(pairs)),
    }[request.param]


def test_a_second_run_replaces_skips_and_survives_a_failure(destination):
    writer, payload, live = destination
    provenance = {}

    def read(dataset):
        if dataset.version == "broken":
            raise ConnectionError
        count = BATCH_SIZE + 1 if dataset.version == "1" else 1
        return [payload(str(number), dataset.version) for number in (0, *range(count))]

    def run(name, *versions):
        datasets = [Dataset(*pair) for pair in zip(SOURCES, versions, strict=True)]
        pipeline = Pipeline(lambda: datasets, [copy(SimpleNamespace(read=read))], writer, provenance=provenance)
        return list(pipeline.run(name, datetime.now(UTC)).values())

    assert run("first", "1", "1", "1") == [Outcome.SUCCESS] * 3
    assert run("second", "2", "1", "broken") == [Outcome.SUCCESS, Outcome.FAILED]
    first = {str(number): "1" for number in range(BATCH_SIZE + 1)}
    assert [live(source) for source in SOURCES] == [{"0": "2"}, first, first]
    assert provenance == {SOURCES[0]: "2", "b": "1"}
