import pg from 'pg';
import { createBacklog, createCircuit, createCircuitGroup } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startPostgres } from '../../tools/store-servers.js';
import { range, setUpBacklog } from '../support/backlog.js';
import { errorOf, record } from '../support/circuit.js';
import { seededClock } from '../support/clock.js';
import { scratchPool, scratchSchema, sql } from '../support/postgres.js';

/** The backlog's clock stands still, so it never polls: only an announcement or a question makes it look. */
function setUp({ max = 10, schema = scratchSchema(), ...options } = {}) {
  const pool = scratchPool({ max });
  const received = [];
  const circuit = (options.partition ? createCircuitGroup : createCircuit)({ name: 'orders', clock: seededClock() });
  const store = postgresStore(pool, { schema });
  const deliver = (payload) => void received.push(payload);
  const backlog = createBacklog({ name: 'events', circuit, store, deliver, ...options });
  onTestFinished(() => backlog.dispose());
  async function begin(level = 'READ COMMITTED') {
    const client = await scratchPool().connect();
    onTestFinished(() => client.release(true));
    await client.query(`BEGIN ISOLATION LEVEL ${level}`);
    return client;
  }
  const inSql = (args) => sql(`SELECT ${schema}.recloser_enqueue('events', ${args}) AS id`);
  return { backlog, circuit, store, pool, schema, received, begin, inSql };
}

test('without a transaction it stores and never tries first, and SQLite refuses a transaction with the reason', async () => {
  const { backlog, service, quiet } = setUpBacklog();
  const { id } = await backlog.enqueue('a');
  await quiet();
  expect(service.attempts).toMatchObject([{ id, replay: true }]);
  await expect(backlog.enqueue('b', { transaction: async () => {} })).rejects.toThrow(
    'transaction needs a postgresStore',
  );
});

