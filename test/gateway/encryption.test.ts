import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { beside, getProgram } from '../../tools/programs.js';
import { POSTGRES } from '../../tools/store-servers.js';
import { send } from '../support/clients.js';
import { RECLOSER, runNode } from '../support/command.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { idOf, recordingService } from '../support/gateway-backlog.js';
import { sql, uniqueName } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';
import { postgresUrl } from '../support/stores.js';

const [A, B, C] = [0, 1, 2].map(() => randomBytes(32).toString('base64'));

/** Each gives a new store's URL, and a way to read all that it holds. */
const STORES = {
  async SQLite() {
    const file = scratchFile();
    // Closing a file would drop this process's locks on it, so another process reads it.
    const files = () => readdirSync(dirname(file)).map((name) => join(dirname(file), name));
    return { url: `sqlite:${file}`, file, dump: () => execFileSync('cat', files(), { maxBuffer: 2 ** 28 }) };
  },
  async PostgreSQL() {
    const name = uniqueName();
    await sql(`CREATE DATABASE ${name}`);
    onTestFinished(() => sql(`DROP DATABASE ${name} WITH (FORCE)`));
    const url = Object.assign(new URL(postgresUrl()), { pathname: name }).href;
    return { url, dump: () => execFileSync(beside(getProgram(POSTGRES), 'pg_dump'), [url], { maxBuffer: 2 ** 28 }) };
  },
};

/** A gateway whose `rekey` reloads it with other keys. `backlog` is the options of its one route. */
async function gatewayOn(store, service, keys, backlog = {}) {
  const textOf = (list, routed = backlog) =>
    JSON.stringify({
      admin: 0,
      shutdown: { timeout: '1s' },
      backlogStore: { url: store.url, keys: list.length > 0 ? list : undefined },
      services: { shop: { url: service.url, trip: { consecutive: 1_000 } } },
      routes: [{ path: '/', service: 'shop', backlog: routed }],
    });
  const file = configFile(textOf(keys));
  const running = await gatewayFrom(file);
  const { entries } = running.backlogs[0];
  const api = async (path, method = 'GET') =>
    JSON.parse((await send(`${running.adminUrl}/api/backlogs/${path}`, { method })).text);
  return {
    ...running,
    entries,
    api,
    put: (path, body, headers = {}) => send(running.url + path, { method: 'PUT', body, headers }),
    rekey(list, routed) {
      writeFileSync(file, textOf(list, routed));
      return running.reload();
    },
    async replay() {
      await entries.resume();
      await entries.drained();
    },
  };
}

/** The markers that are in the dump, as text, in hex or in base64 at any alignment. */
function leaked(dump: Buffer, markers: string[]): string[] {
  const formsOf = (text) => [
    text,
    Buffer.from(text).toString('hex'),
    ...[0, 1, 2].flatMap((skip) =>
      ['base64', 'base64url'].map((coding) => Buffer.from(text).subarray(skip).toString(coding).slice(0, -4)),
    ),
  ];
  return markers.filter((marker) => formsOf(marker).some((form) => dump.includes(form)));
}

const bodiesAt = (service) => service.got.map(({ text }) => text);

