import os

import psycopg
from psycopg_pool import ConnectionPool

READ = "select state from ticket where id = %s" + os.environ["TICKET_LOCK"]
WRITE = "update ticket set state = 'taken' where id = %s"
pools = {}


def given(conn, id):
    with conn.transaction():
        if conn.execute(READ, [id]).fetchone() != ("open",):
            return False
        conn.execute(WRITE, [id])
    return True


def own(dsn, id):
    with psycopg.connect(dsn) as conn:
        return given(conn, id)


def prepared_pipeline(conn, id):
    with conn.pipeline(), conn.transaction():
        if conn.execute(READ, [id], prepare=True).fetchone() != ("open",):
            return False
        conn.cursor().executemany("update counter set n = n + 1 where id = %s", [[1], [2]])
        conn.execute(WRITE, [id], prepare=True)
    return True


def savepoints(conn, id):
    with conn.transaction():
        with conn.transaction():
            conn.execute("update counter set n = n + 1 where id = 1")
            raise psycopg.Rollback
        try:
            with conn.transaction():
                conn.execute("insert into counter values (1)")
        except psycopg.errors.UniqueViolation:
            return given(conn, id)


def copying(conn, id):
    with conn.transaction():
        with conn.cursor().copy(f"copy ({READ}) to stdout", [id]) as out:
            if list(out.rows()) != [("open",)]:
                return False
        with conn.cursor().copy("copy counter (id) from stdin") as into:
            into.write_row([1000 + id])
        conn.execute("delete from counter where id > 1000")
        conn.execute(WRITE, [id])
    return True


def pooled(dsn, id, size=3):
    if size not in pools:
        pools[size] = ConnectionPool(dsn, min_size=size, open=True, reconnect_timeout=0.1)
    with pools[size].connection() as conn:
        return given(conn, id)


def pool_of_one(dsn, id):
    return pooled(dsn, id, 1)