describe('in a transaction', () => {
  test('the entry is delivered if the transaction commits, and only then', async () => {
    const { backlog, received, begin } = setUp();
    const [kept, undone] = [await begin(), await begin()];
    const { id } = await backlog.enqueue(Uint8Array.of(0, 255), {
      transaction: (text, values) => kept.query(text, values),
    });
    await backlog.enqueue('undone', { transaction: undone });
    expect([await backlog.result(id), received]).toEqual([undefined, []]);
    await Promise.all([kept.query('COMMIT'), undone.query('ROLLBACK')]);
    await backlog.drained();
    expect(received).toEqual([Uint8Array.of(0, 255)]);
    expect(await backlog.result(id)).toMatchObject({ state: 'delivered', attempts: 1 });
  });

  test("it needs none of the pool's connections, even to set up the schema", async () => {
    const pool = scratchPool({ max: 1 });
    const client = await pool.connect();
    const { backlog, received } = setUp({ store: postgresStore(pool, { schema: scratchSchema() }) });
    await client.query('BEGIN');
    await backlog.enqueue('a', { transaction: client });
    await client.query('COMMIT');
    client.release();
    await backlog.drained();
    expect(received).toEqual(['a']);
    await expect(backlog.enqueue('b', { transaction: pool })).rejects.toThrow('transaction is a pool');
  });

  test('an open one holds up neither its key nor its id, and commits that come late are not missed', async () => {
    const { backlog, received, begin } = setUp();
    const [slow, quick] = [await begin(), await begin()];
    await backlog.enqueue('slow', { id: 'x', key: 'k', transaction: slow });
    await backlog.enqueue('quick', { key: 'k', transaction: quick });
    await quick.query('COMMIT');
    await backlog.send('sent', { id: 'x', key: 'k' });
    await backlog.drained();
    await slow.query('COMMIT');
    await backlog.drained();
    expect(received).toEqual(['quick', 'sent', 'slow']);
  });

  test('a send goes behind its key, even in an inbox that takes several commits to empty', async () => {
    const { backlog, store, schema } = setUp();
    await backlog.stats();
    await backlog.dispose();
    await sql(`SELECT ${schema}.recloser_enqueue('events', to_jsonb(n), CASE WHEN n > 4000 THEN 'k' END, 'e' || n)
      FROM generate_series(1, 4002) n`);
    expect(await store.backlogs()).toMatchObject([{ name: 'events', pending: 4_002, dead: 0 }]);
    expect(await store.backlog('events').get('e4002')).toMatchObject({ state: 'pending', key: 'k' });
    expect(await store.backlog('events').storedAmong(['e4002', 'e4003'])).toEqual(['e4002']);
    const next = setUp({ schema });
    const [{ status }, { pending }] = await Promise.all([
      next.backlog.send('last', { key: 'k' }),
      next.backlog.stats(),
    ]);
    expect([status, pending]).toEqual(['queued', 4_003]);
    await next.backlog.drained();
    expect(next.received.filter((n) => n === 'last' || n > 4_000)).toEqual([4_001, 4_002, 'last']);
  });

  test.each([
    ['maxEntries', 3],
    ['maxBytes', 9],
  ])('past %s it fails in the transaction, which cannot then commit', async (limit, most) => {
    const { backlog, circuit, begin, inSql } = setUp({ [limit]: most });
    circuit.hold('open');
    await backlog.send('a');
    const transaction = await begin();
    await backlog.enqueue('b', { transaction });
    await backlog.enqueue('c', { transaction });
    const wrapping = (text, values) =>
      transaction.query(text, values).catch((cause) => Promise.reject(new Error('ORM', { cause })));
    expect((await errorOf(backlog.enqueue('d', { transaction: wrapping }))).code).toBe('BACKLOG_FULL');
    expect((await errorOf(backlog.enqueue('e', { transaction }))).code).toBe('25P02');
    expect((await transaction.query('COMMIT')).command).toBe('ROLLBACK');
    for (const _ of range(2)) await inSql(`'"f"'`);
    await expect(inSql(`'"g"'`)).rejects.toThrow('BACKLOG_FULL');
    expect((await backlog.stats()).pending).toBe(3);
  });

  test('a stored id adds nothing with the same payload, and is refused with another', async () => {
    const { backlog, circuit, begin, inSql } = setUp();
    circuit.hold('open');
    await backlog.send({ b: 1, a: 2 }, { id: 'x' });
    expect(await inSql(`'{"a": 2, "b": 1}', NULL, 'x'`)).toEqual([{ id: 'x' }]);
    const transaction = await begin();
    await backlog.enqueue('y', { id: 'y', transaction });
    await backlog.enqueue('y', { id: 'y', transaction });
    await transaction.query('COMMIT');
    expect((await errorOf(backlog.enqueue('other', { id: 'x', transaction }))).code).toBe('ENTRY_CONFLICT');
    expect((await errorOf(backlog.enqueue(new Date(), { transaction }))).code).toBe('INVALID_PAYLOAD');
    expect((await backlog.stats()).pending).toBe(2);
  });

  test('of two open ones with one id, a different payload is kept as dead, and the same one adds nothing', async () => {
    const { backlog, begin } = setUp();
    const dead = record(backlog, 'dead');
    await backlog.stopReplay();
    const clients = [await begin(), await begin(), await begin()];
    for (const [n, payload] of ['a', 'a', 'b'].entries())
      await backlog.enqueue(payload, { id: 'x', transaction: clients[n] });
    for (const client of clients) await client.query('COMMIT');
    expect(await backlog.stats()).toMatchObject({ pending: 1, dead: 1 });
    expect(await backlog.get(dead[0].id)).toMatchObject({ payload: 'b', cause: 'ENTRY_CONFLICT' });
  });

  test('a conflicting entry is kept even if other entries have ids like the one it is given', async () => {
    const { backlog, begin } = setUp();
    await backlog.stopReplay();
    await Promise.all([1, 2, 3].map((ticket) => backlog.enqueue('other', { id: `x~${ticket}` })));
    const clients = [await begin(), await begin()];
    for (const [payload, transaction] of clients.entries()) await backlog.enqueue(payload, { id: 'x', transaction });
    for (const client of clients) await client.query('COMMIT');
    expect(await backlog.stats()).toMatchObject({ pending: 4, dead: 1 });
  });

  test('one message from the library and from SQL, in two open ones, is stored once', async () => {
    const { backlog, begin, schema } = setUp();
    await backlog.stopReplay();
    const clients = [await begin(), await begin()];
    await backlog.enqueue({ b: 1, a: 2 }, { id: 'x', key: 'k', transaction: clients[0] });
    await clients[1].query(`SELECT ${schema}.recloser_enqueue('events', '{"a": 2, "b": 1}', 'k', 'x')`);
    for (const client of clients) await client.query('COMMIT');
    expect(await backlog.stats()).toMatchObject({ pending: 1, dead: 0 });
  });

  test('a conflict of the longest ids, with payloads that jsonb cannot hold, leaves an entry that can be dropped', async () => {
    const { backlog, begin } = setUp();
    const dead = record(backlog, 'dead');
    await backlog.stopReplay();
    const clients = [await begin(), await begin()];
    for (const [n, transaction] of clients.entries())
      await backlog.enqueue(`\0${n}`, { id: 'x'.repeat(512), transaction });
    for (const client of clients) await client.query('COMMIT');
    expect(await backlog.stats()).toMatchObject({ pending: 1, dead: 1 });
    expect(await backlog.drop(dead[0].id)).toBe(1);
  });

  test('a function that builds the statement and never runs it is refused', async () => {
    const { backlog } = setUp();
    await expect(backlog.enqueue('a', { transaction: (text, values) => ({ text, values }) })).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining('gave no promise'),
    });
  });
});

