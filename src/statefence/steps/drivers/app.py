"""The application that `http` drivers talk to: starts it, waits until it answers, and stops it."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from string import Template

import httpx

from statefence.postgres.cleanup import uninterrupted
from statefence.postgres.database import Database
from statefence.steps.drivers.http import HttpDriver, HttpRequest
from statefence.steps.drivers.outcome import Outcome
from statefence.suite.errors import SuiteError
from statefence.suite.load import Suite

LOG_LINES = 20


class Application:
    def __init__(self, suite: Suite, database: Database) -> None:
        assert suite.settings.app is not None
        self._suite, self._settings, self._database = suite, suite.settings.app, database
        self._stack = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def send(self, driver: HttpDriver, request: HttpRequest) -> Outcome:
        try:
            reply = self._client.request(request.method, request.path, headers=request.headers, content=request.body)
        except httpx.TransportError as error:
            return Outcome("error", detail=f"no reply ({error}). Its log ends:\n{self._tail()}", disconnected=True)
        return driver.replied(reply.status_code, reply.text)

    def ensure_running(self) -> None:
        """An application may die when its connection is cut. That is a crash like any other, so it starts again."""
        if self._process is None or self._process.poll() is not None:
            self.restart()

    def restart(self) -> None:
        self.close()
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        environment = self._database.child_environment() | {"PORT": str(port), "HOST": "127.0.0.1"}
        environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment.get("PATH", "")])
        environment |= {name: Template(text).safe_substitute(environment) for name, text in self._settings.env.items()}
        self._log = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._client = self._stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=None, verify=False)
        )
        with uninterrupted():
            self._process = process = subprocess.Popen(
                self._settings.command.replace("{port}", str(port)),
                shell=True,
                cwd=self._suite.root,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            self._stack.callback(_end, process)
        self._wait_until_ready(process)

    def close(self) -> None:
        self._stack.close()
        self._process = None

    def _wait_until_ready(self, process: "subprocess.Popen[bytes]") -> None:
        deadline = time.monotonic() + self._settings.timeout
        while process.poll() is None and (left := deadline - time.monotonic()) > 0:
            with suppress(httpx.TransportError):
                if self._client.get(self._settings.ready, timeout=left).status_code < 500:
                    return
            time.sleep(0.02)
        failed = f"did not answer {self._settings.ready} within {self._settings.timeout:g} s"
        failed = failed if process.returncode is None else f"exited with status {process.returncode}"
        problem = f"The application {failed}. It must listen on 127.0.0.1 at $PORT. Its log ends:\n{self._tail()}"
        raise SuiteError(self._suite.place("app", "command"), problem)

    def _tail(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        lines = os.pread(self._log.fileno(), 8000, max(0, size - 8000)).decode(errors="replace").splitlines()
        return self._database.redact("\n".join(f"    {line}" for line in lines[-LOG_LINES:])) or "    (nothing)"


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
