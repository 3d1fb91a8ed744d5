"""Writes one file per dataset, and renames it into place. After an abort, only the datasets already flushed differ."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import quote

from models.writer.contract import Dataset, Outcome, RunContext, RunWriter

Item = TypeVar("Item")


@dataclass(frozen=True)
class FileWriter(Generic[Item]):
    """It is also the Reader of what it has written."""

    folder: Path
    encode: Callable[[Item], str]
    """An item as one line, without its line end."""
    decode: Callable[[str], Item]

    def open_run(self, context: RunContext) -> "FileRun[Item]":
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileRun(self, context.run_id)

    def read(self, dataset: Dataset) -> Iterator[Item]:
        with self.path(dataset).open(encoding="utf-8", newline="\n") as lines:
            yield from (self.decode(line.removesuffix("\n")) for line in lines)

    def path(self, dataset: Dataset) -> Path:
        return self.folder / f"{quote(dataset.source, safe='')}.lines"


@dataclass(frozen=True)
class FileRun(RunWriter[Item]):
    writer: FileWriter[Item]
    run_id: str
    unflushed: set[Dataset] = field(default_factory=set)

    def write(self, dataset: Dataset, items: Iterable[Item]) -> None:
        self.unflushed.add(dataset)
        with self._temp(dataset).open("a", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{self.writer.encode(item)}\n" for item in items)

    def flush(self, dataset: Dataset, outcome: Outcome) -> None:
        try:
            if outcome == Outcome.SUCCESS:
                self._publish(dataset)
        finally:
            self.reset(dataset)

    def reset(self, dataset: Dataset) -> None:
        self.unflushed.discard(dataset)
        self._temp(dataset).unlink(missing_ok=True)

    def commit(self) -> None:
        for dataset in list(self.unflushed):
            self.flush(dataset, Outcome.SUCCESS)

    def abort(self, error: BaseException) -> None:
        for dataset in list(self.unflushed):
            self.reset(dataset)

    def _publish(self, dataset: Dataset) -> None:
        # Opening creates the file for a dataset with no items. Without fsync, a power cut can outrun the content.
        with self._temp(dataset).open("ab") as file:
            os.fsync(file.fileno())
        self._temp(dataset).replace(self.writer.path(dataset))

    def _temp(self, dataset: Dataset) -> Path:
        """Named by the run, so that two runs at once do not write into one file."""
        return self.writer.path(dataset).with_suffix(f".{quote(self.run_id, safe='')}.tmp")
