import os

import psycopg

conn = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


class NotOpen(Exception):
    pass


def take(id):
    with conn.transaction():
        read = conn.execute("select state from ticket where id = %s" + os.environ["TICKET_LOCK"], [id])
        if read.fetchone() != ("open",):
            raise NotOpen
        conn.execute("update ticket set state = 'taken' where id = %s", [id])
