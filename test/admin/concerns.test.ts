import { createCircuitGroup, createHosts } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { seededRandom } from '../../dist/support/seeded-random.js';
import { adminOver, brokenFleetStore, circuitNamed } from '../support/admin.js';
import { send } from '../support/clients.js';
import { seededClock } from '../support/clock.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchFile } from '../support/scratch.js';

async function watched(options = {}) {
  const clock = options.clock ?? seededClock();
  const circuit = circuitNamed('orders', { clock, ...options });
  const { call } = await adminOver([circuit]);
  const view = async () => (await call('GET', '/api/circuits?name=orders')).json.circuits[0];
  const concerns = async () => (await call('GET', '/api/overview')).json.headlines[0].concernDetails ?? [];
  const answer = (status) => circuit.run(() => new Response(null, { status })).catch(() => {});
  /** Makes 20 calls a second. Gives the kinds of the concerns after each second. */
  async function traffic(seconds, makeCall) {
    const kinds = [];
    for (let n = 0; n < 20 * seconds; n++) {
      await makeCall(n);
      clock.advance(50);
      if (n % 20 === 19) kinds.push((await concerns()).map(({ kind }) => kind).join());
    }
    return kinds;
  }
  return { clock, circuit, call, view, concerns, answer, traffic };
}

const changesIn = (kinds) => kinds.filter((kind, index) => kind !== kinds[index - 1]);

test('a third of the calls failing is one steady concern, which ends once they succeed', async () => {
  const { answer, traffic, concerns, circuit } = await watched();
  const during = await traffic(20, (n) => answer(n % 3 ? 200 : 500));
  expect(circuit.state).toBe('closed');
  expect(await concerns()).toEqual([
    {
      kind: 'failures',
      severity: 'failing',
      subject: 'orders',
      summary: expect.stringMatching(/^3\d% of calls fail$/),
      cause: 'HTTP 500',
    },
  ]);
  expect(changesIn([...during, ...(await traffic(10, () => answer(200)))])).toEqual(['failures', '']);
});

test('a share that wanders around the threshold does not flicker', async () => {
  const random = seededRandom(1);
  const { answer, traffic } = await watched({ trip: { consecutive: 100 } });
  const kinds = await traffic(60, () => answer(random() < 0.2 ? 500 : 200));
  expect(changesIn(kinds).filter(Boolean)).toEqual(['failures']);
  expect(kinds.at(-1)).toBe('failures');
});

test('healthy traffic with a few failures raises nothing, of the circuit or of its hosts', async () => {
  const random = seededRandom(1);
  const { circuit, traffic } = await watched({ hosts: createHosts(['a', 'b', 'c']) });
  const kinds = await traffic(60, () =>
    circuit.run(({ host }) => new Response(host, { status: random() < 0.02 ? 500 : 200 })),
  );
  expect(circuit.snapshot().totals.failure).toBeGreaterThan(10);
  expect(changesIn(kinds)).toEqual(['']);
});

test('two thirds of the calls getting 429 is one steady concern, whatever the pacer makes of it', async () => {
  const { answer, traffic, clock, concerns } = await watched();
  const kinds = await traffic(20, async (n) => {
    void answer(n % 3 ? 429 : 200);
    await clock.advance(0);
  });
  expect(changesIn(kinds.slice(2))).toEqual(['throttled']);
  expect((await concerns())[0].cause).toContain('429');
});

test('a high share of refusals is a concern', async () => {
  const { answer, traffic, concerns } = await watched({ limit: { rate: { calls: 5, per: 1_000 } } });
  expect(changesIn(await traffic(5, () => answer(200)))).toEqual(['refusals']);
  expect(await concerns()).toMatchObject([{ severity: 'failing', cause: 'the circuit is at its limit' }]);
});

async function ramping() {
  const rig = await watched({ trip: { consecutive: 1 }, cooldown: 1_000, ramp: true });
  await rig.answer(503);
  rig.clock.advance(2_000);
  while (rig.circuit.state !== 'closed') await rig.answer(200);
  return rig;
}

test('the refusals of a ramp are a warning, which ends with the ramp', async () => {
  const { circuit, clock, answer, concerns } = await ramping();
  const slow = () => new Promise((resolve) => clock.setTimeout(resolve, 3_000));
  const calls = Promise.allSettled(Array.from({ length: 100 }, () => circuit.run(slow)));
  for (let n = 0; n < 80; n++) {
    clock.advance(50);
    await new Promise(setImmediate);
  }
  expect((await calls).filter(({ reason }) => reason?.code === 'CIRCUIT_BUSY').length).toBeGreaterThan(50);
  expect(await concerns()).toMatchObject([
    { kind: 'ramping', severity: 'warning', cause: expect.stringMatching(/\d\d% of calls are held back$/) },
  ]);
  for (let n = 0; n < 10; n++) {
    clock.advance(2_000);
    await answer(200);
  }
  expect(await concerns()).toEqual([]);
});

