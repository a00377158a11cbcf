// The fleet's promises between real processes and threads. No test here depends on how fast the machine is.
import Sqlite from 'better-sqlite3';
import { Redis } from 'ioredis';
import { describe, test, vi } from 'vitest';
import { startMember } from '../support/fleet-members.js';
import { scratchSchema, sql, uniqueName } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';
import { ownPostgres, ownRedis, postgresUrl, redisUrl } from '../support/stores.js';

vi.setConfig({ testTimeout: 180_000 });

const HOUR = 3_600_000;
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
const askAll = (members, command, argument = undefined) =>
  Promise.all(members.map(({ ask }) => ask(command, argument)));

async function onRedis(url, use) {
  const client = new Redis(url);
  try {
    return await use(client);
  } finally {
    client.disconnect();
  }
}

// Each gives an empty store: where it is, and its documents as an outsider reads and overwrites them.
const STORES = {
  async Redis(atEnd, isOwn) {
    const server = isOwn ? await ownRedis(atEnd) : undefined;
    const [url, schema] = [server?.url ?? redisUrl(), uniqueName()];
    const key = `${schema}:circuits`;
    if (!isOwn) atEnd(() => onRedis(url, (client) => client.del(key)));
    return {
      server,
      place: { redis: url, schema },
      read: () => onRedis(url, (client) => client.hget(key, '"orders":document')),
      overwrite: (text) =>
        onRedis(url, (client) => client.hset(key, '"orders":version', uniqueName(), '"orders":document', text)),
    };
  },

  async PostgreSQL(atEnd, isOwn) {
    const server = isOwn ? await ownPostgres(atEnd) : undefined;
    const [url, schema] = server ? [server.url, uniqueName()] : [postgresUrl(), scratchSchema(atEnd)];
    const table = `${schema}.recloser_circuits`;
    return {
      server,
      place: { postgres: url, schema },
      read: async () => (await sql(`SELECT document FROM ${table}`, [], url))[0]?.document,
      overwrite: (text) => sql(`UPDATE ${table} SET version = $1, document = $2`, [uniqueName(), text], url),
    };
  },

  async SQLite(atEnd) {
    const path = scratchFile('fleet.db', atEnd);
    const file = new Sqlite(path, { timeout: 30_000 });
    atEnd(() => void file.close());
    return {
      // It has no server to kill. Its ways to fail are a writer that never ends, and one that deletes.
      server: {
        freeze: () => file.exec('BEGIN EXCLUSIVE'),
        thaw: () => file.exec('COMMIT'),
        wipe: () => file.exec('DELETE FROM recloser_circuits'),
      },
      place: { path },
      read: () => file.prepare('SELECT document FROM recloser_circuits').pluck().get(),
      overwrite: (text) =>
        file.prepare('UPDATE recloser_circuits SET version = ?, document = ?').run(uniqueName(), text),
    };
  },
};

const FAULTS = {
  killed: { begin: (server) => server.kill(), end: (server) => server.restart() },
  frozen: { begin: (server) => server.freeze(), end: (server) => server.thaw() },
};

