// Real processes, on one store and a real service. Most of the time goes in waiting for claims, so they run together.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import Sqlite from 'better-sqlite3';
import fc from 'fast-check';
import { describe, test } from 'vitest';
import { range } from '../support/backlog.js';
import { openStore } from '../support/open-store.js';
import { scratchSchema, sql } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';
import { ownPostgres, postgresUrl } from '../support/stores.js';

const PATIENCE = { timeout: 50_000 };

const NEW_PLACE = {
  SQLite: ({ onTestFinished }) => ({ path: scratchFile('backlog.db', onTestFinished) }),
  PostgreSQL: ({ onTestFinished }) => ({ connectionString: postgresUrl(), schema: scratchSchema(onTestFinished) }),
};

/** A store, a service that `answer`s with a status, and the way to start processes that use both. */
async function setUp({ onTestFinished }, place, answer, settings = {}) {
  const arrivals = [];
  const server = createServer(async (request, response) => {
    const { 'x-pid': pid, 'x-replay': replay } = request.headers;
    const arrival = { id: request.url.slice(1), pid: Number(pid), isReplay: replay === 'true', status: undefined };
    arrivals.push(arrival);
    arrival.status = await answer(arrival);
    response.writeHead(arrival.status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { store, close } = await openStore(place);
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await close();
  });

  function start() {
    const options = JSON.stringify({ place, url: `http://127.0.0.1:${server.address().port}`, ...settings });
    const child = spawn(process.execPath, ['test/support/backlog-process.js', options], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    const ended = once(child, 'close');
    const kill = () => {
      child.kill('SIGKILL');
      return ended;
    };
    onTestFinished(kill);
    child.stdin.on('error', () => {});
    const reports = [];
    const lines = createInterface(child.stdout).on('line', (line) => reports.push(JSON.parse(line)));
    const send = (entry) => child.stdin.write(`${JSON.stringify(entry)}\n`);
    return { child, ended, kill, reports, send, ready: Promise.race([once(lines, 'line'), ended]) };
  }

  /** It only reads, so that it takes over nothing. */
  async function stored() {
    const { entries } = await store.backlog('events').list({ limit: 1_000 });
    return entries.map(({ id, state }) => `${id} ${state}`);
  }
  return { arrivals, start, stored };
}

/** A process that froze in a commit would keep SQLite's write lock from all others. So the test holds it meanwhile. */
function freezeBetweenCommits(child, { path }: { path?: string; schema?: string }) {
  if (!path) return void child.kill('SIGSTOP');
  const db = new Sqlite(path, PATIENCE);
  db.transaction(() => child.kill('SIGSTOP')).immediate();
  db.close();
}

const withoutRepeats = (ids) => ids.filter((id, index) => id !== ids[index - 1]);

describe.each(Object.entries(NEW_PLACE))('on %s', (_name, newPlace) => {
  test.concurrent('many processes send while one at a time replays, and each key keeps its order', async (context) => {
    const { expect } = context;
    let letGo: () => void;
    const held = new Promise<void>((resolve) => (letGo = resolve));
    const keyOf = (id) => id.split('-')[0];
    const clashes = [];
    const { arrivals, start, stored } = await setUp(context, newPlace(context), async (arrival) => {
      const clashesWith = (other) =>
        keyOf(other.id) === keyOf(arrival.id) || (other.isReplay && arrival.isReplay && other.pid !== arrival.pid);
      clashes.push(...arrivals.filter((other) => other !== arrival && !other.status && clashesWith(other)));
      await held;
      return sleep(3, 200);
    });
    const processes = range(4).map(start);
    const keys = ['a', 'b', 'c', 'd', 'e'];
    /** Each entry goes through the next process, once the one before it was acknowledged. */
    async function sendInTurn(key, from, to) {
      for (let n = from; n < to; n++) {
        const { send, reports } = processes[(n + keys.indexOf(key)) % processes.length];
        const id = `${key}-${n}`;
        send({ id, key });
        await expect.poll(() => reports.some((report) => report.id === id), PATIENCE).toBe(true);
      }
    }

    // The service sits on the first entry of each key, so that the rest are stored.
    for (const key of keys) processes[0].send({ id: `${key}-0`, key });
    await expect.poll(() => arrivals.length, PATIENCE).toBe(keys.length);
    await Promise.all(keys.map((key) => sendInTurn(key, 1, 20)));
    letGo();
    await Promise.all(keys.map((key) => sendInTurn(key, 20, 40)));
    await expect.poll(stored, PATIENCE).toEqual([]);

    expect(clashes).toEqual([]);
    expect(arrivals.filter(({ isReplay }) => isReplay).length).toBeGreaterThanOrEqual(19 * keys.length);
    for (const key of keys) {
      expect(arrivals.map(({ id }) => id).filter((id) => keyOf(id) === key)).toEqual(
        range(40).map((n) => `${key}-${n}`),
      );
    }
  });

  test.concurrent('killed at random moments, it loses no acknowledged event and reorders no key', async (context) => {
    const { expect } = context;
    let isUp = true;
    const { arrivals, start, stored } = await setUp(context, newPlace(context), () => sleep(3, isUp ? 200 : 503), {
      speed: 4,
    });
    const keyOf = (n) => (n % 6 ? `k${n % 6}` : undefined);
    const acknowledged = [];
    let sent = 0;

    const lives = fc.sample(fc.integer({ min: 150, max: 700 }), { numRuns: 8, seed: 3, unbiased: true });
    for (const [round, life] of lives.entries()) {
      isUp = round % 3 !== 1;
      const { ready, send, kill, reports } = start();
      await ready;
      const sending = setInterval(() => send({ id: `${sent}`, key: keyOf(sent++) }), 6);
      await expect.poll(() => reports.length, PATIENCE).toBeGreaterThan(5);
      await sleep(life);
      clearInterval(sending);
      await kill();
      acknowledged.push(...reports.slice(1));
    }
    isUp = true;
    start();
    await expect.poll(stored, PATIENCE).toEqual([]);

    const delivered = arrivals.filter(({ status }) => status === 200).map(({ id }) => Number(id));
    expect(new Set(acknowledged.map(({ status }) => status))).toEqual(new Set(['queued', 'delivered']));
    expect(acknowledged.filter(({ id }) => !delivered.includes(Number(id)))).toEqual([]);
    for (const key of range(5).map((n) => keyOf(n + 1))) {
      const ofKey = withoutRepeats(delivered.filter((n) => keyOf(n) === key));
      expect(ofKey).toEqual(ofKey.toSorted((a, b) => a - b));
    }
  });

  test.concurrent('an entry that kills its process becomes dead, and those in flight beside it do not', async (context) => {
    const { expect } = context;
    let isUp = false;
    const settings = { speed: 4, deadAfter: { failures: 2, over: 0 } };
    const { arrivals, start, stored } = await setUp(
      context,
      newPlace(context),
      () => sleep(20, isUp ? 200 : 503),
      settings,
    );
    let current = start();
    const innocents = range(10).map((n) => `innocent-${n}`);
    for (const id of [...innocents.slice(0, 5), 'killer', ...innocents.slice(5)]) current.send({ id, payload: id });
    await expect.poll(() => current.reports.length, PATIENCE).toBe(12);
    isUp = true;

    let kills = 0;
    let sent = 0;
    await expect
      .poll(
        () => {
          if (current.child.signalCode) {
            kills++;
            current = start();
          }
          current.send({ id: `live-${sent++}` });
          return stored();
        },
        { ...PATIENCE, interval: 100 },
      )
      .toEqual(['killer dead']);
    expect(kills).toBeGreaterThanOrEqual(2);
    expect(arrivals.filter(({ status }) => status === 200).map(({ id }) => id)).toEqual(
      expect.arrayContaining(innocents),
    );
  });

  test.concurrent('another process takes over from a frozen one, which repeats and removes nothing when it thaws', async (context) => {
    const { expect } = context;
    let thaw: (status: number) => void;
    const thawed = new Promise((resolve) => (thaw = resolve));
    const place = newPlace(context);
    // The first attempt at "a" fails, and its replay is answered only once the process is frozen.
    const { arrivals, start, stored } = await setUp(context, place, () => [503, thawed][arrivals.length - 1] ?? 200);
    const frozen = start();
    for (const id of ['a', 'b', 'c']) frozen.send({ id, key: 'k' });
    await expect.poll(() => arrivals.length, PATIENCE).toBe(2);
    freezeBetweenCommits(frozen.child, place);
    const next = start();
    await expect.poll(stored, PATIENCE).toEqual([]);

    thaw(200);
    frozen.child.kill('SIGCONT');
    frozen.send({ id: 'd', key: 'k' });
    await expect.poll(() => frozen.reports.at(-1), PATIENCE).toEqual({ status: 'delivered', id: 'd' });
    const names = { [frozen.child.pid]: 'frozen', [next.child.pid]: 'next' };
    expect(arrivals.map(({ id, pid }) => `${id} ${names[pid]}`)).toEqual([
      'a frozen',
      'a frozen',
      'a next',
      'b next',
      'c next',
      'd frozen',
    ]);
  });

  test('twenty processes can open a new store at once, and each exits by itself with its entry pending', async (context) => {
    const { start, stored } = await setUp(context, newPlace(context), () => 503);
    const processes = range(20).map(start);
    for (const [n, { child, send }] of processes.entries()) {
      send({ id: `${n}`, key: 'k' });
      child.stdin.end();
    }
    context.expect(await Promise.all(processes.map(({ ended }) => ended))).toEqual(Array(20).fill([0, null]));
    context.expect((await stored()).sort()).toEqual(
      range(20)
        .map((n) => `${n} pending`)
        .sort(),
    );
  });

  test('a worker with keepAlive stays when it has nothing to do, and exits after dispose', async (context) => {
    const source = `
      import { createBacklog, createCircuit } from 'recloser';
      import { openStore } from './test/support/open-store.js';
      const { store } = await openStore(JSON.parse(process.argv[1]));
      const circuit = createCircuit({ name: 'orders' });
      const backlog = createBacklog({ name: 'events', circuit, store, deliver: (text) => console.log(text), keepAlive: true });
      backlog.on('replayed', () => backlog.dispose());
      await backlog.drained();
      setTimeout(() => backlog.enqueue('later'), 300).unref();`;
    const args = ['--input-type=module', '--eval', source, JSON.stringify(newPlace(context))];
    context
      .expect(await promisify(execFile)(process.execPath, args, PATIENCE))
      .toEqual({ stdout: 'later\n', stderr: '' });
  });

  test('a script stays for drained, through an outage, and then exits', async (context) => {
    const source = `
      import { createBacklog, createCircuit } from 'recloser';
      import { openStore } from './test/support/open-store.js';
      let attempts = 0;
      const backlog = createBacklog({
        name: 'events',
        circuit: createCircuit({ name: 'orders', trip: { consecutive: 1 }, cooldown: 100 }),
        store: (await openStore(JSON.parse(process.argv[1]))).store,
        deliver: () => ++attempts > 2 || Promise.reject(new Error('down')),
      });
      const { status } = await backlog.send('a');
      await backlog.drained();
      console.log(status, attempts);`;
    const args = ['--input-type=module', '--eval', source, JSON.stringify(newPlace(context))];
    context
      .expect(await promisify(execFile)(process.execPath, args, PATIENCE))
      .toEqual({ stdout: 'queued 3\n', stderr: '' });
  });
});

test('a PostgreSQL that crashes amid sends loses none that it acknowledged, even if told not to sync', async (context) => {
  const { expect } = context;
  const server = await ownPostgres(context.onTestFinished);
  await sql('ALTER ROLE postgres SET synchronous_commit = off', [], server.url);
  let isUp = false;
  const place = { connectionString: server.url };
  const { arrivals, start, stored } = await setUp(context, place, () => (isUp ? 200 : 503), { speed: 4 });
  const processes = range(2).map(start);
  await Promise.all(processes.map(({ ready }) => ready));
  const reported = (wanted) => processes.flatMap(({ reports }) => reports.filter(({ status }) => status === wanted));

  let sent = 0;
  const sending = setInterval(() => processes[sent % 2].send({ id: `${sent}`, key: `k${sent++ % 4}` }), 4);
  context.onTestFinished(() => clearInterval(sending));
  const moreOf = (status, count) => {
    const before = reported(status).length;
    return expect.poll(() => reported(status).length, PATIENCE).toBeGreaterThan(before + count);
  };
  for (const _ of range(2)) {
    await moreOf('queued', 50);
    await server.kill();
    await moreOf('BACKLOG_STORE_FAILED', 5);
    await server.restart();
  }
  await moreOf('queued', 50);
  clearInterval(sending);
  await expect.poll(() => reported('queued').length + reported('BACKLOG_STORE_FAILED').length, PATIENCE).toBe(sent);
  isUp = true;
  await expect.poll(stored, PATIENCE).toEqual([]);

  const delivered = arrivals.filter(({ status }) => status === 200).map(({ id }) => Number(id));
  expect(reported('queued').filter(({ id }) => !delivered.includes(Number(id)))).toEqual([]);
  for (const key of range(4)) {
    const ofKey = withoutRepeats(delivered.filter((n) => n % 4 === key));
    expect(ofKey).toEqual(ofKey.toSorted((a, b) => a - b));
  }
});
