"""The nightly run on a Dask cluster. Each task takes a copy of the suite along, and starts a server of its own."""

import io
import os
import tarfile
import time
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from statefence.engine.setup import Setup
from statefence.engine.shift import GRACE, Roster, Shift
from statefence.postgres.cleanup import cleanup
from statefence.suite.coverage import Coverage
from statefence.suite.errors import CannotRun
from statefence.suite.findings import Note, Progress, Result
from statefence.suite.load import Suite, load_suite
from statefence.walk import draws

LONGEST_TASK, SHORTEST_TASK = 60.0, 4.0
"""A worker that dies takes its task's findings with it, so tasks are short."""
MAX_BYTES = 200 << 20
CONNECT_SECONDS = 15
_LEFT_BEHIND = ("__pycache__", "venv")


@dataclass(frozen=True, repr=False)
class Task:
    """It has no `repr`, since Dask logs the arguments of a task that fails, and `postgres` may hold a password."""

    postgres: str
    roster: Roster
    seconds: float


@dataclass
class Yield:
    roster: Roster
    results: list[Result] = field(default_factory=list)
    error: CannotRun | None = None


def cluster_results(address: str, suite: Suite, roster: Roster, seconds: float) -> Generator[Result, None, None]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise CannotRun("--scheduler needs Dask. Install statefence with its extra: statefence[dask].") from None
    archive, deadline = _archive(suite.root), time.monotonic() + seconds
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CannotRun(f"No Dask scheduler answers at {address}: {error}. Start one, or mend the address.") from None
    length, running, number = min(LONGEST_TASK, max(SHORTEST_TASK, seconds / 6)), list[Any](), 0
    with client:
        yield Note(f"Dask scheduler at {address}, with {len(client.nthreads())} workers")
        while (left := deadline - time.monotonic()) > 0 or (running and left > -GRACE - length):
            while left > 1 and len(running) < sum(client.nthreads().values()):
                number += 1
                share = replace(
                    roster, seed=draws.derive(roster.seed, number), unit_seconds=min(roster.unit_seconds, length / 2)
                )
                roster.position += min(2, len(roster.work) - 1)
                running.append(
                    client.submit(work, archive, Task(suite.settings.postgres, share, min(length, left)), pure=False)
                )
            time.sleep(0.2)
            for future in [future for future in running if future.done()]:
                running.remove(future)
                try:
                    yield from _gather(future.result(), roster)
                except (distributed.KilledWorker, distributed.CancelledError):
                    yield Note("A task was lost with its worker, and the run goes on.")
            yield Progress("", round(seconds - max(left, 0)), round(seconds))
        client.cancel(running)


def work(archive: bytes, task: Task) -> Yield:
    """Runs on a worker of the cluster."""
    done, coverage = Yield(task.roster), Coverage()
    try:
        with cleanup() as stack:
            root = Path(stack.enter_context(TemporaryDirectory(prefix="statefence-suite-")))
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extraction_filter = getattr(tarfile, "data_filter", None)  # It came with Python 3.11.4.
                files.extractall(root)
            setup = Setup(load_suite(root, postgres=task.postgres), stack)
            for result in Shift(setup, task.roster, 1).results(task.seconds):
                if isinstance(result, Coverage):
                    coverage += result
                elif not isinstance(result, Progress):
                    done.results.append(result)
    except CannotRun as error:
        done.error = error
    done.results.append(coverage)
    return done


def _gather(done: Yield, roster: Roster) -> list[Result]:
    if done.error:
        raise done.error
    for lifecycle, survey in done.roster.surveys.items():
        roster.learn(lifecycle, survey)
    roster.known |= done.roster.known
    return done.results


def _archive(root: Path) -> bytes:
    """Hidden files stay here: they are where version control, environments and secrets live."""
    buffer, size = io.BytesIO(), 0
    with tarfile.open(fileobj=buffer, mode="w:gz", dereference=True) as archive:
        for folder, folders, files in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".") and name not in _LEFT_BEHIND]
            for path in (Path(folder, name) for name in files if not name.startswith(".")):
                if path.is_file():
                    if (size := size + path.stat().st_size) > MAX_BYTES:
                        raise CannotRun(
                            f"The suite's folder holds more than {MAX_BYTES >> 20} MB to send. Use --shard."
                        )
                    archive.add(path, str(path.relative_to(root)))
    return buffer.getvalue()
