import os

import asyncpg

pools = {}


async def pooled(dsn, id, size=3):
    if size not in pools:
        pools[size] = await asyncpg.create_pool(dsn, min_size=1, max_size=size)
    async with pools[size].acquire() as conn, conn.transaction():
        if await conn.fetchval("select state from ticket where id = $1" + os.environ["TICKET_LOCK"], id) != "open":
            return False
        await conn.execute("update ticket set state = 'taken' where id = $1", id)
    return True


async def pool_of_one(dsn, id):
    return await pooled(dsn, id, 1)
