// With the real SDK, and its context carried by AsyncLocalStorage.
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { createBacklog, createCircuit, createCircuitGroup } from 'recloser';
import { instrument } from 'recloser/otel';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { seededClock } from '../support/clock.js';
import { scratchFile } from '../support/scratch.js';

const tracing = new NodeTracerProvider();
tracing.register();
const tracer = tracing.getTracer('test');

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function instrumented(sources) {
  const reader = new Reader();
  const meterProvider = new MeterProvider({ readers: [reader] });
  const stop = instrument(sources, { meterProvider });
  onTestFinished(stop);
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    const series = resourceMetrics.scopeMetrics[0].metrics.flatMap(({ descriptor, dataPoints }) =>
      dataPoints.map(({ attributes, value }) => [[descriptor.name, ...Object.values(attributes)].join(' '), value]),
    );
    return Object.fromEntries(series);
  }
  return { stop, collect, meterProvider };
}

/** Runs `work` in a span that stays open, so that it would take a stranger's events too. */
function inSpan(work) {
  return tracer.startActiveSpan('request', (span) => ({
    result: Promise.resolve(work()).catch((error) => error),
    events: () => span.events.map(({ name, attributes }) => ({ name, ...attributes })),
  }));
}

const hang = () => new Promise(() => {});
const fail = () => Promise.reject(Object.assign(new Error('card 4242'), { code: 'ECONNRESET' }));
const call = (verdict, more = {}) => ({
  name: 'recloser.call',
  circuit: 'orders',
  verdict,
  attempt: 1,
  probe: false,
  ...more,
});
const timedOut = call('failure', { 'error.type': 'CALL_TIMEOUT' });
const refused = (reason) => ({ name: 'recloser.refusal', circuit: 'orders', reason });

test("a circuit's calls, refusals, state and durations are measured", async () => {
  const clock = seededClock();
  const orders = createCircuit({ name: 'orders', clock, trip: { consecutive: 1 } });
  const { collect } = instrumented(orders);
  await orders.run(() => clock.advance(250));
  for (const action of [fail, hang]) await orders.run(action, { fallback: () => 0 });

  expect(await collect()).toMatchObject({
    'recloser.calls orders success': 1,
    'recloser.calls orders failure': 1,
    'recloser.refusals orders open': 1,
    'recloser.fallbacks orders fallback': 2,
    'recloser.circuit_state orders open': 1,
    'recloser.circuit_state orders closed': 0,
    'recloser.call_duration orders': { count: 2, sum: 0.25 },
  });
});

test("the keys of a group's healthy members become no attributes, of its old circuits or its new ones", async () => {
  const group = createCircuitGroup({ name: 'orders' });
  group.get('tenant-1');
  const { collect } = instrumented(group);
  const calls = ['tenant-1', 'tenant-2'].map((key) => inSpan(() => group.get(key).run(() => 'ok')));
  await Promise.all(calls.map(({ result }) => result));

  const series = await collect();
  expect(series['recloser.circuit_state orders closed']).toBe(2);
  expect(Object.keys(series).join()).not.toContain('tenant');
  expect(calls.map(({ events }) => events())).toEqual([[call('success')], [call('success')]]);
});

test('a member that timed out is named, and reads as closed once it has recovered', async () => {
  const clock = seededClock();
  const group = createCircuitGroup({ name: 'orders', clock, timeout: 100, trip: { consecutive: 1 } });
  const { collect } = instrumented(group);
  const hung = group.get('tenant').run(hang, { fallback: () => 0 });
  clock.advance(100);
  await hung;
  expect(await collect()).toMatchObject({
    'recloser.timeouts orders': 1,
    'recloser.member_open orders tenant': 1,
    'recloser.member_failures orders tenant': 1,
  });
  group.get('tenant').reset();
  expect(await collect()).toMatchObject({ 'recloser.member_open orders tenant': 0 });
});

test('an open member that is evicted does not read as open for ever', async () => {
  const group = createCircuitGroup({ name: 'orders', clock: seededClock(), max: 1, trip: { consecutive: 1 } });
  const { collect } = instrumented(group);
  await group.get('old').run(fail, { fallback: () => 0 });
  expect(await collect()).toMatchObject({ 'recloser.member_open orders old': 1 });
  group.get('new');
  expect((await collect())['recloser.member_open orders old'] ?? 0).toBe(0);
});

