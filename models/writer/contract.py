"""The pipeline's two ends. Every destination implements the one Writer, however it is updated."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Protocol, TypeVar

Read = TypeVar("Read", covariant=True)
Written = TypeVar("Written", contravariant=True)


@dataclass(frozen=True)
class Dataset:
    source: str
    version: str | None = None
    """Changes whenever the content does. A dataset without one is never skipped."""


@dataclass(frozen=True)
class Document:
    """The payload of the writers on Postgres. `id` is unique within a dataset."""

    id: str
    body: str


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"


@dataclass(frozen=True)
class RunContext:
    run_id: str
    started_at: datetime
    """Injected, so that a writer needs no clock of its own."""
    selected_sources: Callable[[], Collection[str]]
    """Every selected source, the skipped ones too. It is complete only by the time of the commit."""
    provenance: Mapping[str, str] | None = None
    """The version of each source that the destination holds, where unchanged datasets are skipped."""


class Reader(Protocol[Read]):
    def read(self, dataset: Dataset) -> Iterable[Read]: ...


class DatasetWriter(Protocol[Written]):
    """All that a stage is given, so that it cannot end the run."""

    def write(self, dataset: Dataset, items: Iterable[Written]) -> None:
        """Adds to what this run has written of the dataset."""


class RunWriter(DatasetWriter[Written], Protocol[Written]):
    """One run's transaction. `flush` and `reset` are optional: a subclass inherits them as no-ops."""

    def flush(self, dataset: Dataset, outcome: Outcome) -> None:
        """Ends a dataset. Only a success may remove what earlier runs wrote of it."""
        return

    def reset(self, dataset: Dataset) -> None:
        """Discards what this run has written of the dataset, so that it can be written again."""
        return

    def commit(self) -> None: ...

    def abort(self, error: BaseException) -> None:
        """Also follows a commit that raised. If that commit landed all the same, this must change nothing."""


class Writer(Protocol[Written]):
    """A factory of runs. What belongs to a run lives in its RunWriter, so a second run starts afresh."""

    def open_run(self, context: RunContext) -> RunWriter[Written]: ...
