// Most of the time goes in waiting for deadlines, so those tests run together.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { test } from 'vitest';
import { Listener } from '../../dist/stores/postgres/listener.js';
import { range } from '../support/backlog.js';
import { commit, letter, scratchPool, scratchSchema, sql, storedIds, TERMS, uniqueName } from '../support/postgres.js';
import { ownPostgres, postgresUrl } from '../support/stores.js';

function setUp({ onTestFinished }, poolOptions = {}, options = {}) {
  const schema = scratchSchema(onTestFinished);
  const pool = scratchPool(poolOptions, onTestFinished);
  return { schema, pool, store: postgresStore(pool, { schema, ...options }) };
}

/** A way to the shared server that can be made to hold back what is sent through it. */
async function network({ onTestFinished }) {
  const target = new URL(postgresUrl());
  const links = [];
  const state = { swallowsNew: false };
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect(Number(target.port || 5432), target.hostname);
    for (const socket of [near, far]) socket.on('error', () => {});
    links.push({ near, far });
    if (!state.swallowsNew) near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    for (const { near, far } of links) for (const socket of [near, far]) socket.destroy();
  };
  onTestFinished(close);
  const url = Object.assign(new URL(target), { host: `127.0.0.1:${server.address().port}` });
  return { connectionString: url.href, links, state, close };
}

test.concurrent('a frozen server gives refusals, piles nothing up in the pool, and is used again when it thaws', async (context) => {
  const { expect, onTestFinished } = context;
  const server = await ownPostgres(onTestFinished);
  const pool = scratchPool({ connectionString: server.url }, onTestFinished);
  const store = postgresStore(pool);
  await commit(store, { add: [letter('x')] });

  await server.freeze();
  const results = await Promise.allSettled(range(200).map(() => store.backlog('events').get('x')));
  const { totalCount, waitingCount } = pool;
  await server.thaw();
  expect(new Set(results.map(({ reason }) => reason?.message))).toEqual(
    new Set([
      'PostgreSQL, schema "recloser": the server did not answer in time',
      'PostgreSQL, schema "recloser": no connection came in time: the server is not answering, or the pool is used up',
    ]),
  );
  expect({ totalCount, waitingCount }).toEqual({ totalCount: 1, waitingCount: 0 });
  expect(await storedIds(store)).toEqual(['x']);

  await server.kill();
  await expect(commit(store)).rejects.toThrow('PostgreSQL');
  await server.restart();
  await server.wipe();
  await expect.poll(() => storedIds(store)).toEqual([]);
});

test.concurrent('a pool that its owner has used up is asked once, and gets its connection back', async (context) => {
  const { expect } = context;
  const { pool, store } = setUp(context, { max: 1 });
  const taken = await pool.connect();
  const results = await Promise.allSettled(range(50).map((n) => commit(store, { add: [letter(`e${n}`)] })));
  const { waitingCount } = pool;
  taken.release();
  expect(results.filter(({ reason }) => !reason?.message.includes('the pool is used up'))).toEqual([]);
  expect(waitingCount).toBe(1);
  await expect.poll(() => pool.idleCount).toBe(1);
  expect(await storedIds(store)).toEqual([]);
});

test.concurrent('a handshake that is never answered does not cut the store off for good', async (context) => {
  const { connectionString, links, state, close } = await network(context);
  const { store } = setUp(context, { connectionString });
  context.onTestFinished(close);
  state.swallowsNew = true;
  const first = commit(store);
  await context.expect.poll(() => links.length).toBe(1);
  state.swallowsNew = false;
  await context.expect(first).rejects.toThrow('no connection came in time');
  context.expect(await storedIds(store)).toEqual([]);
});

test.concurrent.for(['the store', "the pool's owner"])(
  'a slow new connection holds up nothing once %s has given an open one back',
  async (holder, context) => {
    const { connectionString, state, close } = await network(context);
    const { pool, store } = setUp(context, { connectionString });
    context.onTestFinished(close);
    await commit(store);
    state.swallowsNew = true;
    const taken = holder === 'the store' ? undefined : await pool.connect();
    const commits = Promise.all(range(5).map((n) => commit(store, { add: [letter(`e${n}`)] })));
    await context.expect.poll(() => pool.totalCount).toBe(2);
    taken?.release();
    await commits;
    context.expect(await storedIds(store)).toHaveLength(5);
    context.expect(pool.totalCount).toBe(2);
  },
);

test.concurrent('a slow new connection does not hold up the first enqueue while the pool has an open one', async (context) => {
  const { connectionString, state, close } = await network(context);
  const { pool, schema, store } = setUp(context, { connectionString });
  context.onTestFinished(close);
  await commit(postgresStore(pool, { schema }));
  const [transaction, spare] = [await pool.connect(), await pool.connect()];
  context.onTestFinished(() => transaction.release());
  spare.release();
  state.swallowsNew = true;
  const enqueuing = { ...TERMS, message: letter('x'), query: (text, values) => transaction.query(text, values) };
  const [, enqueued] = await Promise.all([commit(store), store.backlog('events').enqueue(enqueuing)]);
  context.expect(enqueued).toBe('stored');
});

