"""Updates the live rows and sweeps the stale ones. After an abort, only the datasets already written differ."""

from collections.abc import Iterable
from dataclasses import dataclass

from models.lifecycle import Conn
from models.writer.batches import batches
from models.writer.contract import Dataset, Document, Outcome, RunContext, RunWriter
from models.writer.lock import Lock, acquiring


@dataclass(frozen=True)
class InPlaceWriter:
    """Readers select from the table `in_place_document`."""

    conn: Conn
    destination: str

    def open_run(self, context: RunContext) -> "InPlaceRun":
        with acquiring(self.conn, self.destination, context):
            return InPlaceRun(Lock(self.conn, self.destination, context.run_id), context)


@dataclass(frozen=True)
class InPlaceRun(RunWriter[Document]):
    lock: Lock
    context: RunContext

    def write(self, dataset: Dataset, items: Iterable[Document]) -> None:
        for batch in batches(items):
            with self.lock.held("write"):
                self._execute(_UPSERT, source=dataset.source, ids=list(batch), bodies=list(batch.values()))

    def flush(self, dataset: Dataset, outcome: Outcome) -> None:
        with self.lock.held("flush"):
            if outcome == Outcome.SUCCESS:
                self._execute(_SWEEP_STALE, source=dataset.source)

    def reset(self, dataset: Dataset) -> None:
        with self.lock.held("reset"):
            self._execute(_DELETE_ADDED, source=dataset.source)
            self._execute(_UNSEE, source=dataset.source)

    def commit(self) -> None:
        selected = list(self.context.selected_sources())
        with self.lock.committing():
            self._execute(_SWEEP_UNSELECTED, selected=selected)

    def abort(self, error: BaseException) -> None:
        self.lock.abort(error)

    def _execute(self, statement: str, **names: object) -> None:
        self.lock.conn.execute(statement, {"destination": self.lock.destination, "run": self.lock.run_id, **names})


_UPSERT = """
    insert into in_place_document (destination, source, first_seen, last_seen, id, body)
    select %(destination)s, %(source)s, %(run)s, %(run)s, * from unnest(%(ids)s::text[], %(bodies)s::text[])
    on conflict (destination, source, id) do update set body = excluded.body, last_seen = excluded.last_seen"""

_SWEEP_STALE = """
    delete from in_place_document
    where destination = %(destination)s and source = %(source)s and last_seen is distinct from %(run)s"""

_SWEEP_UNSELECTED = """
    delete from in_place_document where destination = %(destination)s and source <> all(%(selected)s)"""

_DELETE_ADDED = """
    delete from in_place_document
    where destination = %(destination)s and source = %(source)s and first_seen = %(run)s"""

# An older row that the pass overwrote stays, in case the next pass fails too. A success sweeps it.
_UNSEE = """
    update in_place_document set last_seen = null
    where destination = %(destination)s and source = %(source)s and last_seen = %(run)s"""
