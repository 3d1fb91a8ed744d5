"""Builds a new collection beside the live one, and swaps them. An abort leaves the destination exactly as it was."""

from collections.abc import Iterable
from dataclasses import dataclass

from models.lifecycle import Conn
from models.writer.batches import batches
from models.writer.contract import Dataset, Document, Outcome, RunContext, RunWriter
from models.writer.lock import Lock, acquiring


@dataclass(frozen=True)
class BlueGreenWriter:
    """Readers select from the view `blue_green_live`."""

    conn: Conn
    destination: str

    def open_run(self, context: RunContext) -> "BlueGreenRun":
        with acquiring(self.conn, self.destination, context):
            self.conn.execute("insert into writer_collection (run_id) values (%s)", [context.run_id])
        return BlueGreenRun(Lock(self.conn, self.destination, context.run_id), context)


@dataclass(frozen=True)
class BlueGreenRun(RunWriter[Document]):
    lock: Lock
    context: RunContext

    def write(self, dataset: Dataset, items: Iterable[Document]) -> None:
        for batch in batches(items):
            with self.lock.held("write"):
                self.lock.conn.execute(
                    """insert into blue_green_document (run_id, source, id, body)
                       select %s, %s, * from unnest(%s::text[], %s::text[])
                       on conflict (run_id, source, id) do update set body = excluded.body""",
                    [self.lock.run_id, dataset.source, list(batch), list(batch.values())],
                )

    def flush(self, dataset: Dataset, outcome: Outcome) -> None:
        """Records a success. The commit trusts nothing else, so even a flush that is lost ships no partial dataset."""
        with self.lock.held("flush"):
            if outcome == Outcome.SUCCESS:
                self.lock.conn.execute(
                    "insert into blue_green_success (run_id, source) values (%s, %s) on conflict do nothing",
                    [self.lock.run_id, dataset.source],
                )

    def reset(self, dataset: Dataset) -> None:
        key = [self.lock.run_id, dataset.source]
        with self.lock.held("reset"):
            self.lock.conn.execute("delete from blue_green_success where run_id = %s and source = %s", key)
            self.lock.conn.execute("delete from blue_green_document where run_id = %s and source = %s", key)

    def commit(self) -> None:
        conn, selected = self.lock.conn, list(self.context.selected_sources())
        names = {"run": self.lock.run_id, "destination": self.lock.destination, "selected": selected}
        with self.lock.committing():
            conn.execute(_DISCARD_UNFINISHED, names)
            conn.execute(_CARRY_FORWARD, names)
            conn.execute(_SWAP, names)
            conn.execute(_DROP_OLD, names)

    def abort(self, error: BaseException) -> None:
        self.lock.abort(error)


_DISCARD_UNFINISHED = """
    delete from blue_green_document
    where run_id = %(run)s and source not in (select source from blue_green_success where run_id = %(run)s)"""

# Selected, but not a success: the datasets that failed, and those that were skipped.
_CARRY_FORWARD = """
    insert into blue_green_document (run_id, source, id, body)
    select %(run)s, source, id, body from blue_green_live
    where destination = %(destination)s and source = any(%(selected)s)
      and source not in (select source from blue_green_success where run_id = %(run)s)"""

_SWAP = """
    insert into writer_alias (destination, run_id) values (%(destination)s, %(run)s)
    on conflict (destination) do update set run_id = excluded.run_id"""

_DROP_OLD = """
    delete from writer_collection using writer_run
    where run_id = writer_run.id and destination = %(destination)s and run_id <> %(run)s"""