test.concurrent('a write that arrives after it was given up on changes nothing', async (context) => {
  const { expect } = context;
  const { connectionString, links } = await network(context);
  const { store } = setUp(context, { connectionString, max: 1 });
  await commit(store);
  const { near, far } = links.at(-1);
  const delayed = [];
  near.unpipe(far).on('data', (bytes) => delayed.push(bytes));
  near.resume();
  await expect(commit(store, { add: [letter('late')] })).rejects.toThrow('did not answer in time');
  await commit(store, { add: [letter('next')] });

  far.unpipe(near).resume().end(Buffer.concat(delayed));
  await once(far, 'close');
  expect(await storedIds(store)).toEqual(['next']);
});

test.concurrent('a client that stops reading in the middle of a large reply holds up nobody', async (context) => {
  const { expect } = context;
  const { connectionString, links, close } = await network(context);
  const { schema, store } = setUp(context);
  const stalled = postgresStore(scratchPool({ connectionString }, context.onTestFinished), { schema });
  await commit(store, { add: [letter('large', { payload: { format: 'bytes', bytes: Buffer.alloc(2 ** 24) } })] });
  await commit(stalled);

  const { near, far } = links.at(-1);
  far.unpipe(near);
  const claiming = commit(stalled, { replay: [{ partition: '', lease: 'take', claim: 1 }] }).catch(() => 'cut');
  await expect.poll(() => far.readableLength).toBeGreaterThan(0);
  const { overview, partitions } = await commit(store, { terms: { ...TERMS, owner: 'b' }, add: [letter('x')] });
  expect(overview).toMatchObject({ pending: 2, hasClaims: true });
  expect(partitions).toMatchObject([{ lease: 'theirs' }]);
  close();
  expect(await claiming).toBe('cut');
});

test.concurrent('the listener has a connection of its own, which comes back, and ends with its watchers or the pool', async (context) => {
  const { expect } = context;
  const name = uniqueName();
  const pool = scratchPool({ application_name: name }, context.onTestFinished);
  const backends = () => sql('SELECT pid FROM pg_stat_activity WHERE application_name = $1', [name]);
  const listener = new Listener(pool);
  const heard = [];
  const hears = (payload) =>
    expect.poll(() => sql(`NOTIFY recloser, '${payload}'`).then(() => heard)).toContain(payload);

  const stop = listener.watch((payload) => heard.push(payload));
  await hears(`first ${name}`);
  expect(pool.totalCount).toBe(0);
  await sql('SELECT pg_terminate_backend($1, 5000)', [(await backends())[0].pid]);
  await hears(`second ${name}`);
  stop();
  await expect.poll(backends).toEqual([]);

  listener.watch((payload) => heard.push(payload));
  await hears(`third ${name}`);
  await pool.end();
  await expect.poll(backends).toEqual([]);
});

test('a poll writes nothing, with entries waiting or without', async (context) => {
  let now = 1_000;
  const { schema, store } = setUp(context, {}, { clock: { now: () => now++ } });
  const versions = () => sql(`SELECT ctid, xmin, xmax FROM ${schema}.recloser_backlogs`);
  await commit(store);
  const registered = await versions();
  await Promise.all([commit(store), store.poll()]);
  context.expect(await versions()).toEqual(registered);
  await commit(store, { add: [letter('x')] });
  const before = await versions();
  await commit(store);
  context.expect(await versions()).toEqual(before);
});

test('when the clock is set back, time goes on from where it was', async (context) => {
  let now = 5_000_000;
  const { store } = setUp(context, {}, { clock: { now: () => now } });
  await commit(store, { add: [letter('x', { claim: true })] });
  now -= 3_600_000;
  context.expect((await commit(store)).overview.oldestAge).toBe(0);
  now += TERMS.claimFor;
  context.expect((await commit(store)).abandoned).toMatchObject([{ id: 'x' }]);
});

test('an error with text that PostgreSQL cannot hold is stored all the same', async (context) => {
  const { store } = setUp(context);
  const deliver = () => Promise.reject(new Error('a\0b\ud800🧾'));
  const backlog = createBacklog({ name: 'events', circuit: createCircuit({ name: 'orders' }), store, deliver });
  context.onTestFinished(() => backlog.dispose());
  await backlog.send('unkeyed', { id: 'added' });
  await backlog.send('keyed', { id: 'settled', key: 'k' });
  const { entries } = await backlog.list();
  context.expect(entries.map(({ lastError }) => lastError)).toEqual(['Error: a b 🧾', 'Error: a b 🧾']);
});
