// What the releases stored for a fleet (see released/write.ts) opens whole, and is written back in format 2.
import { readFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { Redis } from 'ioredis';
import { createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { redisStore } from 'recloser/redis';
import { sqliteStore } from 'recloser/sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fleet } from '../support/fleet.js';
import { scratchPool, scratchSchema, sql, uniqueName } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';
import { redisUrl } from '../support/stores.js';

const recordsOf = (release): Record<string, string> =>
  JSON.parse(readFileSync(new URL(`released/${release}.json`, import.meta.url), 'utf8'));

// Each gives an empty store, and reads and writes its records as an outsider. Their names are stored as JSON.
const STORES = {
  async Redis() {
    const [client, prefix] = [new Redis(redisUrl()), `${uniqueName()}:`];
    const key = `${prefix}circuits`;
    onTestFinished(() => client.del(key).then(() => client.disconnect()));
    return {
      store: redisStore(client, { prefix }),
      put: (name, text) => client.hset(key, `${name}:version`, 'released', `${name}:document`, text),
      get: (name) => client.hget(key, `${name}:document`),
    };
  },

  async PostgreSQL() {
    const schema = scratchSchema();
    const store = postgresStore(scratchPool(), { schema });
    await store.backlogs();
    const table = `${schema}.recloser_circuits`;
    return {
      store,
      put: (name, text) =>
        sql(`INSERT INTO ${table} VALUES (sha256(convert_to($1, 'UTF8')), $1, 'released', $2)`, [name, text]),
      get: async (name) => (await sql(`SELECT document FROM ${table} WHERE name = $1`, [name]))[0].document,
    };
  },

  async SQLite() {
    const path = scratchFile();
    const store = sqliteStore(path);
    onTestFinished(() => store.close());
    await store.backlogs();
    const file = new Sqlite(path);
    onTestFinished(() => void file.close());
    return {
      store,
      put: (name, text) => file.prepare("INSERT INTO recloser_circuits VALUES (?, 'released', ?)").run(name, text),
      get: (name) => file.prepare('SELECT document FROM recloser_circuits WHERE name = ?').pluck().get(name),
    };
  },
};

describe.each(Object.keys(STORES))('on %s', (kind) => {
  /** Returns a circuit's first snapshot, its document as released, and its document after a write. */
  async function open(release, name) {
    const { store, put, get } = await STORES[kind]();
    const records = recordsOf(release);
    for (const [key, text] of Object.entries(records)) await put(JSON.stringify(key), text);
    const circuit = createCircuit({ name, store });
    onTestFinished(() => circuit.dispose());
    const errors = [];
    circuit.on('error', (error) => /damaged|restored/.test(error.message) && errors.push(error));
    await expect.poll(() => circuit.ready()).toBe(true);
    const snapshot = circuit.snapshot();

    // A reset leaves a hold as it is, and a hold leaves the state.
    if (snapshot.state === 'closed' || snapshot.hold) circuit.reset();
    else circuit.hold('open');
    await expect.poll(() => circuit.flush()).toBe(true);
    const after = JSON.parse(await get(JSON.stringify(name)));
    expect([after.format, errors]).toEqual([2, []]);
    return { snapshot, before: JSON.parse(records[name]), after };
  }

  test.each(['0.1.0', '0.2.0'])('a hold of %s stays in force', async (release) => {
    const { snapshot, before, after } = await open(release, 'held');
    expect(snapshot).toMatchObject({ state: 'open', reason: 'planned work', hold: { overrides: 'closed' } });
    expect([after.hold, after.holdAt]).toEqual([before.hold, before.holdAt]);
  });

  test('a released hold stays released, and one of 0.2.0 says when', async () => {
    expect((await open('0.1.0', 'released')).snapshot).toMatchObject({ state: 'closed', hold: undefined });
    const { snapshot, before, after } = await open('0.2.0', 'released');
    expect(snapshot).toMatchObject({ state: 'closed', hold: undefined, reason: 'the hold was released' });
    expect(after.hold).toEqual({ state: 'released', since: before.holdAt });
  });

  test('an outage of 0.1.0 goes on, and nothing is claimed of its cause', async () => {
    const { snapshot, before, after } = await open('0.1.0', 'down');
    expect(snapshot).toMatchObject({ state: 'open', outage: undefined, lastFailureAge: undefined });
    expect([after.state, after.failure]).toEqual([before.state, { summary: before.failure }]);
    expect(after.queue).toEqual([{ ...before.queue[0], isWaiting: false }]);
  });

  test('an outage of 0.2.0 goes on with its cause, its waiting work and its memory', async () => {
    const { snapshot, before, after } = await open('0.2.0', 'down');
    expect(snapshot).toMatchObject({
      state: 'open',
      reason: 'a probe failed',
      outage: { reason: '2 failures in a row' },
    });
    const [since, at] = before.state.reason.match(/\d{4}-\S+Z/g).map(Date.parse);
    const outage = { reason: '2 failures in a row', since };
    expect(after.state).toEqual({ ...before.state, reason: 'a probe failed', outage });
    expect(after.failure).toEqual({ summary: { name: 'Error', code: 'ECONNRESET' }, at });
    expect(after.queue).toEqual([{ ...before.queue[0], id: expect.stringMatching(/^\w{12}$/), isWaiting: true }]);
    expect(after.memory).toEqual({ ...JSON.parse(recordsOf('0.2.0')['down\0memory']), format: undefined });
  });
});

/** A simulated fleet whose store has a released circuit's records, a moment after they were written. */
function fleetAfter(release, name) {
  const world = fleet();
  const records = recordsOf(release);
  world.store.time = JSON.parse(records[name]).at;
  for (const suffix of ['', '\0memory']) {
    const document = records[name + suffix];
    if (document) world.store.records.set(`orders${suffix}`, { version: 'released', document });
  }
  return world;
}

test.each(['0.1.0', '0.2.0'])('a pending trip of %s opens the fleet once the last success is old', async (release) => {
  const { start, pass } = fleetAfter(release, 'tripping');
  const [{ circuit }] = await start(1);
  expect(circuit.state).toBe('closed');
  await pass(2_100);
  const reason = '2 failures in a row';
  expect(circuit.snapshot()).toMatchObject({ state: 'open', reason, outage: { reason } });
});

test('a hold is obeyed without a write, and converted only once', async () => {
  const { start, pass, store } = fleetAfter('0.2.0', 'held');
  const [{ circuit }] = await start(1);
  const reads = store.reads;
  await pass(5_500);
  expect([circuit.state, store.writes, store.reads - reads]).toEqual(['open', 0, 5]);
});

test('a write that loses its race to an earlier release keeps the hold which that has set', async () => {
  const { start, result, store } = fleetAfter('0.2.0', 'released');
  const [{ circuit }] = await start(1);
  const held = JSON.parse(recordsOf('0.2.0').held);
  store.records.set('orders', { version: 'held', document: JSON.stringify({ ...held, holdAt: store.time + 1 }) });
  circuit.reset();
  await result(circuit.flush());
  expect(JSON.parse(store.records.get('orders').document)).toMatchObject({ format: 2, hold: held.hold });
});

test('when an earlier release restores a wiped store from its old copy, a later hold is put back', async () => {
  const { start, pass, store } = fleetAfter('0.2.0', 'released');
  const oldCopy = store.records.get('orders');
  const [{ circuit }] = await start(1);
  circuit.hold('open', { reason: 'a migration' });
  await pass(100);
  store.records.set('orders', oldCopy);
  await pass(1_100);
  expect(JSON.parse(store.records.get('orders').document)).toMatchObject({
    format: 2,
    hold: { reason: 'a migration' },
  });
});