test('timeouts from the one shared timer land each on its own span, and an untraced call on none', async () => {
  const orders = createCircuit({ name: 'orders', timeout: 20 });
  instrumented(orders);
  const calls = [inSpan(() => orders.run(hang)), inSpan(() => orders.run(hang)), inSpan(() => orders.acquire())];
  await expect(orders.run(hang)).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
  // A stall of the process between two of the calls extends only the earlier one's timeout.
  await expect.poll(() => calls.every(({ events }) => events().length > 0)).toBe(true);

  expect(calls.map(({ events }) => events())).toEqual([[timedOut], [timedOut], [timedOut]]);
});

test('waiters are refused on their own spans, and not on that of the call that opened the circuit', async () => {
  const limit = { concurrency: 1, waiting: 2 };
  const orders = createCircuit({ name: 'orders', clock: seededClock(), trip: { consecutive: 1 }, limit });
  instrumented(orders);
  const calls = [fail, hang, hang, hang].map((action) => inSpan(() => orders.run(action)));
  await Promise.all(calls.map(({ result }) => result));

  expect(calls.map(({ events }) => events())).toEqual([
    [call('failure', { 'error.type': 'ECONNRESET' })],
    [refused('open')],
    [refused('open')],
    [refused('busy')],
  ]);
});

test("a permit that a stranger ends is noted on its holder's span", async () => {
  const orders = createCircuit({ name: 'orders' });
  instrumented(orders);
  const holder = inSpan(() => orders.acquire());
  const permit = await holder.result;
  const stranger = inSpan(() => permit.done('success'));

  expect([holder.events(), stranger.events()]).toEqual([[call('success')], []]);
});

test('concurrent calls each get their own attempts, retry and fallback, in order', async () => {
  const orders = createCircuit({ name: 'orders', timeout: 10, retry: { attempts: 2, backoff: 1 } });
  instrumented(orders);
  const calls = [1, 2].map(() => inSpan(() => orders.run(hang, { fallback: () => 0 })));
  await Promise.all(calls.map(({ result }) => result));

  for (const { events } of calls) {
    expect(events()).toMatchObject([
      timedOut,
      { name: 'recloser.retry', attempt: 2 },
      { ...timedOut, attempt: 2 },
      { name: 'recloser.fallback', source: 'fallback' },
    ]);
  }
});

test("a backlog is measured, and its replay lands on no sender's span", async () => {
  const orders = createCircuit({ name: 'orders' });
  const store = sqliteStore(scratchFile());
  const backlog = createBacklog({ name: 'events', circuit: orders, store, deliver: () => 'ok' });
  onTestFinished(() => backlog.dispose());
  const { collect } = instrumented([orders, backlog]);
  orders.hold('open');
  const sends = [1, 2].map((payload) => inSpan(() => backlog.send(payload)));
  await Promise.all(sends.map(({ result }) => result));
  expect(await collect()).toMatchObject({
    'recloser.backlog_pending_entries events': 2,
    'recloser.backlog_queued events': 2,
  });

  const operator = inSpan(() => orders.release());
  await backlog.drained();
  expect(await collect()).toMatchObject({
    'recloser.backlog_pending_entries events': 0,
    'recloser.backlog_replayed events': 2,
  });
  expect(operator.events()).toEqual([]);
  for (const { events } of sends)
    expect(events()).toEqual([refused('open'), { name: 'recloser.queued', backlog: 'events' }]);
});

test('a store that cannot be read is reported as down, and not as empty', async () => {
  const orders = createCircuit({ name: 'orders' });
  const backlog = createBacklog({ name: 'events', circuit: orders, store: sqliteStore(scratchFile()), deliver() {} });
  const { collect } = instrumented(backlog);
  await backlog.dispose();
  const series = await collect();
  expect(series['recloser.backlog_store_up events']).toBe(0);
  expect(series['recloser.backlog_pending_entries events']).toBeUndefined();
});

test('a name is taken once, and stopping frees it and ends the span events', async () => {
  const orders = createCircuit({ name: 'orders' });
  const { stop, meterProvider } = instrumented(orders);
  const namesake = createCircuit({ name: 'orders' });
  expect(() => instrument(namesake, { meterProvider })).toThrow('instrumented already');
  expect(() => instrument({})).toThrow('a circuit, a group or a backlog');

  stop();
  onTestFinished(instrument(namesake, { meterProvider }));
  const after = inSpan(() => orders.run(fail, { fallback: () => 0 }));
  await after.result;
  expect(after.events()).toEqual([]);
});
