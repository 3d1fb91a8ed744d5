"""Runs users' code away from our own thread, so that it can overlap with other code and be given up on."""

import asyncio
import ctypes
import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from statefence.postgres.database import Database
from statefence.steps.drivers.call import CallDriver, where
from statefence.steps.drivers.outcome import Outcome

Job = Callable[[], Outcome]
_LEFT_OPEN = Outcome("error", detail="It returned with a transaction still open on conn")
_ANSWER_SECONDS = 1


class _Abandoned(BaseException):
    """Raised inside code that never returns, so that it cannot go on writing."""


@cache
def _loop() -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    """One for the process, because an application's pool belongs to the loop that made it."""
    loop = asyncio.new_event_loop()
    # A call's own error is a finding. What the loop would log is about tasks that the run's end cuts short.
    loop.set_exception_handler(lambda *_: None)

    def run() -> None:
        while not loop.is_closed():
            with suppress(SystemExit, KeyboardInterrupt, _Abandoned):  # A task that raises one stops its loop.
                loop.run_forever()

    thread = threading.Thread(target=run, name="statefence-loop", daemon=True)
    thread.start()
    return loop, thread


def cancel_tasks() -> None:
    """Ends what async code has left running, such as a pool that would go on trying to reconnect."""
    if _loop.cache_info().currsize:
        loop = _loop()[0]
        loop.call_soon_threadsafe(lambda: [task.cancel() for task in asyncio.all_tasks(loop)])


def _interrupt(thread: threading.Thread) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_Abandoned))


class Actor:
    """A thread that lasts, as code with a connection per thread expects, and the `conn` that its calls are given."""

    def __init__(self, database: Database, finished: Callable[[], None] = lambda: None) -> None:
        self._database = database
        self._finished = finished
        self._conn: psycopg.Connection[Any] | None = None
        self._async_conn: psycopg.AsyncConnection[Any] | None = None
        self._awaiting: Coroutine[Any, Any, Any] | None = None
        self._future: Future[Any] | None = None
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._outcomes: SimpleQueue[Outcome | BaseException] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="statefence-actor", daemon=True)
        self._thread.start()

    def start(self, job: Job) -> None:
        self._jobs.put(job)

    def outcome(self, timeout: float | None) -> Outcome | None:
        """What the job that was started came to, or None if it has not ended within `timeout`."""
        if timeout == 0 and self._outcomes.empty():
            return None
        try:
            outcome = self._outcomes.get(timeout=timeout)
        except Empty:
            return None
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def close(self) -> None:
        self._jobs.put(None)

    def abandon(self) -> None:
        """Ends a job that does not return, as far as a thread can be ended."""
        self.close()
        if (future := self._future) is None:
            _interrupt(self._thread)
            return
        (loop, thread), answered = _loop(), threading.Event()
        future.cancel()
        loop.call_soon_threadsafe(answered.set)
        if not answered.wait(_ANSWER_SECONDS):
            _interrupt(thread)
            if not answered.wait(_ANSWER_SECONDS):
                _loop.cache_clear()

    def whereabouts(self, root: Path) -> str:
        """The line of the user's code at which a job that does not end is waiting."""
        frames = []
        awaiting: Any = self._awaiting
        while getattr(awaiting, "cr_frame", None):
            frames.append((awaiting.cr_frame, awaiting.cr_frame.f_lineno))
            awaiting = awaiting.cr_await
        frames = frames or list(traceback.walk_stack(sys._current_frames()[self._thread.ident or 0]))[::-1]
        return where(traceback.StackSummary.extract(frames), root)

    def connect(self, driver: CallDriver) -> Outcome:
        """A job that opens the `conn` for `driver` ahead of its call, so that several actors can at once."""
        if driver.takes_conn and not driver.is_async:
            self._connection(is_async=False)
        return Outcome("ok")

    def call(self, driver: CallDriver, call: Callable[[Any], Any]) -> Outcome:
        """A job that makes `call`."""
        conn = self._connection(is_async=driver.is_async) if driver.takes_conn else None
        try:
            value = call(conn)
            outcome = driver.returned(self._await(value) if inspect.iscoroutine(value) else value)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            outcome = driver.raised(error)
        if conn is None or conn.closed:
            return outcome
        left_open = conn.pgconn.transaction_status != TransactionStatus.IDLE
        # Code that failed may have left a session's lock or setting behind.
        if left_open or not conn.autocommit or outcome.status in ("error", "deadlock"):
            conn.pgconn.finish()
        return _LEFT_OPEN if left_open and outcome.status == "ok" else outcome

    def _connection(self, *, is_async: bool) -> psycopg.Connection[Any] | psycopg.AsyncConnection[Any]:
        if is_async:
            if self._async_conn is None or self._async_conn.closed:
                self._async_conn = self._await(psycopg.AsyncConnection.connect(self._database.url, autocommit=True))
            conn: Any = self._async_conn
        else:
            if self._conn is None or self._conn.closed:
                self._conn = self._database.connect()
            conn = self._conn
        conn.row_factory = psycopg.rows.tuple_row
        return conn  # type: ignore[no-any-return]

    def _await(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        self._awaiting = coroutine
        self._future = asyncio.run_coroutine_threadsafe(coroutine, _loop()[0])
        try:
            return self._future.result()
        finally:
            self._awaiting = self._future = None

    def _work(self) -> None:
        with suppress(_Abandoned):
            while (job := self._jobs.get()) is not None:
                try:
                    self._outcomes.put(job())
                except BaseException as error:
                    self._outcomes.put(error)
                self._finished()
        for conn in filter(None, (self._conn, self._async_conn)):
            conn.pgconn.finish()
