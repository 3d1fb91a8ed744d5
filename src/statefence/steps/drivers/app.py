"""The application that `http` drivers talk to: starts it, waits until it answers, and stops it."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from string import Template

import httpx
import psutil

from statefence.postgres.cleanup import uninterrupted
from statefence.postgres.database import Database
from statefence.postgres.migrate import kill_family
from statefence.steps.drivers.http import HttpDriver, HttpRequest
from statefence.steps.drivers.outcome import Outcome
from statefence.suite.errors import SuiteError
from statefence.suite.load import Suite

LOG_LINES, LOG_BYTES = 20, 8000
_LIFELINE = "exec 3<&0 </dev/null; ( (read _ <&3; kill -9 0) & ); exec 3<&-\n"
"""Ends the application's process group when its input closes, which happens even if we are killed."""
_PROBE_SECONDS = 1
_KEEPALIVE_SECONDS = 1
"""Less than servers wait before they close an idle connection, so that none does so under a request."""


class Application:
    def __init__(self, suite: Suite, database: Database) -> None:
        assert suite.settings.app is not None
        self._suite, self._settings, self._database = suite, suite.settings.app, database
        self._stack = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self.pids: list[int] = []
        """Its processes, as they were once it had started."""

    def send(self, driver: HttpDriver, request: HttpRequest) -> Outcome:
        headers = {name.encode(): value.encode() for name, value in request.headers.items()}
        logged = self._log_size()
        try:
            reply = self._client.request(request.method, request.path, headers=headers, content=request.body)
        except httpx.RequestError as error:
            return Outcome("error", detail=f"no reply ({error}). Its log ends:\n{self.tail()}", disconnected=True)
        outcome = driver.replied(
            reply.status_code, reply.text if reply.is_success else self._database.redact(reply.text)
        )
        if outcome.status == "error" and self._log_size() > logged:
            return replace(outcome, detail=f"{outcome.detail}. It logged:\n{self.tail(logged)}")
        return outcome

    def answers(self) -> bool:
        """Whether a request that runs none of its handlers gets any reply."""
        with suppress(httpx.RequestError):
            return bool(self._client.get("/statefence-probe", timeout=_PROBE_SECONDS).status_code)
        return False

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
        self._client = self._stack.enter_context(_client(port))
        with uninterrupted():
            self._process = process = subprocess.Popen(
                _LIFELINE + self._settings.command.replace("{port}", str(port)),
                shell=True,
                cwd=self._suite.root,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            self._stack.callback(_end, process)
        self._wait_until_ready(process)
        self.pids = [each.pid for each in _family(process)]

    def stop(self) -> None:
        """Ends its processes. Requests that are under way fail, and the next event starts it again."""
        if self._process:
            _end(self._process)

    def close(self) -> None:
        self._stack.close()
        self._process, self.pids = None, []

    def tail(self, since: int = 0) -> str:
        """The end of its log."""
        start = max(since, self._log_size() - LOG_BYTES)
        lines = os.pread(self._log.fileno(), LOG_BYTES, start).decode(errors="replace").splitlines()
        # Half a line could hold half a password, which would not be recognised.
        whole = lines[start > since :]
        return self._database.redact("\n".join(f"    {line}" for line in whole[-LOG_LINES:])) or "    (nothing)"

    def _wait_until_ready(self, process: "subprocess.Popen[bytes]") -> None:
        deadline = time.monotonic() + self._settings.timeout
        while process.poll() is None and (left := deadline - time.monotonic()) > 0:
            with suppress(httpx.RequestError):
                if self._client.get(self._settings.ready, timeout=left).status_code < 500:
                    return
            time.sleep(0.01)
        failed = f"did not answer {self._settings.ready} within {self._settings.timeout:g} s"
        failed = failed if process.returncode is None else f"exited with status {process.returncode}"
        problem = f"The application {failed}. It must listen on 127.0.0.1 at $PORT. Its log ends:\n{self.tail()}"
        raise SuiteError(self._suite.place("app", "command"), problem)

    def _log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size


def _client(port: int) -> httpx.Client:
    """It keeps no cookies, since a trace must not depend on the walks before it."""
    return httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
        limits=httpx.Limits(keepalive_expiry=_KEEPALIVE_SECONDS),
        trust_env=False,
        timeout=None,
        verify=False,
    )


def _family(process: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    with suppress(psutil.Error):
        if process.poll() is None:
            root = psutil.Process(process.pid)
            return [root, *root.children(recursive=True)]
    return []


def _end(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin is not None
    if not process.stdin.closed:
        kill_family(process)
        process.stdin.close()
