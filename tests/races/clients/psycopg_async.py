import os

import psycopg


async def given(conn, id):
    async with conn.transaction():
        read = await conn.execute("select state from ticket where id = %s" + os.environ["TICKET_LOCK"], [id])
        if await read.fetchone() != ("open",):
            return False
        await conn.execute("update ticket set state = 'taken' where id = %s", [id])
    return True


async def own(dsn, id):
    async with await psycopg.AsyncConnection.connect(dsn) as conn:
        return await given(conn, id)
