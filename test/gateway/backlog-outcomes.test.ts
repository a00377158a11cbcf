import { readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync, gunzipSync, gzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { findOutcome } from '../../dist/gateway/backlog/outcomes.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { backlogFile, backlogGatewayTo, idOf, recordingService } from '../support/gateway-backlog.js';

const ANN = { Authorization: 'Bearer ann-secret' };
const ASYNC = { Prefer: 'respond-async' };

async function outage(status = 200, options = {}) {
  const service = await recordingService(status);
  const gateway = await backlogGatewayTo(service.url, options);
  gateway.circuit.hold('open');
  return { service, gateway };
}

const poll = (gateway, { headers: { location } }, headers = ANN) => send(gateway.url + location, { headers });
const outcome = async (...args) => JSON.parse((await poll(...args)).text);

test.each([{}, { 'Idempotency-Key': 'k1' }])(
  "the 202's Location follows a write with %j from pending to delivered, at any gateway of the store",
  async (key) => {
    const file = backlogFile();
    const { service, gateway } = await outage(201, { file });
    const other = await backlogGatewayTo(service.url, { file });
    other.circuit.hold('open');
    const ofWrite = { 'Content-Type': 'text/plain', Accept: 'text/html', Origin: 'https://shop', 'X-CSRF-Token': 't' };
    const queued = await gateway.write('/events', { body: 'paid', headers: { ...ANN, ...key, ...ofWrite, ...ASYNC } });
    const id = idOf(queued);
    expect(queued.headers.location).toBe(`/.recloser/requests/${id}`);

    const pending = await poll(other, queued, { ...ANN, Accept: 'application/json' });
    expect([pending.status, pending.headers['cache-control']]).toEqual([200, 'no-store']);
    expect(JSON.parse(pending.text)).toEqual({ id, state: 'pending', attempts: 0, queuedAt: expect.any(Number) });

    await Promise.all([gateway.replay(), other.replay()]);
    for (const asked of [gateway, other]) {
      expect(await outcome(asked, queued)).toMatchObject({ id, state: 'delivered', status: 201, attempts: 1 });
    }
    expect(service.got).toHaveLength(1);
  },
);

test.each([200, 422])('anybody else gets what an unknown id gets, before and after a %i', async (status) => {
  const { gateway } = await outage(status);
  const queued = await gateway.write('/events', { headers: { ...ANN, 'X-Shop': 'a' } });
  const others = [{}, ANN, { ...ANN, 'X-Shop': 'b' }, { Authorization: 'Bearer bob', 'X-Shop': 'a' }];
  const seen = ({ status, text, headers: { date, ...headers } }) => ({ status, text, headers });
  const unknown = (id) => send(`${gateway.url}/.recloser/requests/${id}`).then(seen);
  const expected = await unknown(crypto.randomUUID());
  expect(expected).toMatchObject({ status: 404, text: expect.stringContaining('UNKNOWN_REQUEST') });
  for (const id of ['', '%00', 'x'.repeat(600), "'--"]) expect(await unknown(id)).toEqual(expected);

  for (const step of [() => {}, gateway.replay]) {
    await step();
    expect((await poll(gateway, queued, { ...ANN, 'X-Shop': 'a' })).status).toBe(200);
    for (const headers of others) expect(seen(await poll(gateway, queued, headers))).toEqual(expected);
  }
});

test.each([
  ['identity', Buffer.from],
  ['gzip', gzipSync],
  ['br', brotliCompressSync],
])("a dead write tells the start of the service's reason, sent as %s", async (coding, encode) => {
  const reason = 'no such order '.repeat(10_000);
  const { gateway } = await outage(({ response }) => {
    response.writeHead(422, { 'content-encoding': coding }).end(encode(reason));
  });
  const queued = await gateway.write('/events', { headers: ANN });
  await gateway.replay();
  expect(await outcome(gateway, queued)).toMatchObject({ state: 'dead', status: 422, answer: reason.slice(0, 1_024) });
});

test("an outcome does not name the service's address, and only GET and HEAD ask for one", async () => {
  const service = await recordingService(200);
  await service.stop();
  const gateway = await backlogGatewayTo(service.url);
  const queued = await gateway.write('/events', { headers: ANN });

  expect(Object.keys(await outcome(gateway, queued))).toEqual(['id', 'state', 'attempts', 'queuedAt']);
  expect(await gateway.write(queued.headers.location)).toMatchObject({ status: 405, headers: { allow: 'GET, HEAD' } });
});

test('a kept outcome holds no credential, even one that gave the write its order', async () => {
  const file = backlogFile();
  const { gateway } = await outage(200, { file, backlog: { keyHeader: 'authorization' } });
  const queued = await gateway.write('/events?token=secret', { headers: ANN });
  await gateway.replay();
  expect(await outcome(gateway, queued)).toMatchObject({ state: 'delivered' });

  const database = new Sqlite(file, { readonly: true });
  const rows = database.prepare('SELECT * FROM recloser_results').all();
  database.close();
  expect(rows).toHaveLength(1);
  expect(JSON.stringify(rows)).not.toContain('secret');
});

test('an ordered write that is delivered at once leaves an outcome only if a repeat of it could have had a 202', async () => {
  const file = backlogFile();
  const service = await recordingService(200);
  const gateway = await backlogGatewayTo(service.url, { file });
  const db = new Sqlite(file, { readonly: true });
  const kept = [];
  for (const headers of [{}, { 'Idempotency-Key': 'k1' }]) {
    expect((await gateway.write('/orders/1', { method: 'PUT', headers })).status).toBe(200);
    kept.push(db.prepare('SELECT count(*) FROM recloser_results').pluck().get());
  }
  db.close();
  expect(kept).toEqual([0, 1]);
});

test('one key in two backlogs is not called delivered while either request is pending', async () => {
  const gateways = [(await outage()).gateway, (await outage()).gateway];
  const headers = { 'Idempotency-Key': 'k1', host: 'shop' };
  const [id] = await Promise.all(gateways.map((gateway) => gateway.write('/events', { headers }).then(idOf)));
  await gateways[0].replay();

  const outcomes = gateways.map(({ backlog }) => backlog.outcomes);
  const asked = ['X-Forwarded-Host', 'shop'];
  expect(await findOutcome(outcomes.slice(0, 1), id, asked)).toMatchObject({ state: 'delivered' });
  expect(await findOutcome(outcomes, id, asked)).toMatchObject({ state: 'pending' });
});

test('only a replay has Recloser-Queued-At, and a client cannot set it', async () => {
  const service = await recordingService(() => (service.got.length === 2 ? 503 : 200));
  const gateway = await backlogGatewayTo(service.url);
  const headers = { ...ANN, 'Recloser-Queued-At': '2001-01-01T00:00:00.000Z' };
  await send(`${gateway.url}/events`, { headers });
  const queued = await gateway.write('/events', { headers });
  await gateway.entries.drained();

  const queuedAt = new Date((await outcome(gateway, queued)).queuedAt).toISOString();
  expect(service.got.map((got) => got.headers['recloser-queued-at'])).toEqual([undefined, undefined, queuedAt]);
});

test.each([
  ['respond-async', 202],
  ['wait=5, Respond-Async; x=1', 202],
  ['return=minimal', 503],
  ['respond-async-never', 503],
  ['note="a, respond-async, b"', 503],
])('with when: prefer-async, a write with Prefer: %s gets %i in an outage', async (Prefer, status) => {
  const { gateway } = await outage(200, { backlog: { when: 'prefer-async' } });
  expect((await gateway.write('/events', { headers: { Prefer } })).status).toBe(status);
  expect((await gateway.entries.stats()).pending).toBe(status === 202 ? 1 : 0);
});

test('a write that may not be stored never passes a stored one to its path', async () => {
  const { service, gateway } = await outage(({ text }) => (text === 'old' ? undefined : 200), {
    backlog: { when: 'prefer-async' },
  });
  const put = (path, body, headers = {}) => gateway.write(path, { method: 'PUT', body, headers });
  await put('/orders/1', 'old', ASYNC);
  const drained = gateway.replay();
  await expect.poll(() => service.got).toHaveLength(1);

  const early = await put('/orders/1', 'new');
  expect([early.status, JSON.parse(early.text).code]).toEqual([503, 'EARLIER_WRITE_STORED']);
  expect((await put('/orders/2', 'other')).status).toBe(200);
  service.got[0].response.end();
  await drained;
  expect((await put('/orders/1', 'new')).status).toBe(200);
  expect(service.got.map(({ text }) => text)).toEqual(['old', 'other', 'new']);
});

test('a config file sets when and keepResults, and outcomes need no route of their own', async () => {
  const service = await recordingService(503);
  const gateway = await gatewayFrom(
    configFile(`
      backlogStore: sqlite:${backlogFile()}
      services: { orders: { url: ${service.url} } }
      routes: [{ path: /events, service: orders, backlog: { when: prefer-async, keepResults: 0 } }]`),
  );
  const write = (headers) => send(`${gateway.url}/events`, { method: 'POST', headers });
  expect(await write(ANN)).toMatchObject({ status: 503, text: 'said 503' });
  const queued = await write({ ...ANN, ...ASYNC });
  expect(await outcome(gateway, queued)).toMatchObject({ state: 'pending', status: 503 });

  service.status = 200;
  await gateway.backlogs[0].entries.drained();
  expect((await poll(gateway, queued)).status).toBe(404);
});

test('the requests that the release stored are replayed in order, with the time at which they were stored', async () => {
  const file = backlogFile();
  writeFileSync(file, gunzipSync(readFileSync(new URL('../stores/released/0.1.0/sqlite.db.gz', import.meta.url))));
  const service = await recordingService(200);
  const gateway = await backlogGatewayTo(service.url, { file, backlog: { name: 'requests' } });
  await gateway.entries.drained();

  expect(service.got.map(({ text }) => text)).toEqual(['first', 'second']);
  const { key, headers } = service.got[0];
  const queued = { headers: { location: `/.recloser/requests/${JSON.parse(key)}` } };
  const { state, queuedAt } = await outcome(gateway, queued, {});
  expect([state, new Date(queuedAt).toISOString()]).toEqual(['delivered', headers['recloser-queued-at']]);
});
