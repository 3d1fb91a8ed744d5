"""Runs units of work in worker processes that each have a database of their own."""

import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path

from statefence.engine.session import Survey, Unit
from statefence.postgres.cleanup import uninterrupted
from statefence.postgres.database import Database
from statefence.suite.coverage import Coverage
from statefence.suite.errors import CannotRun
from statefence.suite.findings import Progress, Result
from statefence.suite.spec import Spec


@dataclass(frozen=True)
class Briefing:
    root: Path
    database: Database
    races: bool
    specs: tuple[Spec, ...] = ()
    """To use in place of those in the files."""
    spares: tuple[Database, ...] = ()


@dataclass(frozen=True)
class Done:
    survey: Survey | None


class WorkerLost(CannotRun):
    """Something else has ended it."""


class WorkerCrashed(WorkerLost):
    """It has ended by a fault of its own, or of the code that it ran."""


class Worker:
    """A process that imports the user's code, so that this one need not."""

    def __init__(self, briefing: Briefing) -> None:
        ours, theirs = socket.socketpair()
        with theirs, uninterrupted():
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "statefence.engine.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.pipe: Connection = Connection(ours.detach())
        self.pipe.send(briefing)

    def give(self, unit: Unit, survey: Survey | None) -> None:
        with suppress(OSError):  # If it has died, `hear` says so.
            self.pipe.send((unit, survey))

    def hear(self) -> Result | Done | CannotRun:
        try:
            message: Result | Done | CannotRun = self.pipe.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            kind = WorkerLost if status in (0, -signal.SIGKILL, -signal.SIGTERM) else WorkerCrashed
            return kind(f"A worker process ended with status {status}.")
        return message

    def close(self) -> None:
        self.pipe.close()
        self._process.terminate()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class Pool:
    """Workers take `units` in order, and results are handed on in that order, so that timing changes no report."""

    def __init__(self, briefings: Sequence[Briefing], stack: ExitStack) -> None:
        self._idle: list[Worker] = []
        for briefing in briefings:
            with uninterrupted():
                self._idle.append(Worker(briefing))
                stack.callback(self._idle[-1].close)
        self._busy: dict[Worker, Unit] = {}
        self._waiting: deque[Unit] = deque()
        self._heard: dict[Unit, deque[Result | Done | CannotRun]] = {}
        self._surveys: dict[str, Survey] = {}

    def plan(self, units: Sequence[Unit]) -> None:
        """Starts on `units` ahead of their being asked for."""
        for unit in units:
            if unit not in self._heard:
                self._heard[unit] = deque()
                self._waiting.append(unit)
        self._deal()

    def results(self, unit: Unit) -> Iterator[Result]:
        self.plan([unit])
        heard = self._heard[unit]
        while True:
            while not heard:
                self._listen()
            if isinstance(message := heard.popleft(), Done | CannotRun):
                del self._heard[unit]
                if isinstance(message, CannotRun):
                    raise message
                return
            if not (heard and isinstance(message, Progress)):
                yield message.among(len(self._idle) + len(self._busy)) if isinstance(message, Coverage) else message

    def _deal(self) -> None:
        for unit in list(self._waiting):
            if not self._idle:
                return
            # Its lifecycle is being surveyed, which is work that need be done only once.
            if unit.lifecycle not in self._surveys and any(
                unit.lifecycle == at.lifecycle for at in self._busy.values()
            ):
                continue
            self._waiting.remove(unit)
            worker = self._idle.pop()
            self._busy[worker] = unit
            worker.give(unit, self._surveys.get(unit.lifecycle))

    def _listen(self) -> None:
        ready = wait([worker.pipe for worker in self._busy])
        for worker, unit in [pair for pair in self._busy.items() if pair[0].pipe in ready]:
            self._heard[unit].append(message := worker.hear())
            if isinstance(message, Done) and message.survey:
                self._surveys[unit.lifecycle] = message.survey
            if isinstance(message, Done | CannotRun):
                del self._busy[worker]
                self._idle.append(worker)
        self._deal()