describe.concurrent.each(Object.keys(STORES))('a fleet on %s', (kind) => {
  async function setUp({ expect, onTestFinished }, { isOwn = false, ...options } = {}) {
    const store = await STORES[kind](onTestFinished, isOwn);
    async function join(settings = {}) {
      const member = startMember(onTestFinished, { place: store.place, options, ...settings });
      await member.ask('ready');
      return member;
    }
    const allShow = (members, wanted) =>
      eventually(async () => expect(await askAll(members, 'look')).toMatchObject(members.map(() => wanted)));
    const stored = async () => JSON.parse(await store.read());
    return { ...store, join, allShow, stored };
  }

  async function fail({ ask }, times) {
    for (let n = 0; n < times; n++) await ask('call', 'fail');
  }

  test('when the leader of a ramp is killed, another process leads', async (context) => {
    // The fixed limit keeps work waiting, and so the ramp going, however slow the machine is.
    const { join, allShow } = await setUp(context, { cooldown: 100, limit: { concurrency: 2 } });
    const members = [await join(), await join(), await join()];
    const [first, second] = members;
    const [firstId, secondId] = (await askAll(members, 'look')).map(({ fleet }) => fleet.id);
    await eventually(async () => {
      for (const command of ['call', 'flush']) await askAll(members, command, 'succeed');
      context.expect((await first.ask('look')).fleet.size).toBe(3);
    });
    await eventually(async () => {
      await askAll(members, 'call', 'fail');
      for (const { state, fleet } of await askAll(members, 'look'))
        context.expect([state === 'closed', fleet.isApart, fleet.size]).toEqual([false, false, 3]);
    });

    await first.ask('replay');
    await allShow(members, { state: 'closed', fleet: { leader: { id: firstId } } });
    await second.ask('replay');
    await first.kill();
    await allShow(members.slice(1), { fleet: { leader: { id: secondId } } });
  });

  test('after a restart, a process tells the outage and the end of a hold', async (context) => {
    const { expect } = context;
    const { join, stored } = await setUp(context, { cooldown: HOUR });
    const first = await join();
    await fail(first, 5);
    for (const command of ['flush', 'hold', 'flush', 'release', 'flush']) await first.ask(command, 'open');
    const before = await first.ask('look');
    await first.kill();

    const after = await (await join({ wallClockOff: HOUR })).ask('look');
    expect(after).toMatchObject({ reason: 'the hold was released', outage: { reason: '5 failures in a row' } });
    for (const ageIn of [(seen) => seen.age, (seen) => seen.outage.age, (seen) => seen.lastFailureAge]) {
      expect(ageIn(after)).toBeGreaterThan(ageIn(before));
      expect(ageIn(after)).toBeLessThan(HOUR / 2);
    }
    expect((await stored()).state.kind).toBe('open');
  });

  test('five short-lived processes add up, each exits, and the sixth finds it open and leaves it so', async (context) => {
    const { expect } = context;
    const { join, stored } = await setUp(context, { cooldown: HOUR });
    for (let n = 0; n < 5; n++) {
      const member = await join({ inThread: n % 2 === 1 });
      expect(await member.ask('call', 'fail')).toBe('failed');
      await member.ask('dispose');
      expect(await member.end()).toBe(0);
    }
    const before = await eventually(async () => {
      const document = await stored();
      expect(document.state.kind).toBe('open');
      return document;
    });
    const sixth = await join();
    expect(await sixth.ask('call', 'succeed')).toBe('CIRCUIT_OPEN');
    await sixth.ask('flush');
    expect(await stored()).toMatchObject({ state: before.state, log: before.log, streak: before.streak });
    // With no `dispose`.
    expect(await sixth.end()).toBe(0);
  });

  test('with wall clocks an hour apart, failures add up and the cooldown ends together', async (context) => {
    const { expect } = context;
    const { join, allShow } = await setUp(context, {
      cooldown: HOUR / 2,
      trip: { count: { failures: 4, window: HOUR / 4 } },
    });
    const members = await Promise.all([join(), join({ wallClockOff: HOUR, inThread: true })]);
    for (const member of members) await fail(member, 2);
    await allShow(members, { state: 'open' });
    const began = performance.now();
    const [first, second] = await askAll(members, 'look');
    // A reading of the store's clock is wrong by at most the 2 s that it may take.
    expect(Math.abs(first.retryAfter - second.retryAfter)).toBeLessThan(4_000 + performance.now() - began);
    expect(first.retryAfter).toBeGreaterThan(HOUR / 4);
  });

  test('when the prober is killed in mid-probe, another closes the circuit', async (context) => {
    const { expect } = context;
    const { join, allShow, stored } = await setUp(context);
    const [prober, heir] = await Promise.all([join(), join({ inThread: true })]);
    await fail(prober, 5);
    await allShow([prober, heir], { state: 'half-open' });
    await prober.ask('hang');
    await prober.kill();
    await eventually(async () => {
      await heir.ask('call', 'succeed');
      expect((await stored()).state.kind).toBe('closed');
    });
  });

  test('a damaged document is restored, and a newer one is left alone', async (context) => {
    const { expect } = context;
    const { join, allShow, stored, read, overwrite } = await setUp(context, { cooldown: HOUR });
    const member = await join({ inThread: true });
    await member.ask('hold', 'closed');
    await member.ask('flush');
    await overwrite('{"format":1,"sta');
    await eventually(async () => expect((await stored()).hold.state).toBe('closed'));
    expect((await member.ask('look')).errors.join()).toContain('damaged');

    await overwrite('{"format":1000}');
    await allShow([member], { fleet: { store: 'lost', problem: expect.stringContaining('newer') } });
    await member.ask('release');
    await fail(member, 5);
    expect(await member.ask('call', 'succeed')).toBe('CIRCUIT_OPEN');
    await member.ask('dispose');
    expect(await read()).toBe('{"format":1000}');
  });

  test.for(kind === 'SQLite' ? ['frozen'] : ['killed', 'frozen'])(
    'with the store %s while closed, and again while half-open, each process acts alone and rejoins',
    async (fault, context) => {
      const { expect } = context;
      const { join, allShow, server, stored } = await setUp(context, { isOwn: true });
      const members = await Promise.all([join(), join({ inThread: true })]);
      await FAULTS[fault].begin(server);
      for (const member of members) await fail(member, 5);
      await allShow(members, { state: 'half-open', fleet: { store: 'lost' } });
      await FAULTS[fault].end(server);
      await askAll(members, 'flush');
      expect((await stored()).state.kind).not.toBe('closed');

      await FAULTS[fault].begin(server);
      await eventually(async () => {
        await askAll(members, 'call', 'succeed');
        expect(await askAll(members, 'look')).toMatchObject([{ state: 'closed' }, { state: 'closed' }]);
      });
      await FAULTS[fault].end(server);
      await askAll(members, 'flush');
      expect((await stored()).state.kind).toBe('closed');
      await allShow(members, { state: 'closed', fleet: { store: 'connected' } });
    },
  );

  test('an open circuit outlasts a store that is killed, frozen or wiped, and so does a hold', async (context) => {
    const { expect } = context;
    const { join, allShow, server, stored } = await setUp(context, { isOwn: true, cooldown: HOUR });
    const member = await join({ inThread: true });
    await fail(member, 5);
    await member.ask('flush');
    const { state } = await stored();
    // A locked SQLite file can still be read, so there it takes a write to notice.
    for (const { begin, end } of kind === 'SQLite' ? [FAULTS.frozen] : Object.values(FAULTS)) {
      await begin(server);
      await member.ask('release');
      await allShow([member], { state: 'open', fleet: { store: 'lost' } });
      await end(server);
      await member.ask('flush');
    }
    await member.ask('hold', 'closed');
    await member.ask('flush');
    await server.wipe();
    await eventually(async () => expect(await stored()).toMatchObject({ state, hold: { state: 'closed' } }));
    await member.ask('release');
    await member.ask('flush');
    await allShow([await join({ inThread: true })], { state: 'open' });
  });

  test.for(['closed', 'half-open'])(
    'a fleet that is %s when its store is wiped goes on as one',
    async (state, context) => {
      const { join, allShow, server } = await setUp(context, { isOwn: true });
      const [first, second] = await Promise.all([join({ inThread: true }), join({ inThread: true })]);
      await fail(first, state === 'closed' ? 1 : 5);
      await first.ask('flush');
      await allShow([first, second], { state });
      await server.wipe();
      await askAll([first, second], 'ready');
      await eventually(async () => {
        await first.ask('call', state === 'closed' ? 'fail' : 'succeed');
        context.expect((await second.ask('look')).state).not.toBe(state);
      });
    },
  );
});

// One at a time, since this is work and not waiting.
test.for(Object.keys(STORES))(
  'twenty processes start at once on an empty %s, and all are counted',
  async (kind, context) => {
    const { place, read } = await STORES[kind](context.onTestFinished, false);
    const members = Array.from({ length: 20 }, () => startMember(context.onTestFinished, { place }));
    await askAll(members, 'ready');
    await askAll(members, 'call', 'succeed');
    await askAll(members, 'flush');
    const { log } = JSON.parse(await read());
    context.expect(log.reduce((sum, { calls }) => sum + calls, 0)).toBe(20);
  },
);
