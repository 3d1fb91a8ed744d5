"""One function for each step of a run on Postgres, for a caller that keeps only the run's id between steps.

That works because the two writers keep all of a run's state in the database.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime

from models.lifecycle import Conn
from models.writer.blue_green import BlueGreenRun, BlueGreenWriter
from models.writer.contract import Dataset, Document, Outcome, RunContext, RunWriter, Writer
from models.writer.in_place import InPlaceRun, InPlaceWriter
from models.writer.lock import Lock

WRITERS: dict[str, Callable[[Conn, str], Writer[Document]]] = {"search": BlueGreenWriter, "objects": InPlaceWriter}
RUNS: dict[str, Callable[[Lock, RunContext], RunWriter[Document]]] = {"search": BlueGreenRun, "objects": InPlaceRun}


def open_run(conn: Conn, destination: str, run_id: object) -> dict[str, str]:
    WRITERS[destination](conn, destination).open_run(_context(str(run_id)))
    return {"id": str(run_id), "destination": destination}


def write(conn: Conn, id: str, destination: str, source: str, document: str) -> None:
    _run(conn, id, destination).write(Dataset(source), [Document(document, f"written by {id}")])


def flush(conn: Conn, id: str, destination: str, source: str, outcome: str) -> None:
    _run(conn, id, destination).flush(Dataset(source), Outcome(outcome))


def reset(conn: Conn, id: str, destination: str, source: str) -> None:
    _run(conn, id, destination).reset(Dataset(source))


def commit(conn: Conn, id: str, destination: str, selected: Collection[str]) -> None:
    _run(conn, id, destination, selected).commit()


def abort(conn: Conn, id: str, destination: str) -> None:
    _run(conn, id, destination).abort(InterruptedError("the caller gave up"))


def _run(conn: Conn, id: str, destination: str, selected: Collection[str] = ()) -> RunWriter[Document]:
    return RUNS[destination](Lock(conn, destination, id), _context(id, selected))


def _context(id: str, selected: Collection[str] = ()) -> RunContext:
    return RunContext(id, datetime.now(UTC), lambda: selected)