describe.each(Object.keys(STORES))('%s', (kind) => {
  test.each([
    ['with a key, nothing of a request or of its answer is in the store', [A]],
    ['without one, the same search finds it', []],
  ])('%s', async (_, keys) => {
    const [store, service] = await Promise.all([STORES[kind](), recordingService()]);
    const gateway = await gatewayOn(store, service, keys, { keyHeader: 'x-tenant' });
    await gateway.entries.pause();
    const headers = {
      authorization: 'Bearer planted-token',
      'x-tenant': 'planted-tenant',
      'idempotency-key': 'planted-key',
    };
    const id = idOf(await gateway.put('/plantedpaths?q=planted-query', 'planted-body', headers));
    const ofRequest = [
      'planted-token',
      'planted-tenant',
      'planted-key',
      'plantedpaths',
      'planted-query',
      'planted-body',
      id,
    ];
    const digest = createHash('sha256').update('planted-tenant').digest('base64url');
    const expectHidden = (markers) => expect(leaked(store.dump(), markers)).toEqual(keys.length > 0 ? [] : markers);
    expectHidden(ofRequest);

    await gateway.entries.resume();
    await expect.poll(() => service.got.length).toBe(1);
    service.got[0].response.writeHead(422).end('planted-answer');
    await expect
      .poll(() => gateway.api(`entry?name=shop&id=${id}`))
      .toMatchObject({
        state: 'dead',
        lastError: 'HTTP 422',
        answer: 'planted-answer',
        request: { path: '/plantedpaths?q=[redacted]' },
      });
    expectHidden([...ofRequest, 'planted-answer']);

    service.status = 200;
    expect(await gateway.api('retry?name=shop&state=dead&key=planted-tenant', 'POST')).toEqual({ count: 1 });
    await gateway.entries.drained();
    expect(service.got[1]).toMatchObject({ text: 'planted-body', headers: { authorization: 'Bearer planted-token' } });
    const { value: sender } = await gateway.entries.result(id);
    expectHidden([id, sender, digest]);
    if (keys.length > 0) expectHidden([...ofRequest, 'planted-answer', ...keys]);
  });

  test('order and ids hold through a first key, a second beside it, and the removal of the first', async () => {
    const [store, service] = await Promise.all([STORES[kind](), recordingService(200)]);
    const gateway = await gatewayOn(store, service, []);
    await gateway.entries.pause();
    const write = (through, step) => through.put('/orders/1', step, { 'idempotency-key': step });
    const ids = [idOf(await write(gateway, 'plain'))];
    await gateway.rekey([A]);
    ids.push(idOf(await write(gateway, 'A')));
    const other = await gatewayOn(store, service, [B, A]);
    ids.push(idOf(await write(other, 'BA')), idOf(await write(gateway, 'A again')));
    await gateway.close();

    for (const [index, step] of ['plain', 'A', 'BA', 'A again'].entries())
      expect(idOf(await write(other, step))).toBe(ids[index]);
    expect((await other.api('entries?name=shop&key=/orders/1')).entries.map(({ id }) => id)).toEqual(ids);
    expect(await other.api('keys')).toMatchObject({
      keys: [
        { state: 'encrypts', entries: 1 },
        { state: 'needed', entries: 2 },
      ],
      unencrypted: { entries: 1 },
    });
    await other.replay();
    expect(bodiesAt(service)).toEqual(['plain', 'A', 'BA', 'A again']);
    expect((await other.api('keys')).keys).toMatchObject([{ entries: 0, results: 4 }, { state: 'unused' }]);

    await other.entries.pause();
    const last = await gatewayOn(store, service, [B]);
    const later = [await write(other, '1'), await write(last, '2'), await write(other, '3')].map(idOf);
    expect(idOf(await write(last, '1'))).toBe(later[0]);
    expect((await last.api('entries?name=shop&key=/orders/1')).entries.map(({ id }) => id)).toEqual(later);
    expect((await last.entries.result(ids[1])).state).toBe('delivered');

    // The entries still have the index key of A, which has now been gone for two changes.
    await last.rekey([C, B]);
    expect(await last.api('erase?name=shop&key=/orders/1', 'POST')).toEqual({ count: 3 });
    expect((await last.api('keys')).keys).toMatchObject([{ results: 0 }, { entries: 0, results: 0 }]);
  });

  test("a sender's repeat of a delivered write is known under every later list of keys", async () => {
    const [store, service] = await Promise.all([STORES[kind](), recordingService(200)]);
    const gateway = await gatewayOn(store, service, [], { when: 'first', idHeader: 'x-delivery' });
    const write = (id, body = id) => gateway.put('/hooks', body, { 'x-delivery': id });
    const ids = new Map();
    for (const [name, keys] of Object.entries({ plain: [], A: [A], BA: [B, A], B: [B] })) {
      await gateway.rekey(keys);
      ids.set(name, idOf(await write(name)));
      await gateway.entries.drained();
      // The result that A encrypted is unreadable once A has gone.
      if (name === 'B') ids.delete('A');
      for (const [earlier, id] of ids) {
        expect(idOf(await write(earlier))).toBe(id);
        expect((await write(earlier, 'another body')).status).toBe(422);
      }
    }
    await write('A');
    await gateway.entries.drained();
    expect(bodiesAt(service)).toEqual(['plain', 'A', 'BA', 'B']);
  });

  test('a gateway with the old list keeps its writes behind one that only the new list can read', async () => {
    const [store, service] = await Promise.all([STORES[kind](), recordingService(200)]);
    const old = await gatewayOn(store, service, [A]);
    await old.entries.pause();
    const renewed = await gatewayOn(store, service, [B, A]);
    const id = idOf(await renewed.put('/orders/1', 'first'));
    await renewed.close();
    await old.entries.resume();
    await expect.poll(() => old.entries.get(id)).toMatchObject({ state: 'pending', cause: 'CANNOT_DECRYPT' });
    const { backlogs } = JSON.parse((await send(`${old.adminUrl}/api/backlogs`)).text);
    expect(backlogs[0].concernDetails[0]).toMatchObject({ kind: 'undecryptable', severity: 'failing' });

    expect((await old.put('/orders/1', 'second')).status).toBe(202);
    expect((await old.put('/orders/2', 'other')).status).toBe(200);
    await old.rekey([B, A]);
    await old.entries.drained();
    expect(bodiesAt(service)).toEqual(['other', 'first', 'second']);
  });
});

