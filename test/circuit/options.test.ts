import { createCircuit, createCircuitGroup, OptionError } from 'recloser';
import { expect, test } from 'vitest';
import { errorOf, fail, setUp } from '../support/circuit.js';

const rate = { ratio: 0.5, minCalls: 10, window: 1_000 };

async function pathOf(use) {
  const error = await errorOf((async () => use())());
  expect(error).toBeInstanceOf(OptionError);
  return error.path;
}

test.each([
  ['name', { name: undefined }],
  ['name', { name: '' }],
  ['timeOut', { timeOut: 1 }],
  ['timeout', { timeout: NaN }],
  ['timeout', { timeout: 0 }],
  ['timeout', { timeout: Infinity }],
  ['timeout', { timeout: '2s' }],
  ['trip', { trip: {} }],
  ['trip.consecutive', { trip: { consecutive: 1.5 } }],
  ['trip.outnumbering', { trip: { outnumbering: { window: 1 } } }],
  ['trip.count.window', { trip: { count: { failures: 3 } } }],
  ['trip.rate', { trip: { rate: { ...rate, lastCalls: 10 } } }],
  ['trip.rate', { trip: { rate: { ...rate, window: undefined } } }],
  ['trip.rate.minCalls', { trip: { rate: { ratio: 1, minCalls: 11, lastCalls: 10 } } }],
  ['trip.slow.slowerThan', { trip: { slow: rate } }],
  ['cooldown', { cooldown: -1 }],
  ['cooldown.max', { cooldown: { initial: 10, max: 9 } }],
  ['cooldown.factor', { cooldown: { factor: 0.5 } }],
  ['cooldown.jitter', { cooldown: { jitter: 10 } }],
  ['probes.calls', { probes: { calls: 0 } }],
  ['probes.successRatio', { probes: { successRatio: 0 } }],
  ['healthCheck', { healthCheck: '/health' }],
  ['limit', { limit: 10 }],
  ['limit.waiting', { limit: { waiting: -1 } }],
  ['limit.rate.per', { limit: { rate: { calls: 1, per: 0 } } }],
  ['retry.attempts', { retry: { attempts: 0 } }],
  ['retry.backoff.initial', { retry: { backoff: { initial: NaN } } }],
  ['retry.budget', { retry: { budget: 20 } }],
  ['classify', { classify: null }],
  ['failureStatuses[1]', { failureStatuses: [503, '504'] }],
  ['clock', { clock: { now: Date.now } }],
])('%s is named when a circuit or a group is given %o', async (path, options) => {
  expect(await pathOf(() => createCircuit({ name: 'orders', ...options }))).toBe(path);
  expect(await pathOf(() => createCircuitGroup({ name: 'orders', ...options }))).toBe(path);
});

test.each([
  ['action', (circuit) => circuit.run(Promise.resolve())],
  ['falback', (circuit) => circuit.run(() => 1, { falback: () => 2 })],
  ['fallback', (circuit) => circuit.run(() => 1, { fallback: [] })],
  ['signal', (circuit) => circuit.run(() => 1, { signal: new AbortController() })],
  ['stale.key', (circuit) => circuit.run(() => 1, { stale: { maxAge: 1 } })],
  ['stale.key', (circuit) => circuit.protect(() => 1, { stale: { maxAge: 1, key: 'all' } })],
  ['gte', (circuit) => circuit.proxy({ get() {} }, { gte: false })],
  ['get.timeout', (circuit) => circuit.proxy({ get() {} }, { get: { timeout: -1 } })],
  ['verdict', async (circuit) => (await circuit.acquire()).done('ok')],
  ['state', (circuit) => circuit.hold('half-open')],
  ['for', (circuit) => circuit.hold('open', { for: NaN })],
  ['event', (circuit) => circuit.on('open', () => {})],
  ['name', (circuit) => circuit.configure({ name: 'stock' })],
])("%s is named when it is wrong in a circuit's method (%#)", async (path, use) => {
  expect(await pathOf(() => use(setUp().circuit))).toBe(path);
});

test('the message says what was given and what to give', () => {
  expect(() => setUp({ trip: { rate: { ...rate, ratio: 50 } } })).toThrow(
    'trip.rate.ratio is 50; give a fraction above 0 and up to 1, such as 0.5',
  );
  expect(() => setUp({ probes: { count: 1 } })).toThrow(
    'probes.count is not an option; there are calls, concurrency, successRatio',
  );
});

test('options that are changed after creation change nothing', async () => {
  const trip = { consecutive: 1 };
  const { circuit } = setUp({ trip });
  trip.consecutive = 9;
  await fail(circuit);
  expect(circuit.state).toBe('open');
});