test("a service's own throttling is failing, also in a ramp", async () => {
  const { answer, traffic, clock, concerns } = await ramping();
  await traffic(3, async (n) => {
    void answer(n % 3 ? 429 : 200);
    await clock.advance(0);
  });
  expect(await concerns()).toMatchObject([{ kind: 'throttled', severity: 'failing' }]);
});

test('a quiet service whose every attempt fails is a concern until one succeeds', async () => {
  const { answer, clock, concerns } = await watched();
  await answer(200);
  for (const expected of [[], [{ summary: '2 failures in a row', cause: 'HTTP 503' }]]) {
    await answer(503);
    clock.advance(600_000);
    expect(await concerns()).toMatchObject(expected);
  }
  await answer(200);
  expect(await concerns()).toEqual([]);
});

test.each([1, 2, 3, 4, 5])('a dead host is named within 3 s at 20 calls a second (seed %i)', async (seed) => {
  const { circuit, traffic, concerns, view } = await watched({
    clock: seededClock(0, seed),
    hosts: createHosts(['a', 'b', 'c']),
  });
  let dead: string;
  const refused = Object.assign(new Error('no'), { code: 'ECONNREFUSED', syscall: 'connect' });
  const makeCall = () => circuit.run(({ host }) => (host === dead ? Promise.reject(refused) : 'ok')).catch(() => {});
  await traffic(11, makeCall);
  dead = 'b';
  expect((await traffic(10, makeCall)).slice(2)).not.toContain('');
  const named = { subject: 'orders', part: 'b', cause: 'ECONNREFUSED, the connection was refused' };
  expect(await concerns()).toMatchObject([named]);
  expect((await view()).hosts.map(({ concern }) => concern?.part)).toEqual([undefined, 'b', undefined]);
});

test('a hanging host is named when its first call times out, and still when it is ejected', async () => {
  const { circuit, traffic, concerns } = await watched({ timeout: 2_000, hosts: createHosts(['a', 'b']) });
  let hanging: string;
  async function makeCall() {
    circuit.run(({ host }) => (host === hanging ? new Promise(() => {}) : 'ok')).catch(() => {});
    await new Promise(setImmediate);
  }
  await traffic(11, makeCall);
  hanging = 'b';
  expect(changesIn((await traffic(60, makeCall)).slice(2))).toEqual(['host-failing', 'host-ejected']);
  expect(await concerns()).toMatchObject([{ part: 'b', cause: 'CALL_TIMEOUT, no answer in time' }]);
});

test.each(['ETIMEDOUT', 'ECONNABORTED'])("a host is named at once after its client's own timeout, %s", async (code) => {
  const { circuit, clock, concerns } = await watched({ hosts: createHosts(['a'], { standby: ['b'] }) });
  await circuit.run(({ host }) => host);
  const timeOut = ({ host }) => {
    clock.advance(500);
    throw Object.assign(new Error(`${host} gave no answer`), { code });
  };
  await expect(circuit.run(timeOut)).rejects.toMatchObject({ code });
  expect(await concerns()).toMatchObject([{ kind: 'host-failing', part: 'a' }]);
});

test('an outage reads the same through its probes, which push nothing out of the changes', async () => {
  const { circuit, answer, clock, view, concerns } = await watched({ trip: { consecutive: 1 }, cooldown: 1_000 });
  circuit.hold('closed', { reason: 'a test' });
  circuit.release();
  await answer(503);
  const whileOpen = await concerns();
  expect(whileOpen).toMatchObject([{ kind: 'outage', cause: 'HTTP 503' }]);
  for (let round = 0; round < 60; round++) {
    clock.advance(600_000);
    expect(await concerns()).toEqual(whileOpen);
    while (circuit.state === 'half-open') await answer(503);
  }
  expect((await view()).changes).toMatchObject([
    { from: 'half-open', to: 'open', repeats: 60 },
    { from: 'closed', to: 'open' },
    { reason: 'the hold was released' },
    { reason: 'a test' },
  ]);

  clock.advance(600_000);
  while (circuit.state !== 'closed') await answer(200);
  expect(await concerns()).toEqual([]);
});

