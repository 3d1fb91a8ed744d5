// Serves the functions that a graphile-worker pool calls. The package exports them only by their paths.
import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { getUtilsAndReleasersFromOptions } from 'graphile-worker/dist/lib.js'
import { batchCompleteJobs } from 'graphile-worker/dist/sql/completeJobs.js'
import { batchFailJobs } from 'graphile-worker/dist/sql/failJobs.js'
import { batchGetJobs } from 'graphile-worker/dist/sql/getJobs.js'
import { resetLockedAt } from 'graphile-worker/dist/sql/resetLockedAt.js'
import { getTaskDetails } from 'graphile-worker/dist/taskIdentifiers.js'

const [options] = await getUtilsAndReleasersFromOptions({ connectionString: process.env.DATABASE_URL })
const shared = [options, options.withPgClient]
const tasks = { task () {} }
await getTaskDetails(...shared, tasks)

const routes = {
  '/get': () => batchGetJobs(...shared, tasks, randomUUID(), null, 1),
  '/complete': job => batchCompleteJobs(...shared, job.locked_by, [job]),
  '/fail': job => batchFailJobs(...shared, job.locked_by, [{ job, message: 'failed' }]),
  '/reset': () => resetLockedAt(...shared)
}

createServer(async (request, reply) => {
  if (request.method !== 'POST') return reply.end()
  try {
    reply.end(JSON.stringify(await routes[request.url](await json(request))))
  } catch (error) {
    reply.writeHead(500).end(error.message)
  }
}).listen(process.env.PORT, '127.0.0.1')
