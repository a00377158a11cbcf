// Real processes, on one file and a real service. Most of the time goes in waiting for claims, so they run together.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { sqliteStore } from 'recloser/sqlite';
import { test } from 'vitest';
import { range } from '../support/backlog.js';
import { scratchFile } from '../support/scratch.js';

const PATIENCE = { timeout: 50_000 };

/** A file, a service that `answer`s with a status, and the way to start processes that use both. */
async function setUp({ onTestFinished }, answer, settings = {}) {
  const path = scratchFile('backlog.db', onTestFinished);
  const arrivals = [];
  const server = createServer(async (request, response) => {
    const arrival = { id: request.url.slice(1), pid: Number(request.headers['x-pid']), status: undefined };
    arrivals.push(arrival);
    arrival.status = await answer(arrival);
    response.writeHead(arrival.status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const store = sqliteStore(path);
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await store.close();
  });

  function start() {
    const options = JSON.stringify({ path, url: `http://127.0.0.1:${server.address().port}`, ...settings });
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

const withoutRepeats = (ids) => ids.filter((id, index) => id !== ids[index - 1]);

test.concurrent('killed at random moments, it loses no acknowledged event and reorders no key', async (context) => {
  const { expect } = context;
  let isUp = true;
  const { arrivals, start, stored } = await setUp(context, () => sleep(3, isUp ? 200 : 503), { speed: 4 });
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
  const { arrivals, start, stored } = await setUp(context, () => sleep(20, isUp ? 200 : 503), settings);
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
  // The first attempt at "a" fails, and its replay is answered only once the process is frozen.
  const { arrivals, start, stored } = await setUp(context, () => [503, thawed][arrivals.length - 1] ?? 200);
  const frozen = start();
  for (const id of ['a', 'b', 'c']) frozen.send({ id, key: 'k' });
  await expect.poll(() => arrivals.length, PATIENCE).toBe(2);
  frozen.child.kill('SIGSTOP');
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

test('many processes can open a new file at once, and each exits by itself with its entry pending', async (context) => {
  const { start, stored } = await setUp(context, () => 503);
  const processes = range(10).map(start);
  for (const [n, { child, send }] of processes.entries()) {
    send({ id: `${n}`, key: 'k' });
    child.stdin.end();
  }
  context.expect(await Promise.all(processes.map(({ ended }) => ended))).toEqual(Array(10).fill([0, null]));
  context.expect((await stored()).sort()).toEqual(range(10).map((n) => `${n} pending`));
});

test('a script stays for drained, through an outage, and then exits', async ({ expect }) => {
  const source = `
    import { createBacklog, createCircuit } from 'recloser';
    import { sqliteStore } from 'recloser/sqlite';
    let attempts = 0;
    const backlog = createBacklog({
      name: 'events',
      circuit: createCircuit({ name: 'orders', trip: { consecutive: 1 }, cooldown: 100 }),
      store: sqliteStore(process.argv[1]),
      deliver: () => ++attempts > 2 || Promise.reject(new Error('down')),
    });
    const { status } = await backlog.send('a');
    await backlog.drained();
    console.log(status, attempts);`;
  const args = ['--input-type=module', '--eval', source, scratchFile()];
  expect(await promisify(execFile)(process.execPath, args, PATIENCE)).toEqual({ stdout: 'queued 3\n', stderr: '' });
});
