"""Stores each dataset as soon as it has succeeded. The destination knows no run, so commit and abort do nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from psycopg.types.json import Jsonb

from models.lifecycle import Conn
from models.writer.contract import Dataset, Outcome, RunContext, RunWriter


@dataclass(frozen=True)
class DirectWriter:
    """Its payload is any JSON value. Readers select from the table `direct_dataset`."""

    conn: Conn

    def open_run(self, context: RunContext) -> "DirectRun":
        return DirectRun(self.conn)


@dataclass(frozen=True)
class DirectRun(RunWriter[object]):
    conn: Conn
    unflushed: dict[Dataset, list[object]] = field(default_factory=dict)

    def write(self, dataset: Dataset, items: Iterable[object]) -> None:
        self.unflushed.setdefault(dataset, []).extend(items)

    def flush(self, dataset: Dataset, outcome: Outcome) -> None:
        items = self.unflushed.pop(dataset, [])
        if outcome == Outcome.SUCCESS:
            self.conn.execute(
                """insert into direct_dataset (source, items) values (%s, %s)
                   on conflict (source) do update set items = excluded.items""",
                [dataset.source, Jsonb(items)],
            )

    def reset(self, dataset: Dataset) -> None:
        self.unflushed.pop(dataset, None)

    def commit(self) -> None:
        pass

    def abort(self, error: BaseException) -> None:
        pass
