"""Chooses where scratch databases are made, and removes what was made."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from statefence.postgres.cleanup import cleanup
from statefence.postgres.local import start_local
from statefence.postgres.remote import join_server
from statefence.postgres.server import Server
from statefence.postgres.throwaway import NO_ENGINE
from statefence.suite.errors import CannotRun
from statefence.suite.settings import PROVIDERS


@contextmanager
def open_server(postgres: str, image: str) -> Iterator[Server]:
    """The server that `postgres` names: `auto`, `container`, `local` or a URL."""
    with cleanup() as stack:
        server = _start(stack, postgres, image) if postgres in PROVIDERS else join_server(postgres)
        stack.callback(server.close)
        if server.shared:
            server.drop_abandoned()
        yield server


def _start(stack: ExitStack, provider: str, image: str) -> Server:
    if provider == "local":
        return start_local(stack)
    try:
        return _start_container(stack, image)
    except CannotRun as error:
        if provider == "container":
            raise CannotRun(f"{error}\nMend that, or use --postgres local or a server's URL.") from None
        reason = str(error).splitlines()[0].rstrip(".")
    stack.close()
    return start_local(stack, f"; {reason[0].lower()}{reason[1:]}")


def _start_container(stack: ExitStack, image: str) -> Server:
    if not _engine_in_sight():
        raise CannotRun(NO_ENGINE)
    from statefence.postgres.container import start_container

    return start_container(stack, image)


def _engine_in_sight() -> bool:
    """Whether any place that testcontainers reads names an engine. Importing it to ask takes half a second."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises for a user without a passwd entry)
    files = {
        home / ".testcontainers.properties": r"(?m)^\s*tc\.host\s*=",
        Path(os.environ.get("DOCKER_CONFIG", home / ".docker"), "config.json"): r'"currentContext"\s*:\s*"(?!default")',
    }
    for path, pattern in files.items():
        with suppress(OSError):
            if re.search(pattern, path.read_text(errors="replace")):
                return True
    host = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"
    named = "DOCKER_CONTEXT" in os.environ or not host.startswith("unix://")
    return named or os.access(host.removeprefix("unix://"), os.W_OK)
