"""The two kinds of stage: one that copies from a reader, and one that works on another stage's output."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from models.writer.contract import Dataset, DatasetWriter, Outcome, Reader, RunContext
from models.writer.files import FileWriter
from models.writer.pipeline import Stage, aborting_on_error

Item = TypeVar("Item")
Scratch = TypeVar("Scratch")


def copy(reader: Reader[Item]) -> Stage[Item]:
    return lambda dataset, writer, _: writer.write(dataset, reader.read(dataset))


def chain(
    first: Stage[Scratch], scratch: FileWriter[Scratch], then: Callable[[Iterable[Scratch]], Iterable[Item]]
) -> Stage[Item]:
    def stage(dataset: Dataset, writer: DatasetWriter[Item], context: RunContext) -> None:
        run = scratch.open_run(context)
        with aborting_on_error(run):
            first(dataset, run, context)
            # Until this flush, the file that `read` opens is missing, or is an earlier run's.
            run.flush(dataset, Outcome.SUCCESS)
            writer.write(dataset, then(scratch.read(dataset)))
            run.commit()

    return stage