describe('the wake-up', () => {
  /** A backlog that delivers, and one on another store that does not. Neither polls, and the first is listening. */
  async function setUpPair() {
    const consumer = setUp();
    const producer = setUp({ schema: consumer.schema });
    await Promise.all([consumer.backlog.stats(), producer.backlog.stopReplay()]);
    const heard = [];
    onTestFinished(consumer.store.onEnqueue((name) => heard.push(name)));
    await expect.poll(() => notify(consumer.schema, 'other').then(() => heard)).toContain('other');
    return { ...consumer, producer };
  }
  const notify = (schema, backlog) => sql(`NOTIFY recloser, '${JSON.stringify({ schema, backlog })}'`);

  /** A transaction is watched for a second of real time. This stops that time, so a busy machine cannot use it up. */
  function stopTime() {
    const now = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
    onTestFinished(() => now.mockRestore());
    return now;
  }

  /** The announcer's statements for this schema, as they are sent. */
  function recordLooks(schema) {
    const query = vi.spyOn(pg.Client.prototype, 'query');
    onTestFinished(() => query.mockRestore());
    const isLook = ([statement]) => statement.values?.[0]?.includes?.(`"${schema}","operation":"announce"`);
    return () => query.mock.calls.filter(isLook).length;
  }

  test("it reaches another process after the commit, and needs no connection of the producer's pool", async () => {
    const { schema, received, producer } = await setUpPair();
    const looks = recordLooks(schema);
    const clients = await Promise.all(range(10).map(() => producer.pool.connect()));
    onTestFinished(() => clients.forEach((client) => void client.release()));
    stopTime();
    await clients[0].query('BEGIN');
    await producer.backlog.enqueue('a', { transaction: clients[0] });
    await expect.poll(looks).toBeGreaterThan(2);
    await clients[0].query('COMMIT');
    await expect.poll(() => received).toEqual(['a']);
  });

  test('it does not wait for another transaction that stays open', async () => {
    const { received, producer, begin } = await setUpPair();
    const [slow, quick] = [await begin(), await begin()];
    // With its pool used up, the producer cannot take the entry in before the announcer has seen it.
    const clients = await Promise.all(range(10).map(() => producer.pool.connect()));
    onTestFinished(() => clients.forEach((client) => void client.release()));
    stopTime();
    await producer.backlog.enqueue('slow', { transaction: slow });
    await producer.backlog.enqueue('quick', { transaction: quick });
    await quick.query('COMMIT');
    await expect.poll(() => received).toEqual(['quick']);
  });

  test('it comes even if the backlog is disposed before the commit', async () => {
    const { received, producer, begin } = await setUpPair();
    const transaction = await begin();
    stopTime();
    await producer.backlog.enqueue('a', { transaction });
    await producer.backlog.dispose();
    await transaction.query('COMMIT');
    await expect.poll(() => received).toEqual(['a']);
  });

  test.each(['is rolled back', 'stays open for a second'])(
    'a transaction that %s is watched no longer',
    async (end) => {
      const schema = scratchSchema();
      const store = postgresStore(scratchPool({ application_name: schema, max: 1, idleTimeoutMillis: 0 }), { schema });
      const { backlog, begin } = setUp({ store });
      await backlog.stats();
      const transaction = await begin();
      const now = stopTime();
      await backlog.enqueue('a', { transaction });
      await backlog.dispose();
      // Besides the pool's connection there is the listener's, which only the announcer now keeps open.
      const connections = () => sql('SELECT FROM pg_stat_activity WHERE application_name = $1', [schema]);
      await expect.poll(connections).toHaveLength(2);
      if (end === 'is rolled back') await transaction.query('ROLLBACK');
      else now.mockReturnValue(performance.now() + 1_001);
      await expect.poll(connections).toHaveLength(1);
    },
  );

  test("a caller of recloser_enqueue can send it with the docs' NOTIFY", async () => {
    const { schema, received, inSql } = await setUpPair();
    await inSql(`'"a"'`);
    await notify(schema, 'events');
    await expect.poll(() => received).toEqual(['a']);
  });

  // PostgreSQL refuses to prepare a transaction that has used NOTIFY, so this also shows that none takes its lock.
  test('it is no part of the transaction, which can therefore be prepared for a two-phase commit', async () => {
    const server = await startPostgres({ max_prepared_transactions: 1 });
    onTestFinished(() => server.stop());
    const pool = scratchPool({ connectionString: server.url });
    const { backlog, received } = setUp({ store: postgresStore(pool) });
    const transaction = await pool.connect();
    onTestFinished(() => transaction.release());
    await transaction.query('BEGIN');
    await backlog.enqueue('a', { key: 'k', transaction });
    await transaction.query(`SELECT recloser.recloser_enqueue('events', '"b"', 'k'); PREPARE TRANSACTION 'order'`);
    expect((await backlog.stats()).pending).toBe(0);
    await pool.query(`COMMIT PREPARED 'order'`);
    await backlog.drained();
    expect(received).toEqual(['a', 'b']);
  });
});

