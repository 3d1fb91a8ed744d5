"""The `container` provider: the suite's image, started through testcontainers."""

import os
import secrets
import socket
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import psutil
from docker.errors import DockerException, ImageNotFound, NotFound
from psycopg import sql
from testcontainers.core.config import ConnectionMode, testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient

from statefence.postgres.cleanup import uninterrupted
from statefence.postgres.database import Database
from statefence.postgres.server import Server
from statefence.postgres.throwaway import ARGUMENTS, NO_ENGINE, comes_up, new_login, verifier
from statefence.suite.errors import CannotRun

MACHINE_LABEL = "statefence.machine"
PROCESS_LABEL = "statefence.process"
_ANSWER_SECONDS = 3
_PORT = 5432
# The Docker client lets the errors of requests through, which are OSErrors.
_FAILURES = (DockerException, OSError)


def start_container(stack: ExitStack, image: str) -> Server:
    try:
        DockerClient(timeout=_ANSWER_SECONDS).client.close()  # It asks the engine for its version.
    except _FAILURES:
        raise CannotRun(NO_ENGINE) from None
    try:
        home = _start(stack, image)
    except _FAILURES as error:
        raise CannotRun(f"Cannot start the image {image}: {getattr(error, 'explanation', error)}") from None
    with home.connect() as conn:
        conn.execute(sql.SQL("alter role current_user password {}").format(verifier(home.password)))
    return Server(home, f"container ({image})", shared=False)


def _start(stack: ExitStack, image: str) -> Database:
    login, name = new_login(), f"statefence-{secrets.token_hex(8)}"
    container = DockerContainer(
        image,
        name=name,
        env={
            "POSTGRES_USER": login.user,
            "POSTGRES_PASSWORD": login.password,
            "POSTGRES_HOST_AUTH_METHOD": "password",
            "POSTGRES_INITDB_ARGS": "--encoding=UTF8 --no-sync",
        },
        labels={MACHINE_LABEL: _machine(), PROCESS_LABEL: str(os.getpid())},
    ).with_command(["postgres", *ARGUMENTS, "-c", "timezone=UTC"])
    # with_bind_ports takes no address, and would publish the port on every interface.
    container.ports[f"{_PORT}/tcp"] = (login.host, None)  # type: ignore[assignment]
    engine = container.get_docker_client()
    stack.callback(engine.client.close)
    _remove_abandoned(engine)
    _pull(engine, container.image)
    with uninterrupted(), ExitStack() as config:
        stack.callback(_remove, engine, name)
        # The reaper is a second image, listens on every interface, and outlives the run.
        config.callback(setattr, testcontainers_config, "ryuk_disabled", testcontainers_config.ryuk_disabled)
        testcontainers_config.ryuk_disabled = True
        started = container.start().get_wrapped_container()

    def running() -> bool:
        started.reload()
        return bool(started.status == "running")

    if running():
        home = replace(login, port=int(engine.port(name, _PORT)))
        if engine.get_connection_mode() == ConnectionMode.bridge_ip:  # We run in a container beside it.
            home = replace(login, host=engine.bridge_ip(name), port=_PORT)
        elif engine.client.api.base_url.startswith(("http:", "https:", "http+docker://ssh")) and not _is_here(engine):
            raise CannotRun("The container engine is on another machine, whose loopback ports cannot be reached.")
        if comes_up(home, running, 0.02):
            return home
    log = login.redact(started.logs(tail=10).decode(errors="replace"))
    raise CannotRun(f"PostgreSQL did not come up in the image {image}.\n{log}".rstrip())


def _is_here(engine: DockerClient) -> bool:
    return engine.host() in ("localhost", "127.0.0.1", "::1")


def _pull(engine: DockerClient, image: str) -> None:
    """Ahead of the start, because Ctrl-C may cut this short and not that."""
    try:
        engine.client.images.get(image)
    except ImageNotFound:
        try:
            engine.client.images.pull(image)
        except _FAILURES as error:
            raise CannotRun(f"Cannot get the image {image}.\n{getattr(error, 'explanation', error)}") from None


def _remove(engine: DockerClient, name: str) -> None:
    with suppress(NotFound):
        engine.client.api.remove_container(name, force=True, v=True)


def _remove_abandoned(engine: DockerClient) -> None:
    """Several machines may share an engine. Of another's containers, only those that have ended are removed."""
    for container in engine.client.api.containers(all=True, filters={"label": MACHINE_LABEL}):
        labels = container["Labels"]
        ours = labels[MACHINE_LABEL] == _machine()
        if not _alive(int(labels[PROCESS_LABEL])) if ours else container["State"] == "exited":
            with suppress(*_FAILURES):  # Another run may be removing it too.
                _remove(engine, container["Id"])


def _machine() -> str:
    """Names the space in which our process id has its meaning."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _alive(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return psutil.pid_exists(pid)