test('after a restart, an outage dates from its start', async () => {
  const store = sqliteStore(scratchFile());
  onTestFinished(() => store.close());
  const options = { store, trip: { consecutive: 1 }, cooldown: { initial: 300, factor: 100 } };
  const before = circuitNamed('orders', options);
  const fail = () => before.run(() => new Response(null, { status: 503 })).catch(() => {});
  await before.ready();
  await fail();
  const { reason } = before.snapshot();
  await expect.poll(() => fail().then(() => before.snapshot().reason)).toBe('a probe failed');
  const probedAt = Date.now();
  await before.flush();
  await before.dispose();

  const after = circuitNamed('orders', options);
  const { call } = await adminOver([after]);
  await after.ready();
  const { since, why, opening, changes } = (await call('GET', '/api/circuits')).json.circuits[0];
  expect(why).toBe(reason);
  for (const at of [since, opening.at, ...changes.map(({ at }) => at)]) expect(at).toBeLessThan(probedAt - 200);
});

test('a hold keeps its end, or its lack of one, when its reason is edited, and may be released twice', async () => {
  const { circuit, call, clock, view } = await watched();
  const edit = (reason) => call('POST', `/api/circuits/hold?name=orders&state=open&for=same&reason=${reason}`);
  circuit.hold('open');
  expect((await edit('one')).json).toMatchObject({
    why: 'one',
    hold: expect.not.objectContaining({ timeLeft: expect.anything() }),
  });
  circuit.hold('open', { for: 60_000 });
  clock.advance(10_000);
  expect((await edit('two')).json).toMatchObject({ why: 'two', hold: { timeLeft: 50_000 } });

  const release = `/api/circuits/release?name=orders&seenHold=${(await view()).holdTag}`;
  expect([(await call('POST', release)).status, (await call('POST', release)).status]).toEqual([200, 200]);
  expect((await edit('three')).status).toBe(409);
  circuit.hold('open', { reason: 'a colleague' });
  expect((await call('POST', release)).status).toBe(409);
});

test('a lost store is a concern with its cause', async () => {
  const circuit = circuitNamed('orders', { store: brokenFleetStore() });
  circuit.on('error', () => {});
  const { call } = await adminOver([circuit]);
  await expect
    .poll(async () => (await call('GET', '/api/overview')).json.headlines[0].concernDetails)
    .toMatchObject([{ kind: 'store-lost', cause: expect.any(String) }]);
});

test('a group names a closed circuit with a high share of failures, and counts each call once on two ports', async () => {
  const group = createCircuitGroup({ name: 'customers', clock: seededClock() });
  onTestFinished(() => group.dispose());
  const [{ call }] = [await adminOver([group]), await adminOver([group])];
  const concerns = async () => (await call('GET', '/api/overview')).json.headlines[0].concernDetails;
  const answer = (status) => group.get('acme').run(() => new Response(null, { status }));
  for (const status of [200, 500, 500]) await answer(status);
  expect(await concerns()).toBeUndefined();
  for (let n = 0; n < 30; n++) await answer(n % 3 === 1 ? 500 : 200);
  expect(await concerns()).toMatchObject([{ severity: 'failing', subject: 'customers', cause: 'acme: HTTP 500' }]);
});

test("a gateway's views have health checks, refused signatures, the shared rate and the fleet", async () => {
  const [ready, unready] = [await recordingService(200), await recordingService(503)];
  const { url, adminUrl } = await gatewayFrom(
    configFile(`admin: { listen: 0 }
store: "sqlite:${scratchFile()}"
services:
  shop:
    url: ["${ready.url}", "${unready.url}"]
    healthCheck: { path: /health, every: 1s }
    limit: { rate: { calls: 100, per: 1m, shared: true } }
routes:
  - { path: /hooks, service: shop, verify: { scheme: stripe, secret: a-long-enough-secret } }
  - { path: /, service: shop }`),
  );
  const read = async (path) => JSON.parse((await send(`${adminUrl}/api/${path}`)).text);
  expect((await read('overview')).concernDetails).toBeUndefined();
  expect((await send(`${url}/hooks`, { method: 'POST', body: '{}' })).status).toBe(401);
  await expect
    .poll(() => read('overview'))
    .toMatchObject({ concernDetails: [{ kind: 'signatures', subject: '/hooks' }] });
  await expect
    .poll(async () => (await read('circuits')).circuits[0], { timeout: 5_000 })
    .toMatchObject({
      concernDetails: [{ kind: 'host-not-ready', part: unready.url, cause: expect.stringContaining('503') }],
      hasHealthCheck: true,
      hosts: [{ check: { state: 'ready' } }, { check: { state: 'unready' } }],
      rates: [{ limit: 100, used: expect.any(Number) }],
      fleet: { store: 'connected', id: expect.any(String) },
    });
});