describe('serializable transactions', () => {
  test.each([
    ['no options', {}, () => ({})],
    ['ids', {}, (n) => ({ id: `e${n}` })],
    ['one key', {}, () => ({ key: 'k' })],
    ['one id', {}, () => ({ id: 'x' })],
    ['maxEntries near', { maxEntries: 9 }, () => ({})],
    ['maxBytes near', { maxBytes: 100 }, () => ({})],
  ])('they all commit, with %s', async (_, limits, labelsOf) => {
    const { backlog, schema, begin } = setUp(limits);
    await backlog.stopReplay();
    await backlog.enqueue('stored', { id: 'stored' });
    // After another backlog's entries, the tickets alone cannot show that there is room.
    await sql(`SELECT ${schema}.recloser_enqueue('other', '1') FROM generate_series(1, 10)`);
    const clients = await Promise.all(range(4).map(() => begin('SERIALIZABLE')));
    for (const [n, transaction] of clients.entries()) {
      await backlog.enqueue('stored', { id: 'stored', transaction });
      await backlog.enqueue(1, { ...labelsOf(n), transaction });
    }
    for (const [n, client] of clients.entries()) {
      const { key, id } = labelsOf(4 + n);
      await client.query(`SELECT ${schema}.recloser_enqueue('events', '1', $1, $2)`, [key, id]);
    }
    for (const client of clients) await client.query('COMMIT');
    expect(await backlog.stats()).toMatchObject({ pending: labelsOf(0).id === 'x' ? 2 : 9, dead: 0 });
  });

  test('a conflict with a stored entry is refused, and one with a row of the inbox is kept as dead', async () => {
    const { backlog, begin } = setUp();
    await backlog.stopReplay();
    const transaction = await begin('SERIALIZABLE');
    for (const payload of ['a', 'b']) await backlog.enqueue(payload, { id: 'x', transaction });
    await transaction.query('COMMIT');
    expect(await backlog.stats()).toMatchObject({ pending: 1, dead: 1 });
    const later = backlog.enqueue('c', { id: 'x', transaction: await begin('SERIALIZABLE') });
    expect((await errorOf(later)).code).toBe('ENTRY_CONFLICT');
  });
});

describe.each(['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'])('under %s', (level) => {
  test.each([
    ['dropped', 'a'],
    ['dropped', 'another payload'],
    ['dropped from the inbox', 'a'],
    ['delivered', 'a'],
  ])('an id that was %s since the snapshot is stored again, with %j', async (fate, payload) => {
    const { backlog, circuit, received, begin, inSql } = setUp();
    circuit.hold('open');
    await backlog.stats();
    if (fate === 'dropped from the inbox') await inSql(`'"a"', NULL, 'x'`);
    else await backlog.enqueue('a', { id: 'x' });
    const transaction = await begin(level);
    await transaction.query('SELECT');
    await backlog.stats();
    if (fate !== 'delivered') expect(await backlog.drop('x')).toBe(1);
    circuit.release();
    await backlog.drained();
    received.length = 0;

    await backlog.enqueue(payload, { id: 'x', transaction });
    await transaction.query('COMMIT');
    await backlog.drained();
    expect(received).toEqual([payload]);
  });

  test('an id that is still pending adds nothing, even to a full backlog', async () => {
    const { backlog, begin } = setUp({ maxEntries: 1 });
    await backlog.stopReplay();
    await backlog.enqueue('a', { id: 'x' });
    const transaction = await begin(level);
    await backlog.enqueue('a', { id: 'x', transaction });
    await transaction.query('COMMIT');
    expect((await backlog.stats()).pending).toBe(1);
  });

  test.each([
    ['maxEntries', 3],
    ['maxBytes', 9],
  ])(
    "%s counts the stored entries and the transaction's own, but not those that it has undone",
    async (limit, most) => {
      const { backlog, schema, begin } = setUp({ [limit]: most });
      await backlog.stopReplay();
      await backlog.enqueue('a');
      const transaction = await begin(level);
      await backlog.enqueue('b', { transaction });
      await transaction.query(`SELECT ${schema}.recloser_enqueue('other', '"c"'); SAVEPOINT before`);
      await backlog.enqueue('d', { transaction });
      await transaction.query('ROLLBACK TO before');
      await backlog.enqueue('e', { transaction });
      expect((await errorOf(backlog.enqueue('f', { transaction }))).code).toBe('BACKLOG_FULL');
      await transaction.query(`ROLLBACK; BEGIN ISOLATION LEVEL ${level}`);
      for (const payload of ['g', 'h']) await backlog.enqueue(payload, { transaction });
    },
  );
});

