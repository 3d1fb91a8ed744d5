"""Chooses where scratch databases are made, and removes what was made."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from statefence.postgres.cleanup import cleanup
from statefence.postgres.local import start_local
from statefence.postgres.remote import join_server
from statefence.postgres.server import Server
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
    return start_local(stack)
