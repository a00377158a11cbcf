// The entry for Bun and Deno, which load the built package and its dependencies as they are.
import { Redis } from 'ioredis';
import pg from 'pg';
import { createBacklog, createCircuit } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { postgresStore } from 'recloser/postgres';
import { redisStore } from 'recloser/redis';
import { sqliteStore } from 'recloser/sqlite';
import { testStore } from 'recloser/testing';
import { createActions, createHandler } from './program.js';

const places = JSON.parse(process.env.PLACES);
const { actions, circuits } = createActions(places);

for (const member of ['first', 'second']) {
  const store = redisStore(new Redis(places.redis), { prefix: places.namespace });
  circuits[member] = createCircuit({ name: 'fleet', store, trip: { consecutive: 2 }, cooldown: 60_000 });
}

const store = postgresStore(new pg.Pool({ connectionString: places.postgres }), { schema: places.namespace });
const post = (body) => fetch(`${places.service}/entries`, { method: 'POST', body });
const backlogOf = (name, deliver) =>
  createBacklog({ name, store, deliver, circuit: createCircuit({ name, cooldown: 50 }) });
const backlogs = {
  answering: backlogOf('answering', post),
  silent: backlogOf('silent', async (body) => void (await post(body))),
};

actions.send = async (_, { backlog, payload }) => (await backlogs[backlog].send(payload, { key: 'one' })).status;
actions.list = (_, { backlog }) => backlogs[backlog].list();
actions.stats = (_, { backlog }) => backlogs[backlog].stats();
actions.sqlite = async (circuit, { path }) => {
  const backlog = createBacklog({
    name: 'local',
    circuit,
    store: path ? sqliteStore(path) : testStore(),
    deliver: () => true,
  });
  await backlog.enqueue('entry');
  await backlog.drained();
  return 'delivered';
};
actions.admin = async (circuit) => (await serveAdmin(circuit, { listen: '127.0.0.1:0' })).url;

const handler = createHandler({ actions, circuits });
const address = { hostname: '127.0.0.1', port: places.port };
if (globalThis.Bun) Bun.serve({ ...address, idleTimeout: 0, fetch: handler });
else Deno.serve(address, handler);
