// Serves pg-boss's own methods as POST /METHOD. A call that affects no job answers 409.
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import PgBoss from 'pg-boss'

const boss = new PgBoss({ connectionString: process.env.DATABASE_URL, supervise: false, schedule: false })
boss.on('error', console.error)
await boss.start()

if (process.argv[2] === 'install') {
  await boss.createQueue('work', { policy: 'stately', retryLimit: 1, retryDelay: 60 })
  process.exit()
}

createServer(async (request, reply) => {
  if (request.method !== 'POST') return reply.end()
  try {
    const result = await boss[request.url.slice(1)](...await json(request))
    reply.writeHead(result === null || result?.affected === 0 ? 409 : 200).end(JSON.stringify(result))
  } catch (error) {
    reply.writeHead(500).end(error.message)
  }
}).listen(process.env.PORT, '127.0.0.1')
