import { createHosts } from 'recloser';
import { expect, test } from 'vitest';
import { adminOver, circuitNamed } from '../support/admin.js';
import { seededClock } from '../support/clock.js';

async function watched(options) {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock, ...options });
  const { call } = await adminOver([circuit]);
  const view = async (query = '') => (await call('GET', `/api/circuits?name=orders${query}`)).json.circuits[0];
  const answer = (status, { headers = {}, ...options } = {}) =>
    circuit.run(() => new Response(null, { status, headers }), options).catch(({ code }) => code);
  return { clock, circuit, call, view, answer, words: async () => (await view()).heldBack };
}

test('an outage, its probes and a hold each say how they hold calls back, and a healthy circuit says nothing', async () => {
  const { clock, circuit, answer, words, view } = await watched({ trip: { consecutive: 1 }, cooldown: 5_000 });
  await answer(200);
  expect(await words()).toBeUndefined();
  await answer(503);
  expect(await words()).toEqual([expect.stringMatching(/^No call gets through until the next probe, in \d s\.$/)]);
  clock.advance(60_000);
  expect((await words())[0]).toMatch(/^Only probes get through/);
  expect(await view()).toMatchObject({ lasted: 60_000, cause: 'HTTP 503' });
  expect(await view(), 'a manual clock has no time of day').not.toHaveProperty('since');
  circuit.hold('open', { for: 120_000 });
  expect(await words()).toEqual(['The hold lets no call through for 2 min more.']);
  circuit.hold('closed');
  expect(await words()).toBeUndefined();
  expect((await view()).concerns).toEqual(['held closed', 'failing beneath the hold']);
});

test.each([
  [{ concurrency: 1 }, 'Some calls are refused or queued: limit.concurrency allows 1 at once.'],
  [{ rate: { calls: 1, per: 2_000 } }, 'Some calls are refused or queued: limit.rate allows 1 in 2 s.'],
  [{ rate: { cost: 1, per: 2_000 } }, 'Some calls are refused or queued: limit.rate allows a cost of 1 in 2 s.'],
])('the limit %j is named once it has refused a call, though it has room again', async (limit, sentence) => {
  const { clock, circuit, answer, words } = await watched({ limit });
  const permit = await circuit.acquire();
  expect(await words()).toBeUndefined();
  expect(await answer(200)).toBe('CIRCUIT_BUSY');
  permit.done('success');
  clock.advance(2_000);
  expect(await words()).toEqual([sentence]);
});

test('a ramp is named while calls wait for it', async () => {
  const { clock, circuit, answer, words } = await watched({ trip: { consecutive: 1 }, cooldown: 1_000, ramp: true });
  await answer(503);
  clock.advance(2_000);
  while (circuit.state !== 'closed') await answer(200);
  expect(await words()).toBeUndefined();
  for (let i = 0; i < 100; i++) circuit.run(() => new Promise(() => {}), { wait: true }).catch(() => {});
  expect((await words())[0]).toMatch(/^Calls wait their turn: the circuit is ramping up .* allows \d+ at once\.$/);
});

test('a pause for Retry-After is named with its end', async () => {
  const { answer, view } = await watched({});
  for (let i = 0; i < 10; i++) await answer(429, { headers: { 'retry-after': '30' } });
  expect(await view()).toMatchObject({
    concerns: ['100% of calls are turned away'],
    heldBack: [expect.stringMatching(/Retry-After.* 3\d s/)],
  });
});

test('a refused operation flags a closed circuit, and is among the changes', async () => {
  const { answer, view } = await watched({});
  for (let i = 0; i < 10; i++) {
    await answer(500, { operation: 'reports' });
    for (let j = 0; j < 5; j++) await answer(200, { operation: 'orders' });
  }
  expect(await view()).toMatchObject({
    state: 'closed',
    concerns: expect.arrayContaining(['1 operation refused']),
    heldBack: [expect.stringMatching(/^Calls to reports are refused/)],
    partChanges: [{ part: 'reports', to: 'open' }],
  });
});

test('of 1,000 hosts a few are given, and any can be found', async () => {
  const { view } = await watched({ hosts: createHosts(Array.from({ length: 1_000 }, (_, i) => `host-${i}`)) });
  const { hosts, hostCounts } = await view();
  expect([hosts.length, hostCounts]).toEqual([20, { serving: 1_000, ejected: 0, standby: 0 }]);
  expect((await view('&find=host-999')).hosts).toMatchObject([{ host: 'host-999' }]);
});

test('each change of a hold is listed once, also where the state stays the same', async () => {
  const { clock, circuit, answer, view } = await watched({ trip: { consecutive: 1 }, cooldown: 600_000 });
  circuit.hold('closed', { reason: 'a sale' });
  await answer(503);
  circuit.release();
  circuit.hold('open', { reason: 'a migration', for: 1_000 });
  circuit.hold('open', { for: 2_000 });
  clock.advance(2_000);
  expect(
    (await view()).changes.map(({ to, reason, isHeld }) => [isHeld ? `held ${to}` : to, reason]).reverse(),
  ).toEqual([
    ['held closed', 'a sale'],
    ['open', expect.stringContaining('released')],
    ['held open', 'a migration'],
    ['held open', 'a migration (renewed)'],
    ['open', 'the hold ran out'],
  ]);
});

test('an action that says what was seen is refused once that has changed', async () => {
  const { clock, circuit, call, answer, view } = await watched({ trip: { consecutive: 1 } });
  const post = async (request) => (await call('POST', `/api/circuits/${request}&name=orders`)).status;
  await answer(503);
  expect(await post('reset?seenOutage=0')).toBe(409);
  circuit.hold('open', { for: 60_000 });
  expect(await post('hold?state=closed&seenHold=')).toBe(409);
  const before = (await view()).holdTag;
  circuit.hold('open', { for: 600_000 });
  expect(await post(`release?seenHold=${before}`)).toBe(409);
  const { holdTag } = await view();
  clock.advance(30_000);
  expect(await post(`release?seenHold=${holdTag}`)).toBe(200);
});

test('a circuit that the program has disposed of does not look healthy', async () => {
  const { circuit, view } = await watched({});
  await circuit.dispose();
  expect(await view()).toMatchObject({ concerns: ['disposed'], heldBack: [expect.stringContaining('no more calls')] });
});

test("a service's quota is named once the pacer has learnt it", async () => {
  const { clock, circuit, words } = await watched({});
  const served = new Map();
  const service = async () => {
    const second = Math.floor(clock.now() / 1_000);
    served.set(second, (served.get(second) ?? 0) + 1);
    const status = served.get(second) > 20 ? 429 : 200;
    await new Promise((resolve) => clock.setTimeout(resolve, 10));
    return new Response(null, { status });
  };
  for (let i = 0; i < 900; i++) circuit.run(service, { wait: true }).catch(() => {});
  for (let step = 0; step < 2_000 && !circuit.snapshot().pacer?.rate; step++) {
    clock.advance(10);
    await new Promise(setImmediate);
  }
  expect((await words()).join(' ')).toMatch(/found to allow about [\d.]+ a second/);
});
