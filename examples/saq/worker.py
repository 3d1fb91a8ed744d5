"""The calls that SAQ's clients and workers make, on SAQ's own pool. As a script, it installs the schema."""

import asyncio
import os

from saq import Status
from saq.queue.postgres import PostgresQueue

queue = PostgresQueue.from_url(os.environ["DATABASE_URL"])


async def enqueue(group):
    await queue.connect()
    return await queue.enqueue("task", group_key=group)


async def dequeue():
    await queue.connect()
    # Each worker has a queue object of its own. One that is not connected polls only once.
    return await PostgresQueue(pool=queue.pool).dequeue(poll_interval=1)


async def finish(claim, status):
    await queue.finish(claim, Status(status))


async def abort(key):
    await queue.connect()
    await queue.abort(await queue.job(key), "aborted")


if __name__ == "__main__":
    asyncio.run(queue.connect())
