import { createBacklog, createCircuit, createCircuitGroup } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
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

  test('a commit wakes the replay without a poll', async () => {
    const { backlog, received, inSql } = setUp();
    await backlog.stats();
    await expect.poll(() => inSql(`'"a"'`).then(() => received)).toContain('a');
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

  test('serializable transactions do not conflict through it', async () => {
    const { backlog, received, begin } = setUp();
    await backlog.stats();
    const clients = [await begin('SERIALIZABLE'), await begin('SERIALIZABLE')];
    for (const n of range(4)) await backlog.enqueue(n, { transaction: clients[n % 2] });
    for (const client of clients) await client.query('COMMIT');
    await backlog.drained();
    expect(received.toSorted()).toEqual(range(4));
  });

  test('a send goes behind its key, even in an inbox that takes several commits to empty', async () => {
    const { backlog, store, schema } = setUp();
    await backlog.stats();
    await backlog.dispose();
    await sql(`SELECT ${schema}.recloser_enqueue('events', to_jsonb(n), CASE WHEN n > 4000 THEN 'k' END, 'e' || n)
      FROM generate_series(1, 4002) n`);
    expect(await store.backlogs()).toEqual([{ name: 'events', pending: 4_002, dead: 0 }]);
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
