"""The calls that pgqueuer's clients and workers make, one for each event."""

from datetime import timedelta
from uuid import uuid4

from pgqueuer import Queries
from pgqueuer.ports.repository import EntrypointExecutionParameter

queries = Queries.from_psycopg_connection
MINUTE = timedelta(minutes=1)


async def enqueue(conn, dedupe_key):
    return await queries(conn).enqueue("task", None, dedupe_key=dedupe_key)


async def dequeue(conn):
    entrypoints = {"task": EntrypointExecutionParameter(concurrency_limit=1)}
    return await queries(conn).dequeue(10, entrypoints, uuid4(), None, heartbeat_timeout=MINUTE)


async def heartbeat(conn, id):
    await queries(conn).update_heartbeat([id])


async def finish(conn, claim, status):
    await queries(conn).log_jobs([(claim, status, None)])


async def retry(conn, claim):
    await queries(conn).retry_job(claim, MINUTE, None)


async def cancel(conn, id):
    await queries(conn).mark_job_as_cancelled([id])


async def requeue(conn, id):
    await queries(conn).requeue_jobs([id])
