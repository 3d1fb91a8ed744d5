"""Sound ways to end a ticket. Each serves for both `take` and `void`."""

import time

import psycopg

TRIGGER = """
create function needs_counter() returns trigger language plpgsql as $$ begin
    perform from counter where id = 1 for share;
    return null;
end $$;
create trigger needs_counter before update on ticket for each statement execute function needs_counter();
"""


def read_then_write(conn, id, to, lock=""):
    if conn.execute(f"select state from ticket where id = %s {lock}", [id]).fetchone() != ("open",):
        return False
    conn.execute("update ticket set state = %s where id = %s", [to, id])
    return True


def compare_and_set(conn, id, to):
    return conn.execute("update ticket set state = %s where id = %s and state = 'open'", [to, id]).rowcount == 1


def for_update(conn, id, to):
    with conn.transaction():
        return read_then_write(conn, id, to, "for update")


def for_share(conn, id, to):
    with conn.transaction():
        conn.execute(f"select from counter where id = 1 for {'share' if to == 'taken' else 'update'}")
        return compare_and_set(conn, id, to)


def for_share_in_trigger(conn, id, to):
    with conn.transaction():
        if to == "void":
            conn.execute("select from counter where id = 1 for update")
        return compare_and_set(conn, id, to)


def skip_locked(conn, id, to):
    while True:
        with conn.transaction():
            if conn.execute("select from ticket where id = %s for update skip locked", [id]).rowcount:
                return read_then_write(conn, id, to)


def transaction_lock(conn, id, to):
    with conn.transaction():
        conn.execute("select pg_advisory_xact_lock(%s)", [id])
        return read_then_write(conn, id, to)


def session_lock(conn, id, to):
    conn.execute("select pg_advisory_lock(%s)", [id])
    try:
        return read_then_write(conn, id, to)
    finally:
        conn.execute("select pg_advisory_unlock(%s)", [id])


def lock_until_closed(conn, id, to):
    with psycopg.connect(autocommit=True) as own:
        own.execute("select pg_advisory_lock(%s)", [id])
        return read_then_write(own, id, to)


def try_lock(conn, id, to):
    while True:
        with conn.transaction():
            if conn.execute("select pg_try_advisory_xact_lock(%s)", [id]).fetchone()[0]:
                return read_then_write(conn, id, to)
        time.sleep(0.001)


def try_lock_once(conn, id, to):
    with conn.transaction():
        return conn.execute("select pg_try_advisory_xact_lock(%s)", [id]).fetchone()[0] and read_then_write(
            conn, id, to
        )


def serializable(conn, id, to):
    while True:
        try:
            with conn.transaction():
                conn.execute("set transaction isolation level serializable")
                return read_then_write(conn, id, to)
        except psycopg.errors.SerializationFailure:
            continue


def claim(conn):
    """SKIP LOCKED as a queue uses it."""
    oldest = "select id from ticket where state = 'open' order by id limit 1 for update skip locked"
    return conn.execute(f"update ticket set state = 'taken' where id = ({oldest}) returning id").fetchone()
