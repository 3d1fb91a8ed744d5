"""Cuts a stream of documents into batches, so that no transaction stays open while a reader waits."""

from collections.abc import Iterable, Iterator
from itertools import islice

from models.writer.contract import Document

BATCH_SIZE = 1000


def batches(documents: Iterable[Document]) -> Iterator[dict[str, str]]:
    """Bodies by id, because one upsert cannot change a row twice."""
    stream = iter(documents)
    while batch := {document.id: document.body for document in islice(stream, BATCH_SIZE)}:
        yield batch
