const http = require("node:http");
const { json } = require("node:stream/consumers");
const { Pool } = require("pg");

const pool = new Pool({ connectionString: process.env.DATABASE_URL });
// Without listeners, node-pg ends the process when a connection is lost.
pool.on("error", (error) => console.error(error.message));
pool.on("connect", (client) => client.on("error", () => {}));

const CONFLICT = [409, { error: "The order is not in a state that allows this." }];

async function transaction(work) {
  const client = await pool.connect();
  try {
    await client.query("begin");
    const result = await work(client);
    await client.query("commit");
    client.release();
    return result;
  } catch (error) {
    client.release(error);
    throw error;
  }
}

async function place({ headers, body }) {
  const key = headers["idempotency-key"];
  await pool.query("insert into orders (request_key, item) values ($1, $2) on conflict do nothing", [key, body.item]);
  const { rows } = await pool.query("select id from orders where request_key = $1", [key]);
  return [201, rows[0]];
}

async function pick() {
  const { rows } = await pool.query(`
    update orders set status = 'packing', ticket = ticket + 1, packing_until = now() + interval '10 minutes'
    where id = (select id from orders where status = 'placed' order by id limit 1 for update skip locked)
    returning id, ticket`);
  return [200, { order: rows[0] ?? null }];
}

function ship({ id, body }) {
  return transaction(async (client) => {
    const { rowCount } = await client.query(
      "update orders set status = 'shipped', packing_until = null where id = $1 and status = 'packing' and ticket = $2",
      [id, body.ticket],
    );
    if (!rowCount) return CONFLICT;
    await client.query("insert into parcel (order_id) values ($1)", [id]);
    return [200, {}];
  });
}

async function release() {
  const { rows } = await pool.query(
    "update orders set status = 'placed', packing_until = null where packing_until < now() returning id",
  );
  return [200, rows];
}

function cancel({ id }) {
  return transaction(async (client) => {
    const { rows } = await client.query("select status from orders where id = $1 for update", [id]);
    if (rows[0]?.status !== "placed") return CONFLICT;
    await client.query("update orders set status = 'cancelled', packing_until = null where id = $1", [id]);
    return [200, {}];
  });
}

const routes = {
  "GET /health": () => [200, {}],
  "POST /orders": place,
  "POST /picks": pick,
  "POST /releases": release,
  "POST /orders/:id/ship": ship,
  "POST /orders/:id/cancel": cancel,
};

async function answer(request) {
  const route = routes[`${request.method} ${request.url.replace(/\d+/, ":id")}`];
  if (!route) return [404, {}];
  try {
    const body = request.method === "POST" ? await json(request) : null;
    return await route({ id: request.url.match(/\d+/)?.[0], headers: request.headers, body });
  } catch (error) {
    console.error(error.message);
    return [500, { error: "Internal error." }];
  }
}

http
  .createServer(async (request, response) => {
    const [status, body] = await answer(request);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  })
  .listen(process.env.PORT, process.env.HOST);
