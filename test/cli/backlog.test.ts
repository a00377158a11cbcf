import { existsSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { RECLOSER, runNode, serve, serveWith } from '../support/command.js';
import { backlogFile, recordingService } from '../support/gateway-backlog.js';

const flagsFor = (service, file) => ['--upstream', service.url, '--backlog', '--backlog-store', `sqlite:${file}`];
const post = (gateway, body) => send(`${gateway.url}/events`, { method: 'POST', body });
const deliveredTo = (service) => service.got.filter(({ status }) => status === 200);

test('--backlog alone keeps its file under .recloser, says so, and takes a limit for bodies', async () => {
  const service = await recordingService(503);
  const cwd = realpathSync(dirname(backlogFile()));

  const gateway = await serveWith({ cwd }, '--upstream', service.url, '--backlog', '--backlog-max-body', '1KiB');

  const store = join(cwd, '.recloser/backlog.db');
  expect(gateway.log[0]).toMatchObject({ backlog: service.url, store, pending: 0, dead: 0 });
  expect(existsSync(store)).toBe(true);
  expect((await post(gateway, Buffer.alloc(1_024))).status).toBe(202);
  expect((await post(gateway, Buffer.alloc(1_025))).status).toBe(413);
});

test.each([
  ['is no database', (file) => file, 'file is not a database'],
  ['cannot be created', (file) => join(file, 'backlog.db'), 'EEXIST'],
  ['cannot be created, under a name with an @', (file) => join(file, 'ann@shop', 'backlog.db'), 'ENOTDIR'],
  ['is a folder', dirname, 'unable to open'],
])('a store that %s ends the start with one line', async (_, pathNear, cause) => {
  const service = await recordingService(200);
  const file = backlogFile();
  writeFileSync(file, 'A shopping list. '.repeat(100));

  const args = [RECLOSER, 'serve', '--listen', '0', ...flagsFor(service, pathNear(file))];
  const { code, stdout, stderr } = await runNode(args).ended;

  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(/^error: .*--backlog-store\n$/);
  expect(stderr).toContain(pathNear(file));
  expect(stderr).toContain(cause);
});

test('on SIGTERM a request in flight still gets its 202, the file is closed, and the next gateway delivers', async () => {
  const service = await recordingService();
  const file = backlogFile();
  const gateway = await serve(...flagsFor(service, file), '--timeout', '1m');
  const answer = post(gateway, 'paid');
  await expect.poll(() => service.got.length).toBe(1);

  gateway.child.kill();
  await expect.poll(() => gateway.log.at(-1).signal).toBe('SIGTERM');
  service.got[0].response.writeHead(503).end();

  expect((await answer).status).toBe(202);
  expect(await gateway.ended).toMatchObject({ code: 0, stderr: '' });
  expect(readdirSync(dirname(file))).toEqual(['backlog.db', 'backlog.db-reserve']);

  service.status = 200;
  const next = await serve(...flagsFor(service, file));
  expect(next.log[0].msg).toContain('holds 1 pending and 0 dead');
  await expect.poll(() => deliveredTo(service)).toMatchObject([{ text: 'paid', key: service.got[0].key }]);
});

test('when the file cannot grow, writes get 503, and all that got 202 arrives', async () => {
  const service = await recordingService(503);
  const file = backlogFile();
  const gateway = await serveWith({ fileBlocks: 2_000 }, ...flagsFor(service, file));
  const answers = [];
  while (answers.length < 200 && answers.at(-1)?.status !== 503) answers.push(await post(gateway, 'x'.repeat(50_000)));

  expect(answers.pop().problem).toMatchObject({ status: 503, code: 'BACKLOG_STORE_FAILED' });
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([202]));
  await expect.poll(() => gateway.log.find(({ level }) => level === 'error')?.msg).toMatch(/disk/);
  gateway.child.kill();
  await gateway.ended;

  service.status = 200;
  await serve(...flagsFor(service, file));
  await expect.poll(() => deliveredTo(service).length).toBe(answers.length);
});

test('killed in the middle of storing and of replaying, the gateway loses nothing that it acknowledged', async () => {
  const service = await recordingService();
  const flags = flagsFor(service, backlogFile());
  const acknowledged = [];
  let sent = 0;

  // Each kill comes at a count, not at a time, so that a slow machine has no more to do than a fast one.
  async function killWhileWriting(status) {
    service.status = status;
    const gateway = await serve(...flags);
    const enough = acknowledged.length + 100;
    /** Writes one after another, so that their order is known, until the gateway is gone. */
    async function write(method, path) {
      for (;;) {
        const body = String(++sent);
        const answer = await send(gateway.url + path, { method, body }).catch(() => undefined);
        if (answer === undefined) return;
        expect(answer.status).toBeOneOf([200, 202]);
        if (acknowledged.push(body) === enough) gateway.child.kill('SIGKILL');
      }
    }
    await Promise.all([1, 2, 3].flatMap((n) => [write('POST', '/events'), write('PUT', `/orders/${n}`)]));
    await gateway.ended;
    expect(acknowledged.length).toBeGreaterThanOrEqual(enough);
  }

  /** The service leaves the twentieth replay unanswered, so it has to come again. */
  async function killWhileReplaying() {
    const { child, ended } = runNode([RECLOSER, 'serve', '--listen', '0', ...flags]);
    let replays = 0;
    service.status = () => (++replays < 20 ? 200 : void child.kill('SIGKILL'));
    await ended;
    expect(replays).toBeGreaterThanOrEqual(20);
  }

  await killWhileWriting(503);
  await killWhileWriting(503);
  await killWhileReplaying();
  await killWhileWriting(200);
  await serve(...flags);

  const missing = () => {
    const arrived = new Set(deliveredTo(service).map(({ text }) => text));
    return acknowledged.filter((body) => !arrived.has(body));
  };
  await expect.poll(missing, { timeout: 180_000, interval: 200 }).toEqual([]);
  for (const path of ['/orders/1', '/orders/2', '/orders/3']) {
    const order = deliveredTo(service).flatMap(({ url, text }) => (url === path ? [Number(text)] : []));
    expect(order).toEqual(order.toSorted((a, b) => a - b));
  }
}, 300_000);
