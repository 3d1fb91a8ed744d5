"""Beside `take`, it keeps an idle connection, listens, polls, and starts by sending the statement that `take` does."""

import os
import threading
import time
from contextlib import suppress

import psycopg

DSN = os.environ["DATABASE_URL"]
READ = "select state from ticket where id = %s"
idle = [psycopg.connect(DSN)]


def listen():
    with suppress(psycopg.Error), psycopg.connect(DSN, autocommit=True) as conn:
        conn.execute("listen taken")
        list(conn.notifies())


def poll():
    while True:
        with psycopg.connect(DSN) as conn, suppress(psycopg.OperationalError):
            while True:
                with conn.transaction():
                    conn.execute("select count(*) from ticket where state = 'open'")
                time.sleep(0.002)


def quietly(work):
    with suppress(psycopg.Error):
        work()


for work in (listen, poll):
    threading.Thread(target=quietly, args=[work], daemon=True).start()
with psycopg.connect(DSN) as warm:
    warm.execute(READ + os.environ["TICKET_LOCK"], [0])


def take(dsn, id):
    with psycopg.connect(dsn) as conn:
        if conn.execute(READ + os.environ["TICKET_LOCK"], [id]).fetchone() != ("open",):
            return False
        conn.execute("update ticket set state = 'taken' where id = %s", [id])
        conn.execute("notify taken")
    return True