test.each([
  ['another key', [B]],
  ['no key', []],
])('with %s, an entry is reported, does not expire, and is passed by no write', async (_, keys) => {
  const [store, service] = await Promise.all([STORES.SQLite(), recordingService(200)]);
  const first = await gatewayOn(store, service, [A]);
  await first.entries.pause();
  await first.put('/orders/1', 'stored');
  const [{ id: keyId }] = (await first.api('keys')).keys;
  await first.close();

  const gateway = await gatewayOn(store, service, keys, { expireAfter: '1ms' });
  await gateway.entries.resume();
  await expect.poll(() => gateway.log.map(({ msg }) => msg).join()).toContain(`it needs the key ${keyId}`);
  expect((await gateway.put('/orders/1', 'newer')).status).toBe(503);
  expect((await send(`${gateway.url}/events`, { method: 'POST', body: 'unordered' })).status).toBe(200);
  await expect(gateway.entries.erase({ key: '/orders/1' })).rejects.toThrow(`without the key ${keyId}`);
  expect(await gateway.entries.stats()).toMatchObject({ pending: 1, dead: 0 });
  expect((await gateway.api('keys')).keys.at(-1)).toEqual({ id: keyId, state: 'missing', entries: 1, results: 0 });

  await gateway.entries.pause();
  await gateway.rekey([...keys, A]);
  await expect.poll(() => gateway.entries.stats()).toMatchObject({ pending: 0, dead: 1 });
  expect(bodiesAt(service)).toEqual(['unordered']);
});

test.each([
  [`[${A}]`, []],
  [undefined, ['plantedpaths']],
])('a fleet remembers the names of operations only without keys (%#)', async (keys, found) => {
  const [store, service] = await Promise.all([STORES.SQLite(), recordingService(200)]);
  const { url, close } = await gatewayFrom(
    configFile(`store: ${store.url}
backlogStore: { url: "${store.url}"${keys ? `, keys: ${keys}` : ''} }
services: { shop: { url: "${service.url}", trip: { consecutive: 1 } } }
routes: [{ path: /, service: shop, backlog: true }]`),
  );
  for (let count = 0; count < 100; count++) await send(`${url}/plantedpaths/1`);
  service.status = 503;
  await send(`${url}/plantedpaths/1`);
  await expect.poll(() => store.dump().includes('fleetPeak')).toBe(true);
  await close();
  expect(leaked(store.dump(), ['plantedpaths'])).toEqual(found);
});

test('a payload that is copied to another entry is not delivered', async () => {
  const [store, service] = await Promise.all([STORES.SQLite(), recordingService(200)]);
  const gateway = await gatewayOn(store, service, [A]);
  await gateway.entries.pause();
  await gateway.put('/orders/1', 'one');
  const id = idOf(await gateway.put('/orders/2', 'two'));
  const db = new Database(store.file);
  db.exec('UPDATE recloser_payloads SET body = (SELECT body FROM recloser_payloads ORDER BY seq LIMIT 1)').close();
  await gateway.entries.resume();
  await expect.poll(async () => (await gateway.entries.get(id)).lastError).toContain('damaged or altered');
  await expect.poll(() => bodiesAt(service)).toEqual(['one']);
});

test('a repeat that is told 202 during the first attempt keeps the entry if that is rejected', async () => {
  const [store, service] = await Promise.all([STORES.SQLite(), recordingService()]);
  const [one, two] = [await gatewayOn(store, service, [A]), await gatewayOn(store, service, [B, A])];
  const write = (gateway) => gateway.put('/orders/1', 'once', { 'idempotency-key': 'k' });
  const first = write(one);
  await expect.poll(() => service.got.length).toBe(1);
  const id = idOf(await write(two));
  service.got[0].response.writeHead(422).end();
  expect((await first).status).toBe(422);
  expect(await two.entries.get(id)).toMatchObject({ state: 'dead', lastError: 'HTTP 422' });
});

test('entries move without a key, and an unused backlog shows them', async () => {
  const [from, to, service] = await Promise.all([STORES.SQLite(), STORES.PostgreSQL(), recordingService(200)]);
  const source = await gatewayOn(from, service, [B, A]);
  await source.entries.pause();
  const id = idOf(await source.put('/orders/1', 'moved', { 'idempotency-key': 'k' }));
  await source.close();
  const move = await runNode([RECLOSER, 'backlog', 'move', '--from', from.url, '--to', to.url]).ended;
  expect(move).toMatchObject({ code: 0, stderr: '' });

  const target = await gatewayOn(to, service, [B], { name: 'other' });
  expect((await target.api('entries?name=shop')).entries).toMatchObject([{ id, preview: 'PUT /orders/1' }]);
  const { stdout } = await runNode([RECLOSER, 'backlog', 'keys', '--admin', target.adminUrl]).ended;
  expect(stdout).toMatch(/^[\da-f]{8} +1 +0 +encrypts what is stored now$/m);

  await target.rekey([B], {});
  await target.put('/orders/1', 'newer');
  await target.api('resume?name=shop', 'POST');
  await expect.poll(() => bodiesAt(service)).toEqual(['moved', 'newer']);
});

test('with a key, a backlog that accepts nothing still needs a look', async () => {
  const service = await httpService((_, response) => response.writeHead(404).end());
  const gateway = await gatewayOn(await STORES.SQLite(), service, [A]);
  await gateway.entries.pause();
  for (const path of ['/a', '/b', '/c', '/d']) await gateway.put(path, 'body');
  await gateway.entries.resume();

  const concerns = async () => JSON.parse((await send(`${gateway.adminUrl}/api/backlogs`)).text).backlogs[0].concerns;
  await expect.poll(concerns).toContain('accepts nothing');
});
