"""The one loop that drives every writer: open a run, write each dataset, then commit or abort."""

import logging
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from models.writer.contract import Dataset, DatasetWriter, Outcome, RunContext, RunWriter, Writer

Item = TypeVar("Item")
Stage = Callable[[Dataset, DatasetWriter[Item], RunContext], None]

log = logging.getLogger(__name__)


class EmptySelection(Exception):
    """Why a run is aborted that selected nothing. To commit it would empty the destination."""


@dataclass(frozen=True)
class Pipeline(Generic[Item]):
    select: Callable[[], Iterable[Dataset]]
    stages: Sequence[Stage[Item]]
    writer: Writer[Item]
    fallback: Sequence[Stage[Item]] = ()
    """Stages that write a dataset again, as from a dump, when one of `stages` has failed."""
    provenance: MutableMapping[str, str] | None = None
    """Give it to skip the datasets that have not changed."""

    def run(self, run_id: str, started_at: datetime) -> dict[Dataset, Outcome]:
        """Returns the outcome of each dataset that was not skipped."""
        selected: set[str] = set()
        outcomes: dict[Dataset, Outcome] = {}
        versions = {} if self.provenance is None else self.provenance
        context = RunContext(run_id, started_at, lambda: frozenset(selected), self.provenance)
        run = self.writer.open_run(context)
        with aborting_on_error(run):
            for dataset in self.select():
                selected.add(dataset.source)
                if dataset.version is None or versions.get(dataset.source) != dataset.version:
                    # A version is forgotten before its data may change, and recorded only after the commit.
                    versions.pop(dataset.source, None)
                    outcomes[dataset] = self._load(dataset, run, context)
            if selected:
                for source in set(versions) - selected:
                    del versions[source]
                run.commit()
        if not selected:
            run.abort(EmptySelection())
        for dataset, outcome in outcomes.items():
            if outcome is Outcome.SUCCESS and dataset.version is not None:
                versions[dataset.source] = dataset.version
        return outcomes

    def _load(self, dataset: Dataset, run: RunWriter[Item], context: RunContext) -> Outcome:
        def write(stages: Sequence[Stage[Item]]) -> None:
            for stage in stages:
                stage(dataset, run, context)

        def write_again() -> None:
            run.reset(dataset)
            write(self.fallback)

        written = _succeeds(dataset, lambda: write(self.stages))
        if not written and self.fallback:
            written = _succeeds(dataset, write_again)
        outcome = Outcome.SUCCESS if written else Outcome.FAILED
        return outcome if _succeeds(dataset, lambda: run.flush(dataset, outcome)) else Outcome.FAILED


@contextmanager
def aborting_on_error(run: RunWriter[Item]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        try:
            run.abort(error)
        except Exception as second:
            error.add_note(f"The abort failed too: {second!r}")
        raise


def _succeeds(dataset: Dataset, work: Callable[[], None]) -> bool:
    """An error here fails one dataset, and the run goes on."""
    try:
        work()
    except Exception:
        log.warning("%s failed", dataset.source, exc_info=True)
        return False
    return True
