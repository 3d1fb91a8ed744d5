"""What the servers that we start have in common: their settings, their login and the wait for them."""

import hashlib
import hmac
import os
import secrets
import time
from base64 import b64encode
from collections.abc import Callable

import psycopg

from statefence.postgres.database import Database

NO_ENGINE = "No container engine answers."
START_SECONDS = 60
SETTINGS = {
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "wal_init_zero": "off",
    "max_wal_size": "256MB",
    "autovacuum": "off",
    "jit": "off",
    "shared_buffers": "32MB",
    "max_connections": str(max(200, 16 * (os.cpu_count() or 1))),
    # A migration of thousands of tables in one transaction holds a lock on each, and on each index.
    "max_locks_per_transaction": "128",
    # These segments then lie in the data folder, and go with it however the server ends.
    "dynamic_shared_memory_type": "mmap",
    # Refusals are errors, and a walk makes thousands each second.
    "log_min_messages": "fatal",
    "log_checkpoints": "off",
}
ARGUMENTS = [word for name, value in SETTINGS.items() for word in ("-c", f"{name}={value}")]


def new_login(port: int = 0, socket: str | None = None) -> Database:
    """The superuser's way into a new server, with a random password."""
    return Database("postgres", "127.0.0.1", port, "postgres", secrets.token_hex(16), socket=socket, plain=True)


def verifier(password: str) -> str:
    """A SCRAM verifier of one round. The usual 4,096 cost milliseconds a login, and a random password needs none."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    parts = (salt, stored, hmac.digest(salted, b"Server Key", "sha256"))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(b64encode(part).decode() for part in parts))


def comes_up(home: Database, running: Callable[[], bool], pause: float) -> bool:
    """Waits until the server accepts a login. False if it ends first, or takes too long."""
    deadline = time.monotonic() + START_SECONDS
    while running() and time.monotonic() < deadline:
        try:
            home.connect().close()
        except psycopg.OperationalError:
            time.sleep(pause)
        else:
            return True
    return False
