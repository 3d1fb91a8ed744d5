"""Where clients reach the proxy: a loopback port, and a socket in a private folder."""

import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress

from statefence.steps.wire import doorman


class Door:
    def __init__(self) -> None:
        self._temporary = tempfile.mkdtemp(prefix="sf")
        self.folder: str | None = None
        """Of the socket, if there is one."""
        self._inside, outside = socket.socketpair()
        self.descriptor = self._inside.fileno()
        """Readable when a client has arrived."""
        with ExitStack() as stack:
            ends = [stack.enter_context(end) for end in (outside, socket.create_server(("127.0.0.1", 0), backlog=256))]
            self.address: tuple[str, int] = ends[1].getsockname()
            with suppress(OSError):  # The path may be too long for a socket. TCP is only a little slower.
                path = f"{self._temporary}/.s.PGSQL.{self.address[1]}"
                ends.append(stack.enter_context(socket.create_server(path, family=socket.AF_UNIX)))
                self.folder = self._temporary
            descriptors = [end.fileno() for end in ends]
            self._doorman = subprocess.Popen(
                [sys.executable, "-I", "-S", doorman.__file__, *map(str, descriptors)],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )

    def take(self) -> tuple[socket.socket, bool] | None:
        """The next client, and whether it only asks to cancel a statement. None once no more can come."""
        errand, descriptors, _, _ = socket.recv_fds(self._inside, 1, 1)
        if not descriptors:
            return None
        client = socket.socket(fileno=descriptors[0])
        client.set_inheritable(False)
        return client, errand == doorman.CANCEL

    def close(self) -> None:
        self._inside.close()
        self._doorman.kill()
        self._doorman.wait()
        shutil.rmtree(self._temporary, ignore_errors=True)
