"""The temporary folders of local clusters. A run locks its own, so an unlocked one was left by a killed run."""

import fcntl
import os
import shutil
import signal
import socket
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from statefence.postgres.cleanup import uninterrupted
from statefence.suite.errors import CannotRun

# A lock on a network file system may not be seen from another machine, so each keeps to its own folders.
PREFIX = f"statefence-pg-{zlib.crc32(socket.gethostname().encode()):08x}-"
# A socket's whole path has room for 103 bytes on macOS.
_LONGEST_PARENT = 103 - len(f"/{PREFIX}12345678/cluster/.s.PGSQL.65535")
_LOCKED = "locked"
_SECONDS_TO_LOCK = 60


def claim_folder(stack: ExitStack, reachable: Callable[[Path], bool]) -> Path:
    """A new folder that the server's user can reach. It goes when `stack` unwinds."""
    parents = dict.fromkeys(Path(path).resolve() for path in (tempfile.gettempdir(), "/tmp", "/var/tmp"))
    for parent in parents:
        for left in parent.glob(f"{PREFIX}*"):
            _remove_if_abandoned(left)
    for parent in parents:
        # Both libpq and the server read a comma in a socket's folder as the end of an item.
        if len(bytes(parent)) > _LONGEST_PARENT or "," in str(parent):
            continue
        if os.access(parent, os.W_OK) and reachable(parent):
            with uninterrupted():
                folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
                lock = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, lock)
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                fcntl.flock(lock, fcntl.LOCK_EX)
                (folder / _LOCKED).touch()
            return folder
    raise CannotRun("No temporary folder suits a PostgreSQL cluster. Set TMPDIR to a short path open to all users.")


def end_processes_in(folder: Path) -> None:
    """Ends the server processes that work in `folder`. A stored process id may have passed to another process."""
    # Root in a container may not read the working folder of another user's process, but may read its arguments.
    found = [
        process
        for process in psutil.process_iter(["name", "cwd", "cmdline"])
        if process.info["name"] in ("postgres", "initdb")
        and any(f"{folder}/" in place for place in (f"{process.info['cwd']}/", *(process.info["cmdline"] or ())))
    ]
    for process in found:
        with suppress(psutil.Error):
            process.send_signal(signal.SIGQUIT)
    deadline = time.monotonic() + 5
    for process in found:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)
            process.kill()


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError), ExitStack() as stack:
        lock = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW | os.O_DIRECTORY)
        stack.callback(os.close, lock)
        status = os.fstat(lock)
        was_locked = (folder / _LOCKED).exists() or time.time() - status.st_mtime > _SECONDS_TO_LOCK
        if status.st_uid == os.geteuid() and was_locked:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            end_processes_in(folder)
            shutil.rmtree(folder)