describe('the rows of the inbox that 300 enqueues read', () => {
  async function setUpInbox(options) {
    const { backlog, schema, begin } = setUp(options);
    await backlog.stats();
    await backlog.dispose();
    const client = await begin();
    const skipTickets = `SELECT setval('${schema}.recloser_tickets', nextval('${schema}.recloser_tickets') + 20000000)`;
    const enqueue = (payload) => `SELECT ${schema}.recloser_enqueue('events', ${payload})`;
    const read = `SELECT pg_stat_get_xact_tuples_returned('${schema}.recloser_inbox_pkey'::regclass)::integer AS count`;
    return { client, skipTickets, enqueue, rowsRead: async () => (await client.query(read)).rows[0].count };
  }

  test('they are few in one transaction, after other backlogs have taken millions of entries', async () => {
    const { client, skipTickets, enqueue, rowsRead } = await setUpInbox();
    await client.query(`${enqueue(`'0'`)}; ${skipTickets}; ${enqueue('to_jsonb(n)')} FROM generate_series(1, 299) n`);
    expect(await rowsRead()).toBeLessThan(600);
  });

  test('they are few in a transaction each, while no process takes them in', async () => {
    const { client, skipTickets, enqueue, rowsRead } = await setUpInbox();
    await client.query(skipTickets);
    // A server's counts last only for a transaction. So this forgets what a commit would.
    await client.query(`${enqueue(`'0'`)}; RESET recloser.tallies;`.repeat(300));
    expect(await rowsRead()).toBeLessThan(600);
  });

  test('they are few if large payloads fill the backlog up to maxEntries', async () => {
    const { client, enqueue, rowsRead } = await setUpInbox({ maxEntries: 300 });
    await client.query(`${enqueue(`to_jsonb(repeat('x', 5000))`)} FROM generate_series(1, 300)`);
    expect(await rowsRead()).toBeLessThan(600);
    await expect(client.query(enqueue(`'0'`))).rejects.toThrow('BACKLOG_FULL');
  });
});

describe('recloser_enqueue', () => {
  test.each([
    ['NULL', 'it is NULL'],
    [`'{"id": 9007199254740993}'`, 'JavaScript would change the number 9007199254740993'],
    [`(repeat('[', 502) || repeat(']', 502))::jsonb`, 'nested more than 500 deep'],
    [`'1', ''`, '1 to 512 characters'],
    [`'1', NULL, repeat('x', 513)`, '1 to 512 characters'],
  ])('it refuses %s', async (args, reason) => {
    const { backlog, inSql } = setUp();
    await backlog.stats();
    await expect(inSql(args)).rejects.toThrow(reason);
  });

  test('its entries get their partitions from the program, and keep their order with later sends', async () => {
    const deliver = vi.fn();
    const { backlog, schema } = setUp({ partition: ({ to }) => to, deliver });
    await backlog.stats();
    await sql(`SELECT ${schema}.recloser_enqueue('events', jsonb_build_object('to', 'c' || n % 2, 'n', n + 0.1), 'k')
      FROM generate_series(0, 5) n`);
    await backlog.send({ to: 'c0', n: 6 }, { key: 'k' });
    await backlog.drained();
    const to = (name) => deliver.mock.calls.filter(([, { partition }]) => partition === name).map(([{ n }]) => n);
    expect([to('c0'), to('c1')]).toEqual([
      [0.1, 2.1, 4.1, 6],
      [1.1, 3.1, 5.1],
    ]);
  });
});
