"""The `metrics` command: one round of checks, or rounds without end behind an HTTP server."""

import re
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from prometheus_client import CollectorRegistry, generate_latest, start_http_server, write_to_textfile
from prometheus_client.core import Metric

from statefence.live.counts import Blind
from statefence.live.metrics import Board
from statefence.live.rules import NO_RULES
from statefence.live.survey import Survey
from statefence.postgres.readonly import LiveDatabase
from statefence.suite.errors import CannotRun
from statefence.suite.load import Suite

FIRST_ROUND_SECONDS = 3


class Exporter:
    """Each database has a thread, so that a slow one holds up no other. `tell` takes lines for the log."""

    def __init__(self, suite: Suite, databases: Sequence[LiveDatabase], tell: Callable[[str], None]) -> None:
        self._suite, self._databases, self._tell = suite, databases, tell
        self._board = Board(suite, [database.name for database in databases])
        if not self._board.subjects:
            raise CannotRun(NO_RULES)
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        self._checked = {database.name: threading.Event() for database in databases}
        self._warm_at = 0.0
        self.complete = True
        """Whether every check so far gave an answer."""

    def collect(self) -> Sequence[Metric]:
        """A scrape that comes at the very start waits a little, or every restart would show as checks going down."""
        for checked in self._checked.values():
            checked.wait(max(0.0, self._warm_at - time.monotonic()))
        return self._board.collect()

    def check_once(self) -> None:
        for thread in self._start(self._round):
            thread.join()

    def text(self) -> str:
        return generate_latest(self._registry).decode()

    def write(self, path: Path) -> None:
        try:
            write_to_textfile(str(path), self._registry)
        except OSError as error:
            raise CannotRun(f"Cannot write {path}: {error.strerror}. Name another file.") from None

    def serve(self, listen: str, interval: float) -> NoReturn:
        match = re.fullmatch(r"(?:\[([^]]+)\]:|([^:]*):)?([0-9]{1,5})", listen)
        if not match or int(match[3]) > 65535:
            raise CannotRun(f"--listen takes PORT or HOST:PORT, such as 127.0.0.1:9187, not {listen!r}.")
        host = match[1] or match[2] or "127.0.0.1"
        self._warm_at = time.monotonic() + FIRST_ROUND_SECONDS
        try:
            server, _ = start_http_server(int(match[3]), host, self._registry)
        except OSError as error:
            raise CannotRun(f"Cannot listen on {listen}: {error.strerror}. Choose another address.") from None

        def rounds(database: LiveDatabase) -> None:
            while True:
                self._round(database)
                time.sleep(interval)

        self._tell(f"Serving http://{f'[{host}]' if match[1] else host}:{server.server_port}/metrics")
        self._start(rounds)
        while True:
            time.sleep(0.2)  # A signal that reaches another thread is handled only when this one wakes.

    def _start(self, work: Callable[[LiveDatabase], None]) -> list[threading.Thread]:
        threads = [threading.Thread(target=work, args=[database], daemon=True) for database in self._databases]
        for thread in threads:
            thread.start()
        return threads

    def _round(self, database: LiveDatabase) -> None:
        told: dict[str, list[str]] = {}
        with database:
            try:
                for outcome in Survey(database, self._suite, samples=False).outcomes(self._board.subjects):
                    if self._board.post(database.name, outcome) and isinstance(outcome, Blind):
                        told.setdefault(outcome.problem, []).append(
                            getattr(outcome.subject, "name", str(outcome.subject))
                        )
            except Exception:  # Or the thread would end, and its last counts be served for ever.
                told = {f"statefence itself failed. Please report this:\n{traceback.format_exc()}": ["anything"]}
                for subject in self._board.subjects:
                    self._board.post(database.name, Blind(subject, ""))
        for problem, names in told.items():
            self.complete = False
            more = f" and {len(names) - 1} more" if names[1:] else ""
            self._tell(f"{database.name}: Could not check {names[0]}{more}. {database.redact(problem)}")
        self._checked[database.name].set()
